"""The buttons of an incident's review. They need no admin access: a service's approvers may be plain users."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from agent.incidents.delivery import decisions
from governance.actors import Actor
from portal.api.fixes import patch_response
from portal.pages.outcomes import page, reporting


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
    path("fixes/<int:fix_id>", decide, name="fix"),
    path("fixes/<int:fix_id>/patch", patch, name="fix_patch"),
    path("incidents/<int:incident_id>/slack", send_again, name="incident_slack"),
]
