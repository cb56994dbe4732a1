"""What each frame from a client does. Each names the turn to follow, and the last event already seen of it."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple
from uuid import UUID

from django.utils.translation import gettext as _
from rest_framework import serializers

from agent import actions, transcript, turns
from agent.models import Turn
from catalog.errors import Invalid
from governance.actors import Actor
from portal.api.serializers import Body, ConfirmationSerializer, QuestionSerializer
from portal.storable import require_storable


class Follow(NamedTuple):
    turn_id: UUID
    after: int | None  # None: from where this socket is, if it follows the turn already
    accepted: transcript.Json | None = None  # the first event of a turn that has no others yet


class TurnFrame(Body):
    turn_id = serializers.UUIDField()
    after = serializers.IntegerField(min_value=0, default=0)


def parse(text: str | None) -> dict[str, Any]:
    try:
        frame = json.loads(text or "")
    except (ValueError, RecursionError):
        frame = None
    if not isinstance(frame, dict):
        raise Invalid(_("A frame must be a JSON object, sent as text."))
    require_storable(frame)
    return frame


def act(actor: Actor, frame: dict[str, Any]) -> Follow:
    handler = HANDLERS.get(str(frame.get("type", "ask")))
    if handler is None:
        raise Invalid(_("A frame's type must be one of: %(types)s.") % {"types": ", ".join(HANDLERS)})
    return handler(actor, frame)


def _ask(actor: Actor, frame: dict[str, Any]) -> Follow:
    turn = turns.start_turn(actor, QuestionSerializer.question(frame))
    is_new = turn.status == Turn.Status.RUNNING and turn.last_seq == 1
    return Follow(turn.pk, 1, transcript.accepted_event(turn)) if is_new else Follow(turn.pk, 0)


def _resume(actor: Actor, frame: dict[str, Any]) -> Follow:
    body = TurnFrame.read(frame)
    return Follow(turns.get_turn(actor, body["turn_id"]).pk, body["after"])


def _stop(actor: Actor, frame: dict[str, Any]) -> Follow:
    return Follow(turns.cancel_turn(actor, TurnFrame.read(frame)["turn_id"]).pk, None)


def _confirm(actor: Actor, frame: dict[str, Any]) -> Follow:
    decided = actions.decide(actor, **ConfirmationSerializer.read(frame))
    return Follow(decided.turn_id, decided.after)


HANDLERS: dict[str, Callable[[Actor, dict[str, Any]], Follow]] = {
    "ask": _ask,
    "resume": _resume,
    "stop": _stop,
    "confirm": _confirm,
}
