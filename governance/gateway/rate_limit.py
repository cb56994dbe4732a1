"""The limit on tool calls and queries: so many in any minute, per user, whichever processes serve them."""

import json
import math
import time

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.errors import TooMany
from governance.actors import Actor
from governance.runtime.db import fetch

WINDOW = 60
_READ = "SELECT times FROM governance_pace WHERE user_id = %s"
_SWAP = """
    INSERT INTO governance_pace (user_id, times) VALUES (%s, %s)
    ON CONFLICT (user_id) DO UPDATE SET times = excluded.times WHERE governance_pace.times = %s RETURNING 1
"""


def count_call(actor: Actor) -> None:
    """Count one, or raise `TooMany`. A refused call is not counted."""
    while actor.metered and settings.STEWARD_RATE_LIMIT:
        stored, recent = _room(actor)
        times = json.dumps([*recent, round(time.time(), 3)])
        if fetch(_SWAP, actor.user.pk, times, stored):  # otherwise another process got in between
            return


def require_room(actor: Actor) -> None:
    """Raise `TooMany` if the next call would, so that an entry point can refuse before it accepts work."""
    if actor.metered and settings.STEWARD_RATE_LIMIT:
        _room(actor)


def _room(actor: Actor) -> tuple[str, list[float]]:
    (stored,), *_others = fetch(_READ, actor.user.pk) or [("[]",)]
    since = time.time() - WINDOW
    recent = [at for at in json.loads(stored) if at > since]
    if len(recent) >= settings.STEWARD_RATE_LIMIT:
        raise _too_many(recent)
    return stored, recent


def _too_many(recent: list[float]) -> TooMany:
    seconds = max(1, math.floor(recent[-settings.STEWARD_RATE_LIMIT] + WINDOW - time.time()) + 1)
    message = _("The limit is %(limit)d queries and tool calls a minute. Try again in %(seconds)d seconds.")
    return TooMany(message % {"limit": settings.STEWARD_RATE_LIMIT, "seconds": seconds}, retry_after=seconds)
