"""Sources: connect, test and sync."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.formats import localize
from django.utils.html import format_html
from django.utils.text import format_lazy
from django.utils.timezone import localtime
from django.utils.translation import gettext_lazy as _

from agent.onboarding import drafting
from catalog.engines import ENGINES
from catalog.models import Hold, Source, Table
from governance.curation.grants import closed_grants
from governance.models import ApprovalRequest, Grant
from governance.sources.personal_columns import flagged_columns
from governance.sources.services import check_source, sync_source
from portal.admin.base import Operation, actor, admin_url, badge
from portal.admin.curated import CuratedAdmin, CuratedForm
from portal.http.fields import SecretInput, several


class SourceForm(CuratedForm):
    url = forms.CharField(
        label=_("URL"),
        widget=SecretInput(),
        help_text=format_lazy(
            "{}<br><code>postgresql://reader:password@host:5432/shop</code><br>"
            "<code>sqlite:////data/shop.db</code><br><code>duckdb:////data/shop.duckdb</code>"
            "<br><code>oracle://reader:password@host:1521/service?schema=shop</code> ({})",
            _("It is tested on saving, stored encrypted and never shown again. Use a read-only account."),
            _("not verified on a live server"),
        ),
    )
    stewards = several(
        "user",
        label=_("Stewards"),
        help_text=_("They describe this source and define its metrics, if they have the Steward role."),
    )

    class Meta:
        help_texts = {
            "name": _("Letters, digits, - and _. People use it in questions."),
            "description": _("What it holds. It helps the assistant to choose between sources."),
        }

    def clean_url(self) -> str:
        return self.cleaned_data["url"] or self.instance.url


class OutsideTransaction(admin.ModelAdmin[Any]):
    """Saving a source connects to it. Django's transaction round the view would hold up all other writers meanwhile."""

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        return self._changeform_view(request, object_id, form_url, extra_context)  # type: ignore[attr-defined]


@admin.register(Source)
class SourceAdmin(CuratedAdmin, OutsideTransaction):
    intro = _("A source is a database that Steward reads and never writes. Connect it, sync it, then grant access.")
    form = SourceForm
    operations = [
        Operation("test", _("Test connection"), "cable"),
        Operation("sync", _("Sync"), "sync"),
        Operation("quickstart", _("Quick start"), "bolt", for_readers=True, applies=lambda s: bool(s.synced_at)),
        Operation("draft", _("Draft descriptions"), "auto_awesome", for_readers=True),
    ]
    list_display = ["name", "engine_label", "table_count", "last_sync", "description"]
    search_fields = ["name", "description"]
    readonly_fields = ["engine_label", "table_count", "last_sync", "last_drafting"]

    def get_fields(self, request: HttpRequest, obj: Source | None = None) -> list[Any]:
        facts = ["engine_label", "table_count", "last_sync"] if obj else []
        if obj and obj.draft_runs.exists():
            facts.append("last_drafting")
        if not self.has_change_permission(request):  # Django would print the URL as a read-only value
            return ["name", "description", "functions", *facts]
        profile = ["select_ai_profile"] if obj and ENGINES[obj.engine].has_select_ai else []
        return ["name", "url", "description", *profile, "functions", "stewards", *facts]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Source]:
        present = Count("tables", filter=Q(tables__present=True))
        return super().get_queryset(request).annotate(present_tables=present).order_by("name")

    @admin.display(description=_("engine"), ordering="engine")
    def engine_label(self, source: Source) -> str:
        engine = ENGINES[source.engine]
        if engine.verified:
            return engine.label
        return _("%(engine)s (not verified on a live server)") % {"engine": engine.label}

    @admin.display(description=_("tables"), ordering="present_tables")
    def table_count(self, source: Any) -> str:
        link = admin_url(Table, source=source.pk)
        return format_html('<a class="steward-link" href="{}">{}</a>', link, source.present_tables)

    @admin.display(description=_("last sync"), ordering="synced_at")
    def last_sync(self, source: Source) -> Any:
        return localize(localtime(source.synced_at)) if source.synced_at else badge(_("Not synced"), "warning")

    @admin.display(description=_("drafting"))
    def last_drafting(self, source: Source) -> str:
        queue = admin_url(ApprovalRequest, kind=drafting.KIND, source=source.pk)
        return _leading_to(queue, source.draft_runs.select_related("job").first(), _("Review"))

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if change and form.data.get("url"):
            messages.info(request, _("If the new URL leads to other tables, sync the source again."))

    def response_add(self, request: HttpRequest, obj: Source, post_url_continue: str | None = None) -> HttpResponse:
        if "_save" not in request.POST or "_popup" in request.POST:
            return super().response_add(request, obj, post_url_continue)
        messages.success(request, _("Connected to %(source)s. Press Sync to read its tables.") % {"source": obj})
        return redirect(admin_url(Source, "change", obj.pk))

    def test(self, request: HttpRequest, source: Source) -> None:
        check_source(actor(request), source)
        messages.success(request, _("Connected to %(source)s.") % {"source": source})

    def quickstart(self, request: HttpRequest, source: Source) -> HttpResponse:
        return redirect("quickstart", source.pk)

    def draft(self, request: HttpRequest, source: Source) -> None:
        run = drafting.start_drafting(actor(request), source)
        started = _("The model is drafting in the background. Reload this page to see how far it is.")
        messages.info(request, started if run.remaining else str(run))

    def sync(self, request: HttpRequest, source: Source) -> HttpResponse | None:
        first = source.synced_at is None
        report = sync_source(actor(request), source)
        counts = {name: len(getattr(report, name)) for name in ("added", "changed", "removed")}
        done = _("Synced %(source)s. Tables: %(tables)d in all, %(added)d new, %(changed)d changed, %(removed)d gone.")
        messages.success(request, done % {"source": source, "tables": report.tables, **counts})
        if not first and (flagged := flagged_columns(actor(request), source).count()):  # the quick start says so too
            note = _("Columns that may hold personal data, masked until a steward rules on them: %(count)d.")
            link = reverse("quickstart_flags", args=[source.pk])
            messages.info(request, _leading_to(link, note % {"count": flagged}, _("Review")))
        if held := Hold.objects.filter(table__source=source).waiting().count():
            note = _("Tables and columns that may hold protected data, held until a steward rules: %(count)d.")
            messages.warning(request, _leading_to(reverse("held"), note % {"count": held}, _("Review")))
        if closed_grants(source.grants.all()):
            warning = _("Some grants name a table or column that is gone. They show nothing until you correct them.")
            messages.warning(request, _leading_to(admin_url(Grant, state="closed"), warning, _("Review")))
        if first and report.tables:
            return self.quickstart(request, source)
        grant_form = admin_url(Grant, "add", source=source.pk)
        if source.grants.exists():
            note = _("A new table is closed to everyone, admins too, unless they hold the whole source.")
            messages.info(request, _leading_to(grant_form, note, _("Grant access")))
            return None
        messages.info(request, _("Nobody can read this source yet, not even admins. Grant access below."))
        return redirect(grant_form)


def _leading_to(link: str, text: object, label: object) -> str:
    return format_html('{} <a class="steward-link" href="{}">{}</a>', text, link, label)
