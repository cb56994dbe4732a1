"""Puts on record the 403s that Django gives by itself, such as for a missing permission or CSRF token."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from catalog.errors import Refused
from governance import audit
from governance.actors import Door
from governance.models import AuditRecord
from portal.doors import actor_of

Handler = Callable[[HttpRequest], HttpResponse]
DOORS = {"admin": Door.ADMIN, "api": Door.REST}  # by the first part of the path


def record_refusals(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.status_code == 403 and request.user.is_authenticated:
            actor = actor_of(request, DOORS.get(request.path_info.split("/")[1], Door.PAGE))
            if not AuditRecord.objects.filter(request_id=actor.request_id).exists():
                # Not the path itself where it has arguments: an invitation's holds its token.
                match = request.resolver_match
                path = f"/{match.route}" if match and "token" in match.kwargs else request.path
                audit.record_refusal(actor, Refused(_("The request was not allowed.")), path=path)
        return response

    return middleware
