"""The feedback inbox, a turn's trace, and the buttons that start a fix from it."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.translation import gettext, gettext_lazy
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from agent.feedback import ratings
from agent.feedback.inbox import Order, State, close_turns, read_inbox
from agent.feedback.permissions import ReviewerAccess
from agent.feedback.synonyms import accept_synonym, proposed_synonyms
from agent.feedback.traces import open_trace
from agent.memory import repeated_repairs
from agent.models.traces import InboxItem, Rating
from catalog.errors import Invalid
from catalog.models.knowledge import NAME_CHARS
from fewshot.models import SQL_CHARS
from governance.actors import Actor, require_role
from governance.models import Role
from portal.admin.base import admin_page, cleaned, show
from portal.api.inbox import InboxClosingSerializer
from portal.http.context import requested_page
from portal.pages.outcomes import page, reporting

ADD_FORMS = {"example": ("example", "sql"), "case": ("evaluationcase", "gold_sql")}


class DraftForm(forms.Form):
    draft = forms.ChoiceField(choices=[(name, name) for name in (*ADD_FORMS, "synonym", "description")])
    question = forms.CharField()
    source = forms.CharField(required=False)
    sql = forms.CharField(label="SQL", required=False, max_length=SQL_CHARS)
    word = forms.CharField(required=False, max_length=NAME_CHARS)
    meaning = forms.RegexField(r"^(metric|dimension|term):\d{1,18}$", required=False)
    table = forms.IntegerField(required=False, min_value=0)


@page
def trace_page(request: HttpRequest, actor: Actor, turn_id: UUID) -> HttpResponse:
    trace, reviewer = open_trace(actor, turn_id), ReviewerAccess(actor)
    tried = [call["arguments"] for step in trace["steps"] for call in step["calls"] if "sql" in call["arguments"]]
    query = (trace["queries"] or tried or [{}])[-1]
    sources = sorted({*reviewer.access.sources, *(source.name for source in reviewer.sources.values())})
    leads = ratings.leads(reviewer, trace["question"], str(query.get("sql", "")))
    context = {
        "trace": trace,
        "reason": trace["reason"] and Rating.Reason(trace["reason"]).label,
        "sql": query.get("sql", ""),
        "source": query.get("source") or leads.source,
        "sources": sources,
        "leads": leads if reviewer.sources else None,
    }
    return render(request, "pages/trace.html", context)


@require_POST
@page
def draft(request: HttpRequest, actor: Actor, turn_id: UUID) -> HttpResponse:
    """Open the admin's own form, filled in. Nothing is saved here."""
    require_role(actor, Role.STEWARD)
    with reporting(request):
        return redirect(_form_for(request, ReviewerAccess(actor), cleaned(DraftForm(request.POST))))
    return redirect("trace", turn_id)


def _form_for(request: HttpRequest, reviewer: ReviewerAccess, given: dict[str, Any]) -> str:
    source = next((each for each in reviewer.sources.values() if each.name == given["source"]), None)
    if given["draft"] == "description" and given["table"]:
        hint = _("Describe the table and its columns so that this question finds them: %(question)s")
        messages.info(request, hint % {"question": given["question"]})
        return reverse("admin:catalog_table_change", args=[given["table"]])
    if given["draft"] == "synonym" and given["meaning"]:
        model, pk = given["meaning"].split(":")
        return reverse(f"admin:catalog_{model}_change", args=[pk], query={"synonym": given["word"]})
    if source is None:
        raise Invalid(_("Choose a source that you steward."))
    if given["draft"] not in ADD_FORMS:
        return reverse("admin:catalog_term_add", query={"source": source.id, "name": given["word"]})
    model, field = ADD_FORMS[given["draft"]]
    question, sql = ratings.impersonal(given["question"], given["sql"], source)
    return reverse(f"admin:fewshot_{model}_add", query={"source": source.id, "question": question, field: sql})


GROUPS_SHOWN = 20
ANY = ("", gettext_lazy("Any"))


def _choice(label: Any, choices: Any) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=choices, required=False, widget=UnfoldAdminSelectWidget)


class FilterForm(forms.Form):
    state = forms.ChoiceField(choices=State.choices, required=False, widget=forms.HiddenInput)
    q = forms.CharField(
        label=gettext_lazy("Question"), max_length=200, required=False, widget=UnfoldAdminTextInputWidget
    )
    kind = _choice(gettext_lazy("Outcome"), [ANY, *InboxItem.Kind.choices])
    reason = _choice(
        gettext_lazy("Reason"), [ANY, *(each for each in Rating.Reason.choices if each[0] not in Rating.PRAISE)]
    )
    source = _choice(gettext_lazy("Source"), [])
    days = _choice(
        gettext_lazy("When"),
        [ANY, (1, gettext_lazy("Last 24 hours")), (7, gettext_lazy("Last 7 days")), (30, gettext_lazy("Last 30 days"))],
    )
    order = _choice(gettext_lazy("Order"), Order.choices)

    def __init__(self, steward: Actor, data: Any) -> None:
        super().__init__(data)
        names = steward.stewarded_sources().values_list("name", "name")
        self.fields["source"].choices = [ANY, *names]  # type: ignore[attr-defined]

    def clean_days(self) -> int:
        return int(self.cleaned_data["days"] or 0)


@admin_page(Role.STEWARD)
def inbox_page(request: HttpRequest, steward: Actor) -> HttpResponse:
    if "synonym" in request.POST:
        added = accept_synonym(steward, request.POST.get("synonym", ""))
        message = gettext("%(word)s is now a synonym of %(name)s.")
        messages.success(request, message % {"word": added.word, "name": added.definition.name})
        return redirect(reverse("inbox", query=request.GET))
    if request.method == "POST":
        close_turns(steward, **InboxClosingSerializer.read({"turn_ids": request.POST.get("turns", "").split()}))
        messages.success(request, gettext("Marked as dealt with. If it is asked in vain again, the group reopens."))
        return redirect(reverse("inbox", query=request.GET))
    form = FilterForm(steward, request.GET)
    filters = {name: value for name, value in cleaned(form).items() if value}
    inbox = read_inbox(steward, **filters)
    return show(
        request,
        "inbox",
        title=gettext_lazy("Feedback inbox"),
        form=form,
        states=State.choices,
        state=filters.get("state", State.OPEN),
        filtered=filters.keys() - {"state", "order"},
        listed=requested_page(request, inbox.groups, GROUPS_SHOWN),
        partial=inbox.partial,
        synonyms=proposed_synonyms(steward)[:GROUPS_SHOWN],
        repairs=repeated_repairs(steward),
    )


urlpatterns = [
    path("admin/inbox/", inbox_page, name="inbox"),
    path("traces/<uuid:turn_id>", trace_page, name="trace"),
    path("traces/<uuid:turn_id>/draft", draft, name="trace_draft"),
]
