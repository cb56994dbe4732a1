"""The marts that a user owns, reads or stewards, and how far the incremental ones have got."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.translation import get_language, gettext_lazy
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agent.nlq.language import language_named
from catalog.engines.base import quote_name
from catalog.errors import Refused
from catalog.fields import Level
from catalog.models.schema import MART_STORE
from catalog.semantic.names import dimensions_at
from catalog.semantic.sheets import date_column
from governance.access import access_of
from governance.access.mart_masks import in_the_clear
from governance.actors import Actor
from governance.models import Role
from governance.models.approvals import REASON_CHARS
from governance.workbench import jobs, marts, pipelines
from governance.workbench.marts.selectors import lock_own
from governance.workbench.marts.services import DESCRIPTION_CHARS
from governance.workbench.marts.uploads import SMALL_CHARS, SMALL_ROWS
from governance.workbench.models.marts import CLOSINGS, Mart
from portal.http import stale_forms
from portal.http.context import requested_page
from portal.http.fields import NamesField
from portal.pages.outcomes import page, reporting, reporting_on


class MartForm(forms.Form):
    description = forms.CharField(
        label=gettext_lazy("Description"),
        required=False,
        max_length=DESCRIPTION_CHARS,
        help_text=gettext_lazy("What a row stands for. Readers and the assistant go by it."),
    )
    sql = forms.CharField(label=gettext_lazy("SQL"), widget=forms.Textarea({"rows": 9, "spellcheck": "false"}))
    schedule = forms.CharField(
        label=gettext_lazy("Schedule"),
        required=False,
        max_length=pipelines.MAX_CHARS,
        widget=forms.TextInput({"placeholder": "daily 06:30"}),
        help_text=gettext_lazy(
            "hourly, daily, weekly, monthly or a cron line. Leave it empty to refresh only on request."
        ),
    )
    key_columns = NamesField(
        label=gettext_lazy("Key columns"),
        required=False,
        help_text=gettext_lazy("For an incremental refresh: what identifies a row."),
    )
    change_column = forms.CharField(
        label=gettext_lazy("Change column"),
        required=False,
        help_text=gettext_lazy(
            "For an incremental refresh: the time or number whose latest value shows how fresh the mart is."
        ),
    )

    def clean_sql(self) -> str:
        """A browser sends CRLF, which would make unchanged SQL look new, and so end its sharing."""
        typed: str = self.cleaned_data["sql"].replace("\r\n", "\n")
        stored: str = self.initial.get("sql", "")
        return stored if stored.replace("\r\n", "\n") == typed else typed


class NewMartForm(MartForm):
    name = forms.CharField(
        label=gettext_lazy("Name"),
        max_length=63,
        help_text=gettext_lazy("Its table name, such as regional_sales. It cannot be changed."),
    )
    source = forms.ChoiceField(label=gettext_lazy("Source"))
    field_order = ["name", "source"]

    def __init__(self, sources: Iterable[str], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["source"].choices = [(name, name) for name in sources]  # type: ignore[attr-defined]


class SharingForm(forms.Form):
    groups = NamesField(
        label=gettext_lazy("Groups"), required=False, help_text=gettext_lazy("Names, with commas between them.")
    )
    users = NamesField(label=gettext_lazy("Users"), required=False)
    reveal = forms.MultipleChoiceField(
        label=gettext_lazy("Personal columns to show unmasked"), required=False, widget=forms.CheckboxSelectMultiple
    )
    reason = forms.CharField(label=gettext_lazy("Why do they need it?"), required=False, max_length=REASON_CHARS)

    def __init__(self, personal: list[str], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if personal:
            self.fields["reveal"].choices = [(name, name) for name in personal]  # type: ignore[attr-defined]
        else:
            del self.fields["reveal"]


PAGE_SIZE = 25


@page
def listing(request: HttpRequest, actor: Actor) -> HttpResponse:
    notices = marts.notices_for(actor)[:PAGE_SIZE]
    return render(request, "pages/marts.html", _listed(request, actor, marts.visible(actor)) | {"notices": notices})


@require_POST
@page
def dismiss(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    marts.dismiss_notice(actor, pk)
    shown = request.POST.get("mart", "")
    return redirect("mart", shown) if shown.isascii() and shown.isdigit() else redirect("marts")


@page
def cdc(request: HttpRequest, actor: Actor) -> HttpResponse:
    incremental = marts.visible(actor).exclude(change_column="")
    return render(request, "pages/marts_cdc.html", _listed(request, actor, incremental))


def _listed(request: HttpRequest, actor: Actor, found: QuerySet[Mart]) -> dict[str, Any]:
    shown = requested_page(request, found, PAGE_SIZE)
    views = marts.describe(actor, shown)
    return {"page": shown, "marts": views, "live": any(mart.refreshing for mart in views)}


@page
def new(request: HttpRequest, actor: Actor) -> HttpResponse:
    """`?source=` and `?sql=` fill the form in."""
    sources = [name for name in access_of(actor).policies if name != MART_STORE]
    form = NewMartForm(sources, request.POST or None, initial=request.GET.dict())
    if form.is_valid():
        with reporting_on(form, request):
            return redirect("mart", marts.create_mart(actor, **form.cleaned_data).pk)
    return render(request, "pages/mart_form.html", {"form": form, "sources": sources})


@page
def edit(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    if request.method != "POST":
        return _edit(request, actor, pk)
    with transaction.atomic():
        lock_own(actor, pk)  # so that nothing is saved between the comparison and the write
        return _edit(request, actor, pk)


def _edit(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    mart = marts.show(actor, pk)
    if not (mart.mine and mart.pipeline):
        raise Refused(_("Only the mart's owner can do that."))
    if mart.uploaded:
        return redirect(reverse("upload", query={"name": mart.name}))
    stored = {name: getattr(mart.definition, name) for name in MartForm.base_fields if name != "schedule"}
    stored["schedule"] = mart.pipeline.when
    form = stale_forms.bind(request.POST, lambda sent: MartForm(sent, initial=stored))
    if form.is_valid():
        with reporting_on(form, request):
            marts.change_mart(actor, pk, **form.cleaned_data)
            return redirect("mart", pk)
    return render(request, "pages/mart_form.html", {"form": form, "mart": mart})


@page
def detail(request: HttpRequest, actor: Actor, pk: int) -> HttpResponse:
    mart = marts.show(actor, pk)
    readers = marts.readers(actor, pk) if mart.definition else {}
    personal = [column.name for column in mart.columns if column.personal_mask]
    revealable = in_the_clear(mart.definition.table_id, personal) if mart.definition else []
    asked = marts.pending(pk).first() if mart.definition else None
    latest = asked.payload if asked else readers  # a new request takes the place of the one that waits
    form = stale_forms.bind(request.POST, lambda sent: SharingForm(revealable, sent, initial=latest))
    if form.is_valid():
        with reporting_on(form, request):
            marts.request_sharing(actor, pk, **form.cleaned_data)
            messages.success(request, _("Your request is waiting for a steward to review it."))
            return redirect("mart", pk)
    run = mart.pipeline.last_run if mart.pipeline else None
    withheld = {*personal, *mart.masks} - set(readers["reveal"]) if readers and mart.shared else set()
    context = {
        "mart": mart,
        "columns": [(each, mart.masks.get(each.name), each.name in withheld) for each in mart.columns],
        "notices": marts.notices_for(actor).filter(mart_id=pk).exclude(cause__in=CLOSINGS),  # its status tells those
        "level": Level(mart.level).label,
        "editor": reverse("editor", query={"source": MART_STORE, "sql": f"SELECT * FROM {quote_name(mart.name)}"}),
        "run": run,
        **(_about_sheet(actor, mart) if mart.uploaded else {}),
        "error": jobs.error_for(actor, run) or run.summary if run and run.status == run.Status.FAILED else "",
        "readers": readers,
        "asked": asked,
        "form": form,
        "may_delete": mart.mine or actor.has_role(Role.ADMIN),
    }
    return render(request, "pages/mart.html", context)


def _about_sheet(actor: Actor, mart: marts.MartView) -> dict[str, Any]:
    """What the user can ask about it, if it is among the tables of one of their sources."""
    for source in access_of(actor).sources.values():
        if (table := source.find_table(mart.name)) and table.sheet:
            language = language_named(get_language())
            sql = f"SELECT * FROM {quote_name(mart.name)}"
            return {
                "beside": source.name,
                "figures": [language.label(each, source) for each in source.metrics if each.table_id == table.id],
                "dimensions": [language.label(each, source) for each in dimensions_at(source, table.id)],
                "dated_by": date_column(table),
                "editor": reverse("editor", query={"source": source.name, "sql": sql}),
            }
    return {"limits": {"rows": SMALL_ROWS, "characters": SMALL_CHARS}}


@require_POST
@page
def press(request: HttpRequest, actor: Actor, pk: int, button: str) -> HttpResponse:
    with reporting(request):
        match button:
            case "refresh" | "rebuild":
                marts.refresh_mart(actor, pk, full=button == "rebuild")
            case "stop":
                pipelines.stop_run(actor, f"{marts.REFRESH}:{pk}")
            case "unshare":
                marts.unshare(actor, pk)
                messages.success(request, _("The mart is private."))
            case "delete":
                marts.delete_mart(actor, pk)
                messages.success(request, _("The mart was deleted."))
                return redirect("marts")
    return redirect("cdc") if "cdc" in request.POST else redirect("mart", pk)


urlpatterns = [
    path("marts", listing, name="marts"),
    path("marts/new", new, name="new_mart"),
    path("marts/cdc", cdc, name="cdc"),
    path("marts/notices/<int:pk>", dismiss, name="dismiss_mart_notice"),
    path("marts/<int:pk>", detail, name="mart"),
    path("marts/<int:pk>/edit", edit, name="edit_mart"),
    path("marts/<int:pk>/<slug:button>", press, name="press_mart"),
]
