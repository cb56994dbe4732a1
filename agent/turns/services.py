"""Starting and stopping turns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError, connection, transaction
from django.utils import timezone, translation
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from agent.journal.writer import Journal
from agent.models import Action, Thread, Turn
from agent.tasks import enqueue
from agent.tool_registry import TOOLS, find_tool
from agent.turns.confirmations import close_card
from agent.turns.threads import TITLE_LENGTH, get_thread
from catalog.errors import Conflict, Invalid, NotFound, TooMany
from catalog.text.normalize import compose
from governance.access import access_of
from governance.actors import Actor, EntryPoint
from governance.gateway import rate_limit
from governance.runtime import disk
from governance.runtime.db import select
from governance.runtime.leases import lease_end


@dataclass(frozen=True)
class Question:
    message: str
    thread_id: UUID | None = None
    source: str = ""
    context: Mapping[str, object] = field(default_factory=dict)
    idempotency_key: str = ""
    # `{tool, arguments}`, to run it with no model. With `built`, the arguments are a query from the query builder.
    command: Mapping[str, Any] = field(default_factory=dict)


def start_turn(actor: Actor, question: Question) -> Turn:
    """Store the question and queue it. With a key that was used before, return the turn that it started."""
    message = compose(question.message).strip()
    if len(message) > settings.STEWARD_MAX_MESSAGE_CHARS:
        limit = {"limit": settings.STEWARD_MAX_MESSAGE_CHARS}
        raise Invalid(_("A message can have at most %(limit)d characters.") % limit, code="message_too_long")
    if question.source:
        access_of(actor).policy(question.source)
    if question.command:
        find_tool(actor, question.command["tool"]).validate(question.command["arguments"])
    try:
        rate_limit.require_room(actor)
        disk.require_room()
        return _accept(actor, question, message)
    except (IntegrityError, TooMany, disk.DiskFull) as error:
        earlier = Turn.objects.exclude(idempotency_key="")
        turn = earlier.filter(user=actor.user, idempotency_key=question.idempotency_key).first()
        if turn is None:
            busy = Conflict(_("This thread is still answering. Wait for it, or stop it."), code="thread_busy")
            raise busy if isinstance(error, IntegrityError) else error from None
    asked = (message, question.source, question.command)
    if (turn.message, turn.source, turn.command) != asked or question.thread_id not in (None, turn.thread_id):
        raise Conflict(_("This idempotency key was used for another message."), code="idempotency_key_reused")
    return turn


@transaction.atomic
def _accept(actor: Actor, question: Question, message: str) -> Turn:
    if question.thread_id:
        thread = get_thread(actor, question.thread_id)
        Thread.objects.filter(pk=thread.pk).update(updated_at=timezone.now())
        for waiting in thread.turns.select_for_update().filter(status=Turn.Status.WAITING):
            close_card(actor, waiting, Action.Status.CANCELLED)
    else:
        from_menu = question.command and not question.command.get("built")
        title = TOOLS[question.command["tool"]].title if from_menu else " ".join(message.split())
        thread = Thread.objects.create(user=actor.user, title=Truncator(str(title)).chars(TITLE_LENGTH))
    turn = Turn.objects.create(
        thread=thread,
        user=actor.user,
        message=message,
        source=question.source,
        context=dict(question.context),
        command=dict(question.command),
        language=translation.get_language() if question.command else language_of(message),
        door=actor.entry_point,
        request_id=actor.request_id,
        idempotency_key=question.idempotency_key,
        follows=question.thread_id is not None,
        lease_until=lease_end(),
    )
    transaction.on_commit(lambda: enqueue(turn.pk, turn.attempt))
    return turn


def language_of(message: str) -> str:
    """A question is answered in its own language, or in the reader's if it has no words."""
    if re.search("[가-힣ㄱ-ㅣ]", message):
        return "ko"
    return "en" if re.search("[A-Za-z]", message) else translation.get_language()


def get_turn(actor: Actor, turn_id: UUID, *, lock: bool = False) -> Turn:
    locking = connection.ops.for_update_sql() if lock and connection.features.has_select_for_update else ""
    own = f"WHERE id = %s AND user_id = %s AND door <> %s {locking}"
    for turn in select(Turn, own, UUID(str(turn_id)), actor.user.pk, EntryPoint.EVALUATION.value):
        return turn
    raise NotFound(_("There is no such turn."))


@transaction.atomic
def cancel_turn(actor: Actor, turn_id: UUID) -> Turn:
    """End the turn at once. Its worker notices, and interrupts the query or the model."""
    turn = get_turn(actor, turn_id, lock=True)
    if turn.status == Turn.Status.RUNNING:
        Journal(turn).finish(Turn.Status.CANCELLED)
    elif turn.status == Turn.Status.WAITING:
        close_card(actor, turn, Action.Status.CANCELLED)
    return turn
