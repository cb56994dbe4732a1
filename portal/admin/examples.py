"""Examples, and how closely one must match a question."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.utils.formats import date_format
from django.utils.html import format_html
from django.utils.timezone import localtime
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from agent.evaluation import proposal_review
from fewshot.examples import lineage, services
from fewshot.examples.resources import EXAMPLE
from fewshot.models import Example, ExampleSettings
from governance.models import ApprovalRequest
from portal.admin.approvals import ReasonForm
from portal.admin.base import Operation, actor, admin_url, badge
from portal.admin.curated import CuratedForm, SingletonAdmin, SourceFilter
from portal.admin.sheets import SheetAdmin
from portal.admin.suspension import SuspendableAdmin, suspended
from portal.http.fields import code_area
from portal.transfer.sheets import layouts

State = Example.State
TONES = {State.DRAFT: "info", State.APPROVED: "success", State.RETIRED: ""}


class ExampleForm(CuratedForm):
    class Meta:
        widgets = {"sql": code_area("SELECT …")}
        help_texts = {
            "question": _("As someone would ask it, in any language."),
            "sql": _("One query that answers it. Readers and models get it without its comments."),
            "note": _("What to learn from it, such as why a filter is there. Readers and models see it too."),
            "portable": _("If it reads one entity's tables, it also guides SQL on the others, by each table's role."),
        }


@admin.register(Example)
class ExampleAdmin(SuspendableAdmin, SheetAdmin):
    sheet = layouts.EXAMPLES
    intro = _(
        "An example shows the model how a kind of question is answered here. "
        "Saving one sends it to review, and it guides nothing until it is approved."
    )
    form = ExampleForm
    resource = EXAMPLE
    operations = [
        Operation(
            "submit",
            _("Send to review"),
            "approval",
            applies=lambda e: e.state in (State.DRAFT, State.RETIRED) and not e.request,
        ),
        Operation("restore", _("Restore"), "restore", applies=lambda e: e.state == State.SUSPENDED),
        Operation("retire", _("Retire"), "archive", applies=lambda e: e.state != State.RETIRED),
        Operation("judge", _("Judge again"), "refresh", applies=lambda e: False),  # its button is beside the score
    ]
    change_form_outer_before_template = "admin/steward/example_score.html"
    readonly_fields = ["status_badge", "roles", "changed", "state_reason"]
    autocomplete_fields = ["source"]
    list_display = ["question", "source", "status_badge", "state_by", "state_at"]
    list_filter: Any = [SourceFilter, "state"]
    search_fields = ["question", "sql", "note"]

    def get_fieldsets(self, request: HttpRequest, obj: Example | None = None) -> Any:
        written = (None, {"fields": list(dict.fromkeys(["source", *EXAMPLE.editable]))})
        return (
            [(None, {"fields": [("status_badge", "changed"), ("state_reason", "roles")]}), written]
            if obj
            else [written]
        )

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        services.annotate(page.result_list)
        return page

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        example = super().get_object(request, object_id, from_field)
        services.annotate([example] if example else [])
        return example

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if example := context["original"]:
            context["score"] = proposal_review.score_of(actor(request), example.pk)
        return super().render_change_form(request, context, *args, **kwargs)

    def judge(self, request: HttpRequest, example: Example) -> None:
        proposal_review.judge_again(actor(request), example.pk)

    def save_model(self, request: HttpRequest, obj: Any, form: CuratedForm, change: bool) -> None:
        services.save_example(actor(request), obj)
        if form.has_changed() and obj.state == State.DRAFT:
            messages.info(request, gettext("It is waiting for review, and guides nothing until it is approved."))

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        services.delete_example(actor(request), obj)

    def submit(self, request: HttpRequest, example: Example) -> None:
        services.submit_example(actor(request), example.pk)
        messages.success(request, gettext("It is waiting for review, and guides nothing until it is approved."))

    def restore(self, request: HttpRequest, example: Example) -> None:
        lineage.restore_example(actor(request), example.pk)
        messages.success(request, gettext("It is back in use."))

    def retire(self, request: HttpRequest, example: Example) -> HttpResponse | None:
        form = ReasonForm(request.POST if "reason" in request.POST else None)
        form.fields["reason"].required, form.fields["reason"].help_text = True, ""
        if not form.is_valid():
            return self.page(request, "retire", title=gettext("Retire"), opts=self.opts, original=example, form=form)
        services.retire_example(actor(request), example.pk, form.cleaned_data["reason"])
        messages.success(request, gettext("The example is retired, and guides nothing from now on."))
        return None

    @admin.display(description=_("state"), ordering="state")
    def status_badge(self, example: Any) -> str:
        if example.state == State.SUSPENDED:
            return suspended(example)
        if example.described is None and example.state != State.RETIRED:
            return badge(_("Closed by a sync"), "danger")
        if example.request:
            link = admin_url(ApprovalRequest, "change", example.request)
            return format_html('<a href="{}">{}</a>', link, badge(_("In review"), "warning"))
        return badge(example.get_state_display(), TONES[example.state])

    @admin.display(description=_("logical roles"))
    def roles(self, example: Any) -> str:
        roles = example.described.named_roles if example.described else {}
        return ", ".join(f"{table} = {role}" for table, role in roles.items()) or "-"

    @admin.display(description=_("by"))
    def changed(self, example: Example) -> str:
        return ", ".join(filter(None, [example.state_by, date_format(localtime(example.state_at), "DATETIME_FORMAT")]))


class SettingsForm(CuratedForm):
    class Meta:
        help_texts = {
            "threshold": _(
                "From 0 to 1. An example guides a question only if they are at least this alike: by meaning, or with "
                "no embedding model by their share of common words. Diagnostics shows the figures for a question."
            )
        }


@admin.register(ExampleSettings)
class ExampleSettingsAdmin(SingletonAdmin):
    form = SettingsForm
