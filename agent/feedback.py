"""A user's verdict on an answer."""

from uuid import UUID

from django.db import transaction

from agent.models import Turn
from agent.turns import get_turn
from fewshot import cache
from governance import audit
from governance.access import access_of
from governance.actors import Actor


@transaction.atomic
def rate_turn(actor: Actor, turn_id: UUID, *, helpful: bool) -> None:
    """A thumbs-down takes the question's SQL out of the cache, for everyone."""
    turn = get_turn(actor, turn_id)
    Turn.objects.filter(pk=turn.pk).update(helpful=helpful)
    if not helpful:
        cache.evict(access_of(actor), turn.message, turn.source)
    audit.record(actor, audit.Event.ANSWER_RATED, turn, helpful=helpful)
