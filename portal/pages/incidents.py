"""The incidents of the services that a user may see.

The review buttons need no admin access, because a service's approvers may be plain users.
"""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from agent.incidents.delivery import decisions
from agent.incidents.intake import selectors
from agent.incidents.models import Incident
from agent.llm.judge import Judgement
from governance.actors import Actor
from portal.api.incidents import patch_response
from portal.http.context import requested_page
from portal.pages.outcomes import page, reporting

PAGE_SIZE = 25


@page
def listing(request: HttpRequest, actor: Actor) -> HttpResponse:
    wanted = {name: request.GET.get(name, "") for name in ("service", "status", "search")}
    shown = requested_page(request, selectors.listed(actor, **wanted), PAGE_SIZE)
    context = {
        "page": shown,
        "wanted": wanted,
        "filtered": any(wanted.values()),
        "services": selectors.services_seen_by(actor).values_list("name", flat=True),
        "statuses": [("open", _("Still open")), *Incident.Status.choices],
        "live": any(each.under_way for each in shown),
    }
    return render(request, "pages/incidents.html", context)


@page
def detail(request: HttpRequest, actor: Actor, incident_id: int) -> HttpResponse:
    incident = selectors.get_incident(actor, incident_id)
    if request.method == "POST":
        with reporting(request):
            if "close" in request.POST:
                decisions.close(actor, incident_id)
                messages.success(request, _("Closed. If the error is reported again, a new incident opens."))
            else:
                decisions.analyse_again(actor, incident_id)
        return redirect(request.path)
    context = {
        "incident": incident,
        "may_approve": selectors.may_approve(actor, incident.service),
        "judgement": Judgement(**incident.judgement),
        "past_cases": selectors.past_cases(incident),
        "came_back_as": incident.regressions.values_list("pk", flat=True).first(),
    }
    return render(request, "pages/incident.html", context)


@require_POST
@page
def decide(request: HttpRequest, actor: Actor, fix_id: int) -> HttpResponse:
    fix = decisions.get_fix(actor, fix_id)
    reason = request.POST.get("reason", "").replace("\r\n", "\n")
    with reporting(request):
        match request.POST.get("do"):
            case "accept":
                decisions.accept(actor, fix_id)
            case "reject":
                decisions.reject(actor, fix_id, reason)
            case "explain":
                decisions.explain(actor, fix_id, reason)
            case "retry":
                decisions.try_again(actor, fix_id)
    return redirect("incident", fix.incident_id)


@page
def patch(request: HttpRequest, actor: Actor, fix_id: int) -> HttpResponse:
    fix = decisions.get_fix(actor, fix_id)
    with reporting(request):
        return patch_response(actor, fix_id)
    return redirect("incident", fix.incident_id)


@require_POST
@page
def send_again(request: HttpRequest, actor: Actor, incident_id: int) -> HttpResponse:
    with reporting(request):
        decisions.send_again(actor, incident_id)
    return redirect("incident", incident_id)


urlpatterns = [
    path("incidents", listing, name="incidents"),
    path("incidents/<int:incident_id>", detail, name="incident"),
    path("fixes/<int:fix_id>", decide, name="fix"),
    path("fixes/<int:fix_id>/patch", patch, name="fix_patch"),
    path("incidents/<int:incident_id>/slack", send_again, name="incident_slack"),
]
