"""What a request gets when Steward itself fails."""

import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views import defaults

from governance import disk
from governance.connections import DATABASE_DOWN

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
