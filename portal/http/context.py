"""What every entry point does alike: name the actor, page a list, and record an error and choose its status."""

from typing import Any, cast

from django.conf import settings
from django.core.paginator import Page, Paginator
from django.http import HttpRequest

from catalog import errors
from governance import audit
from governance.actors import Actor, EntryPoint
from governance.models import User
from governance.runtime.disk import DiskFull

REFUSALS = (errors.Refused, errors.NotFound, errors.TooMany)  # these are audited
STATUSES = {
    errors.Refused: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooMany: 429,
    errors.Unavailable: 502,
    errors.TimedOut: 504,
    DiskFull: 507,
}


def actor_of(request: HttpRequest, entry_point: EntryPoint) -> Actor:
    """Return the logged-in user as an actor, with one request id for the whole request."""
    actor = Actor(cast(User, request.user), entry_point)
    request_id = request.META.setdefault("steward.request_id", actor.request_id)
    return Actor(actor.user, entry_point, request_id, by_token=getattr(request, "auth", None) is not None)


def absolute_url(request: HttpRequest, path: str) -> str:
    return f"{settings.STEWARD_URL}{path}" if settings.STEWARD_URL else request.build_absolute_uri(path)


def status_of(error: errors.StewardError) -> int:
    return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 400)


def record_if_refusal(actor: Actor, error: errors.StewardError, **details: Any) -> None:
    """Call it after the rollback, which would otherwise erase the record."""
    if isinstance(error, REFUSALS):
        audit.record_refusal(actor, error, **details)


def requested_page(request: HttpRequest, items: Any, size: int) -> Page[Any]:
    return Paginator(items, size).get_page(request.GET.get("page"))
