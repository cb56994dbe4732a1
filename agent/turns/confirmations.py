"""Confirms, cancels and expires cards. Each change locks the card's turn first, so a card is decided once."""

from typing import NamedTuple
from uuid import UUID

from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agent.journal.writer import Journal
from agent.models import Action, Turn
from agent.tasks import enqueue
from catalog.errors import Conflict, NotFound, Refused
from governance import audit
from governance.actors import Actor, EntryPoint
from governance.runtime.leases import lease_end


class Decided(NamedTuple):
    turn_id: UUID
    after: int | None  # the turn's last event before this decision; None if it only repeated an earlier one


def decide(actor: Actor, action_id: UUID, approve: bool) -> Decided:
    """Confirm or decline. A confirmed call is checked again, and run, by a worker."""
    wanted = Action.Status.CONFIRMED if approve else Action.Status.DECLINED
    with transaction.atomic():
        turns = Turn.objects.select_for_update(of=["self"]).filter(user=actor.user, actions=action_id)
        turn = turns.first()
        if turn is None:
            raise NotFound(_("There is no such action."))
        if approve and actor.by_token and turn.door == EntryPoint.MCP:
            message = _("An MCP client asked for this, so a token cannot confirm it. Log in, and open its link.")
            raise Refused(message, code="login_required")
        card = turn.actions.get(pk=action_id)
        if card.status == wanted:
            return Decided(turn.pk, None)
        if card.status == Action.Status.PENDING and card.expires_at > timezone.now():
            decided = Decided(turn.pk, turn.last_seq)
            if approve:
                _confirm(actor, turn, card)
            else:
                close_card(actor, turn, wanted)
            return decided
    expire_actions()
    if card.status in (Action.Status.PENDING, Action.Status.EXPIRED):
        raise Conflict(_("This card has expired. Ask again."), code="action_expired")
    raise Conflict(_("This card is closed already."), code="action_closed")


def _confirm(actor: Actor, turn: Turn, card: Action) -> None:
    journal = Journal(turn)
    journal.set(status=Turn.Status.RUNNING, finished_at=None, starts=0, lease_until=lease_end())
    journal.event("confirmed", action_id=str(card.pk))
    journal.save()
    _settle(actor, card, Action.Status.CONFIRMED)
    transaction.on_commit(lambda: enqueue(turn.pk, turn.attempt))


def close_card(actor: Actor, turn: Turn, status: Action.Status) -> None:
    """End a waiting turn, which the caller has locked, without running its call."""
    card = turn.actions.get(status=Action.Status.PENDING)
    with translation.override(turn.language):
        expired = status == Action.Status.EXPIRED
        said = _("The card expired, so this was not done.") if expired else _("Cancelled. This was not done.")
    journal = Journal(turn)
    journal.event("tool_result", call=card.call, ok=False, error=said)
    journal.paragraph(said)
    journal.finish(Turn.Status.DONE if status == Action.Status.DECLINED else Turn.Status.CANCELLED, recap=said)
    _settle(actor, card, status)


def expire_actions() -> None:
    overdue = Action.objects.filter(status=Action.Status.PENDING, expires_at__lte=timezone.now())
    for card in list(overdue):
        with transaction.atomic():
            turn = Turn.objects.select_for_update().filter(pk=card.turn_id).first()
            if turn and overdue.filter(pk=card.pk).exists():
                close_card(Actor(turn.user, EntryPoint(turn.door), turn.request_id), turn, Action.Status.EXPIRED)


def _settle(actor: Actor, card: Action, status: Action.Status) -> None:
    Action.objects.filter(pk=card.pk).update(status=status)
    audit.record(actor, audit.Event.ACTION_DECIDED, card, outcome=status, arguments=card.arguments)
