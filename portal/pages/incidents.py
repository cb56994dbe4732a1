"""The incidents of the services that a user may see."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext as _

from agent.incidents.intake import handling, sight
from agent.incidents.models.incidents import Incident
from agent.judge import Judgement
from governance.actors import Actor
from portal.pages.outcomes import page, reporting

PAGE_SIZE = 25


@page
def listing(request: HttpRequest, actor: Actor) -> HttpResponse:
    wanted = {name: request.GET.get(name, "") for name in ("service", "status", "search")}
    shown = Paginator(sight.listed(actor, **wanted), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "page": shown,
        "wanted": wanted,
        "filtered": any(wanted.values()),
        "services": sight.services_seen_by(actor).values_list("name", flat=True),
        "statuses": [("open", _("Still open")), *Incident.Status.choices],
        "live": any(each.under_way for each in shown),
    }
    return render(request, "pages/incidents.html", context)


@page
def detail(request: HttpRequest, actor: Actor, incident_id: int) -> HttpResponse:
    incident = sight.get_incident(actor, incident_id)
    if request.method == "POST":
        with reporting(request):
            if "close" in request.POST:
                handling.close(actor, incident_id)
                messages.success(request, _("Closed. If the error is reported again, a new incident opens."))
            else:
                handling.analyse_again(actor, incident_id)
        return redirect(request.path)
    context = {
        "incident": incident,
        "may_approve": sight.may_approve(actor, incident.service),
        "judgement": Judgement(**incident.judgement),
        "past_cases": sight.past_cases(incident),
        "came_back_as": incident.regressions.values_list("pk", flat=True).first(),
    }
    return render(request, "pages/incident.html", context)


urlpatterns = [
    path("incidents", listing, name="incidents"),
    path("incidents/<int:incident_id>", detail, name="incident"),
]
