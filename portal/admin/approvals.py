"""The approval queue, and the forms in which reviewers set a kind's options."""

from contextlib import suppress
from typing import Any

from django import forms
from django.apps import apps
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Case, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.text import Truncator
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _
from unfold.widgets import (
    UnfoldAdminIntegerFieldWidget,
    UnfoldAdminTextareaWidget,
    UnfoldAdminTextInputWidget,
    UnfoldBooleanWidget,
)

from agent.evaluation import proposal_impact, proposal_review
from catalog.errors import NotFound, StewardError
from catalog.models import Column
from governance import approvals, audit
from governance.access.quoting import words_of
from governance.actors import Actor
from governance.approvals import access_requests
from governance.models import ApprovalRequest, Role
from governance.models.approvals import REASON_CHARS
from portal.admin.base import Operation, ReadOnlyAdmin, actor, admin_url, badge
from portal.admin.curated import SourceFilter
from portal.admin.grants import HIDDEN, REVEALED, ColumnChoices, GrantForm
from portal.admin.trail import EventFilter
from portal.http.fields import LinesField, code_area


class ReasonForm(forms.Form):
    reason = LinesField(
        label=_("Your reason"),
        required=False,
        max_length=REASON_CHARS,
        widget=UnfoldAdminTextareaWidget({"rows": 2}),
        help_text=_("The requester reads it, so leave out what they may not know. Rejecting needs one."),
    )


class DecisionForm(ReasonForm):
    def __init__(self, request: ApprovalRequest, data: Any) -> None:
        super().__init__(data)
        if request.requester is None:
            told = _("Whoever follows the incident reads it, in Slack too. Rejecting needs one.")
            self.fields["reason"].help_text = told

    def options(self) -> dict[str, Any]:
        return {}


class AccessForm(DecisionForm):
    source = forms.CharField(label=_("Source"), widget=UnfoldAdminTextInputWidget)
    table = forms.CharField(
        label=_("Table"), widget=UnfoldAdminTextInputWidget, help_text=_("* grants the whole source.")
    )
    days = forms.IntegerField(
        label=_("Days"),
        required=False,
        min_value=1,
        max_value=access_requests.MAX_DAYS,
        widget=UnfoldAdminIntegerFieldWidget,
        help_text=_("Leave it empty for a grant that lasts."),
    )
    columns = GrantForm.declared_fields["columns"]
    rows = LinesField(
        label=_("Row filter"),
        required=False,
        widget=code_area(""),
        help_text=_("A SQL condition, such as region = :region with a user attribute."),
    )
    lift_limits = forms.BooleanField(
        label=_("Lift the limits that the warnings name"), required=False, widget=UnfoldBooleanWidget
    )
    field_order = ["source", "table", "days", "columns", "rows", "lift_limits", "reason"]
    clean_columns = GrantForm.clean_columns

    def __init__(self, request: ApprovalRequest, data: Any) -> None:
        super().__init__(request, data)
        self.initial = dict(request.payload)
        table = None
        with suppress(StewardError):  # the review says what is wrong with the names
            names = (str(self[name].value() or "").strip() for name in ("source", "table"))
            _source, table = access_requests.resolve(request, *names)
        if table:
            self.fields["columns"].widget = ColumnChoices(table.id)
        else:
            del self.fields["columns"]

    def options(self) -> dict[str, Any]:
        chosen = self.cleaned_data.get("columns", {}).items()
        return {name: value for name, value in self.cleaned_data.items() if name not in ("columns", "reason")} | {
            "hide": [name for name, choice in chosen if choice == HIDDEN],
            "mask": {name: choice for name, choice in chosen if choice in Column.Mask.values},
            "reveal": [name for name, choice in chosen if choice == REVEALED],
        }


FORMS: dict[str, type[DecisionForm]] = {access_requests.KIND: AccessForm}


Status = ApprovalRequest.Status
TONES = {Status.PENDING: "warning", Status.APPROVED: "success", Status.REJECTED: "danger", Status.WITHDRAWN: ""}
VERDICTS = ("approve", "reject")
BULK_MOST = 100


class KindFilter(EventFilter):
    title = _("kind")
    parameter_name = "kind"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(name, kind.label) for name, kind in approvals.KINDS.items() if actor(request).has_role(kind.role)]


def _text(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)


