"""What every door does alike: name the actor, and choose a status for an error."""

from typing import cast

from django.conf import settings
from django.http import HttpRequest

from catalog import errors
from governance.actors import Actor, EntryPoint
from governance.models import User
from governance.runtime.disk import DiskFull

REFUSALS = (errors.Refused, errors.NotFound, errors.TooMany)  # these go on record
STATUSES = {
    errors.Refused: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooMany: 429,
    errors.Unavailable: 502,
    errors.TimedOut: 504,
    DiskFull: 507,
}


def actor_of(request: HttpRequest, door: EntryPoint) -> Actor:
    """Return the logged-in user as an actor, with one request id for the whole request."""
    actor = Actor(cast(User, request.user), door)
    request_id = request.META.setdefault("steward.request_id", actor.request_id)
    return Actor(actor.user, door, request_id, by_token=getattr(request, "auth", None) is not None)


def absolute_url(request: HttpRequest, path: str) -> str:
    return f"{settings.STEWARD_URL}{path}" if settings.STEWARD_URL else request.build_absolute_uri(path)


def status_of(error: errors.StewardError) -> int:
    return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 400)
