"""The limit on tool calls and queries: so many in any minute, per user, whichever processes serve them."""

import math
import time

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _

from catalog.errors import TooMany
from governance.actors import Actor
from governance.models import Pace

WINDOW = 60


def count_call(actor: Actor) -> None:
    """Count one, or raise `TooMany`. A refused call is not counted."""
    if actor.metered and settings.STEWARD_RATE_LIMIT:
        with transaction.atomic(savepoint=False):
            pace, _created = Pace.objects.select_for_update().get_or_create(user_id=actor.user.pk)
            recent = _recent(pace.times)
            if len(recent) < settings.STEWARD_RATE_LIMIT:
                Pace.objects.filter(pk=pace.pk).update(times=[*recent, round(time.time(), 3)])
                return
        raise _too_many(recent)


def require_room(actor: Actor) -> None:
    """Raise `TooMany` if the next call would, so that a door can refuse before it accepts work."""
    if actor.metered and settings.STEWARD_RATE_LIMIT:
        recent = _recent(Pace.objects.filter(pk=actor.user.pk).values_list("times", flat=True).first() or [])
        if len(recent) >= settings.STEWARD_RATE_LIMIT:
            raise _too_many(recent)


def _recent(times: list[float]) -> list[float]:
    since = time.time() - WINDOW
    return [at for at in times if at > since]


def _too_many(recent: list[float]) -> TooMany:
    seconds = max(1, math.floor(recent[-settings.STEWARD_RATE_LIMIT] + WINDOW - time.time()) + 1)
    message = _("The limit is %(limit)d queries and tool calls a minute. Try again in %(seconds)d seconds.")
    return TooMany(message % {"limit": settings.STEWARD_RATE_LIMIT, "seconds": seconds}, retry_after=seconds)