@admin.register(ApprovalRequest)
class ApprovalAdmin(ReadOnlyAdmin):
    reading_role = Role.STEWARD
    intro = _("These need a second person. Pending ones come first: open one, or select several to decide at once.")
    source_lookup = "source"
    actions: Any = ["decide_selected"]
    operations = [
        Operation("judge", _("Judge again"), "refresh"),
        Operation("compare", _("Compare before and after"), "compare_arrows"),
        Operation("stop", _("Stop"), "stop"),
    ]
    list_display = ["title", "requester", "why", "created_at", "status_badge", "reviewer"]
    list_filter = ["status", KindFilter, SourceFilter]
    search_fields = ["subject", "requester__username", "reason"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApprovalRequest]:
        waiting_first = Case(When(status=Status.PENDING, then=0), default=1)
        return approvals.reviewable(actor(request)).select_related("requester").order_by(waiting_first, "-pk")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[ApprovalRequest], search_term: str) -> Any:
        """Match only what is shown, or a search would confirm a guess at a withheld value."""
        found, duplicates = super().get_search_results(request, queryset, search_term)
        if words := words_of(search_term):
            quoting = approvals.as_shown(actor(request), found.filter(after__has_key="sql"))
            texts = {each.pk: f"{each.subject} {each.requester_name} {each.reason}".casefold() for each in quoting}
            found = found.exclude(pk__in=[pk for pk, text in texts.items() if any(word not in text for word in words)])
        return found, duplicates

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        page.result_list = approvals.as_shown(actor(request), page.result_list)
        return page

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        asked = self.get_object(request, object_id)
        if asked is None:
            raise NotFound(gettext("There is no such request, or it is not yours to decide."))
        form = FORMS.get(asked.kind, DecisionForm)(asked, request.POST or None)
        valid = form.is_valid()
        options = form.options() if form.is_bound else None
        verdict = request.POST.get("verdict")
        # Options that are wrong are no reason not to reject.
        if verdict in VERDICTS and "reason" in form.cleaned_data and (valid or verdict == "reject"):
            if self._decide(request, asked, verdict, form.cleaned_data["reason"], options):
                self._report(request, verdict, 1)
                return redirect(admin_url(ApprovalRequest))
            asked.refresh_from_db()
        shown = self._shown(actor(request), asked, options)
        if "lift_limits" in form.fields and not (asked.pending and shown["review"].warnings):
            del form.fields["lift_limits"]
        cases = proposal_impact.cases_for(actor(request), asked)
        return self.page(
            request,
            "approval",
            opts=self.opts,
            title=str(shown["asked"]),
            original=shown["asked"],
            form=form,
            cases=cases,
            **shown,
        )

    def judge(self, request: HttpRequest, asked: ApprovalRequest) -> None:
        if score := proposal_review.score_for(actor(request), asked):
            proposal_review.judge_again(actor(request), score.example)

    def compare(self, request: HttpRequest, asked: ApprovalRequest) -> None:
        proposal_impact.compare(actor(request), asked.pk)

    def stop(self, request: HttpRequest, asked: ApprovalRequest) -> None:
        proposal_impact.stop_comparing(actor(request), asked)

    @admin.action(description=_("Approve or reject the selected requests"), permissions=["view"])
    def decide_selected(self, request: HttpRequest, queryset: QuerySet[ApprovalRequest]) -> HttpResponse | None:
        pending = list(queryset.filter(status=Status.PENDING).order_by("pk")[: BULK_MOST + 1])
        if not 0 < len(pending) <= BULK_MOST:
            messages.error(request, _("Select 1 to %(limit)d pending requests.") % {"limit": BULK_MOST})
            return None
        verdict = request.POST.get("verdict")
        form = ReasonForm(request.POST if verdict in VERDICTS else None)
        form.fields["reason"].required = verdict == "reject"
        if verdict and form.is_valid():
            done = sum(self._decide(request, asked, verdict, form.cleaned_data["reason"], None) for asked in pending)
            self._report(request, verdict, done)
            return None
        shown = [self._shown(actor(request), asked, None) for asked in pending]
        return self.page(request, "approvals", opts=self.opts, title=_("Approve or reject"), form=form, selected=shown)

    def _decide(self, request: HttpRequest, asked: ApprovalRequest, verdict: str, reason: str, options: Any) -> bool:
        try:
            if verdict == "approve":
                approvals.approve(actor(request), asked.pk, reason, options)
            else:
                approvals.reject(actor(request), asked.pk, reason)
        except StewardError as error:
            audit.record_refusal(actor(request), error, path=request.path)
            messages.error(request, f"{approvals.as_shown(actor(request), [asked])[0]}: {error.message}")
            return False
        return True

    def _report(self, request: HttpRequest, verdict: str, count: int) -> None:
        if verdict == "approve":
            sentence = ngettext("%(count)d request was approved.", "%(count)d requests were approved.", count)
        else:
            sentence = ngettext("%(count)d request was rejected.", "%(count)d requests were rejected.", count)
        if count:
            messages.success(request, sentence % {"count": count})

    def _shown(self, reviewer: Actor, asked: ApprovalRequest, options: Any) -> dict[str, Any]:
        model = apps.get_model(asked.object_type) if asked.object_type else None
        there = model and self.admin_site.is_registered(model) and model.objects.filter(pk=asked.object_id).exists()
        [shown] = approvals.as_shown(reviewer, [asked])
        return {
            "asked": shown,
            "status_badge": self.status_badge(asked),
            "changes": [(c.label, _text(c.before), _text(c.after)) for c in approvals.changes(shown)],
            "review": approvals.review(reviewer, asked, options) if asked.pending else None,
            "score": proposal_review.score_for(reviewer, asked),
            "link": (model._meta.verbose_name, admin_url(model, "change", asked.object_id))
            if model and there
            else None,
        }

    @admin.display(description=_("request"))
    def title(self, asked: ApprovalRequest) -> str:
        return Truncator(asked).chars(80)

    @admin.display(description=_("reason"))
    def why(self, asked: ApprovalRequest) -> str:
        return Truncator(asked.reason).chars(70)

    @admin.display(description=_("status"), ordering="status")
    def status_badge(self, asked: ApprovalRequest) -> str:
        text = _("Self-approved") if asked.self_approved else asked.get_status_display()
        return badge(text, TONES[Status(asked.status)])
