"""Who runs a turn. A worker claims it for a while and keeps renewing; if the worker dies, another takes over."""

from collections.abc import Callable
from contextlib import suppress
from uuid import UUID

from django.conf import settings
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agent.journal.writer import Journal, Superseded
from agent.models import Thread, Turn
from catalog.errors import Unavailable
from governance.actors import EntryPoint
from governance.models import User
from governance.runtime.db import instances, select
from governance.runtime.leases import Leases, lease_end

QUEUE_SECONDS = 300  # a slow model may need longer for a turn, but a worker should not to take it
_CLAIM = """
    UPDATE agent_turn SET attempt = attempt + 1, starts = starts + 1, sweeps = 0, lease_until = %s
    WHERE id = %s AND status = 'running' AND attempt = %s RETURNING {columns}
"""
_leases = Leases(Turn.objects.filter(status=Turn.Status.RUNNING, user__is_active=True))
holding, watch = _leases.holding, _leases.watch


def claim(turn_id: UUID, attempt: int) -> Turn | None:
    """Take the turn if nobody has since `attempt`. Of two deliveries of one task, only one succeeds."""
    for turn in instances(Turn, _CLAIM, lease_end(), UUID(str(turn_id)), attempt):
        if users := select(User, "WHERE id = %s", turn.user_id):
            turn.user = users[0]
            return turn
    return None


def sweep(enqueue: Callable[[UUID, int], None]) -> None:
    """Queue again each turn whose worker has died or whose task was lost, and in the end give it up."""
    expired = Turn.objects.filter(status=Turn.Status.RUNNING, lease_until__lt=timezone.now())
    for turn in list(expired):
        if not expired.filter(pk=turn.pk, attempt=turn.attempt).update(lease_until=lease_end(), sweeps=turn.sweeps + 1):
            continue  # another sweeper, or a worker, was first
        if turn.door == EntryPoint.EVALUATION:  # its run asks the question afresh
            Thread.objects.filter(pk=turn.thread_id).delete()
            continue
        if turn.sweeps * settings.STEWARD_LEASE_SECONDS < min(settings.STEWARD_TURN_TIMEOUT, QUEUE_SECONDS):
            enqueue(turn.pk, turn.attempt)
            continue
        with translation.override(turn.language), suppress(Superseded):
            message = _("No worker took this question. An admin needs to check that Redis and `steward worker` run.")
            Journal(turn).fail(Unavailable(message, code="no_worker"))
