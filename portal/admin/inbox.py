"""A turn's trace, and the buttons that start a fix from it."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agent.inbox import drafts
from agent.inbox.sight import Sight
from agent.inbox.traces import open_trace
from agent.models.traces import Rating
from catalog.errors import Invalid
from catalog.models.glossary import NAME_CHARS
from fewshot.models.examples import SQL_CHARS
from governance.actors import Actor, require_role
from governance.models import Role
from portal.admin.reporting import cleaned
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
    trace, sight = open_trace(actor, turn_id), Sight(actor)
    tried = [call["arguments"] for step in trace["steps"] for call in step["calls"] if "sql" in call["arguments"]]
    query = (trace["queries"] or tried or [{}])[-1]
    sources = sorted({*sight.access.sources, *(source.name for source in sight.sources.values())})
    leads = drafts.leads(sight, trace["question"], str(query.get("sql", "")))
    context = {
        "trace": trace,
        "reason": trace["reason"] and Rating.Reason(trace["reason"]).label,
        "sql": query.get("sql", ""),
        "source": query.get("source") or leads.source,
        "sources": sources,
        "leads": leads if sight.sources else None,
    }
    return render(request, "pages/trace.html", context)


@require_POST
@page
def draft(request: HttpRequest, actor: Actor, turn_id: UUID) -> HttpResponse:
    """Open the admin's own form, filled in. Nothing is saved here."""
    require_role(actor, Role.STEWARD)
    with reporting(request):
        return redirect(_form_for(request, Sight(actor), cleaned(DraftForm(request.POST))))
    return redirect("trace", turn_id)


def _form_for(request: HttpRequest, sight: Sight, given: dict[str, Any]) -> str:
    source = next((each for each in sight.sources.values() if each.name == given["source"]), None)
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
    question, sql = drafts.impersonal(given["question"], given["sql"], source)
    return reverse(f"admin:fewshot_{model}_add", query={"source": source.id, "question": question, field: sql})
