"""Audits Django's own 403s, such as for a missing CSRF token, and answers a request on which Steward fails."""

import sys
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views import defaults

from catalog.errors import Refused
from governance import audit
from governance.actors import EntryPoint
from governance.metrics import retries
from governance.models import AuditRecord
from governance.runtime import disk
from governance.runtime.db import DATABASE_DOWN
from portal.http.context import actor_of

Handler = Callable[[HttpRequest], HttpResponse]
ENTRY_POINTS = {"admin": EntryPoint.ADMIN, "api": EntryPoint.REST}  # by the first part of the path


def record_refusals(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        with retries.audited():
            response = get_response(request)
        if response.status_code == 403 and request.user.is_authenticated:
            actor = actor_of(request, ENTRY_POINTS.get(request.path_info.split("/")[1], EntryPoint.PAGE))
            if not AuditRecord.objects.filter(request_id=actor.request_id).exists():
                # Not the path itself where it has arguments: an invitation's holds its token.
                match = request.resolver_match
                path = f"/{match.route}" if match and "token" in match.kwargs else request.path
                audit.record_refusal(actor, Refused(_("The request was not allowed.")), path=path)
        return response

    return middleware


OUTAGE = gettext_lazy("Steward cannot reach its database. Try again in a moment.")
RETRY = {"Retry-After": "10"}
FOR_PROGRAMS = ("/api/", "/metrics")


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's `handler500`. Its pages are rendered without the request, as the user is in the database."""
    if disk.is_cause_of(sys.exception()):
        return _disk_full(request)
    outage = isinstance(sys.exception(), DATABASE_DOWN)
    if not request.path_info.startswith(FOR_PROGRAMS):
        if outage:
            return HttpResponse(render_to_string("503.html"), status=503, headers=RETRY)
        return defaults.server_error(request)
    if outage:
        return database_down()
    message = _("The fault is on the server. Try again, and tell an admin if it keeps happening.")
    return JsonResponse({"code": "server_error", "message": message}, status=500)


def _disk_full(request: HttpRequest) -> HttpResponse:
    error = disk.DiskFull()
    if request.path_info.startswith(FOR_PROGRAMS):
        return JsonResponse({"code": error.code, "message": error.message}, status=507)
    return HttpResponse(render_to_string("507.html", {"reason": error.message}), status=507)


def database_down() -> JsonResponse:
    return JsonResponse({"code": "database_down", "message": OUTAGE}, status=503, headers=RETRY)
