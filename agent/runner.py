"""Takes a turn from accepted to ended, whatever happens on the way."""

import logging
from contextlib import suppress
from uuid import UUID

from django.db import InterfaceError, OperationalError
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agent import certified, leases, llm, reuse
from agent.calls import AwaitingConfirmation
from agent.commands import run_command
from agent.journal import Journal, Superseded
from agent.models import Turn
from agent.tools.registry import ToolContext
from catalog.cancellation import Cancellation
from catalog.errors import StewardError
from governance import gateway
from governance.access import Access, access_of
from governance.actors import Actor, Door

logger = logging.getLogger(__name__)
MAX_STARTS = 4


def run_turn(turn_id: UUID, attempt: int) -> None:
    turn = leases.claim(turn_id, attempt)
    if turn is None:
        return
    with (
        leases.holding(turn) as cancellation,
        translation.override(turn.language),
        suppress(Superseded, AwaitingConfirmation),
    ):
        journal = Journal(turn)
        try:
            _answer(Actor(turn.user, Door(turn.door), turn.request_id), journal, cancellation)
        except StewardError as error:
            journal.fail(error)
        except (Superseded, AwaitingConfirmation, OperationalError, InterfaceError):
            raise  # without its database a turn cannot even fail; it is taken up again when the lease ends
        except Exception:
            logger.exception("Turn %s failed", turn_id)
            message = _("Something went wrong on the server. Its log has the details under request %(id)s.")
            if stored := Turn.objects.filter(pk=turn_id, attempt=turn.attempt).first():
                Journal(stored).fail(StewardError(message % {"id": turn.request_id}, code="internal_error"))


def _answer(actor: Actor, journal: Journal, cancellation: Cancellation) -> None:
    turn = journal.turn
    if turn.starts > MAX_STARTS:
        raise StewardError(_("This answer was interrupted again and again. Please ask again."), code="interrupted")
    access = access_of(actor)
    if turn.command:
        run_command(ToolContext(actor, access, turn.source, cancellation), journal)
    elif turn.route != Turn.Route.MODEL and (answer := _certify(turn, access)):
        _run_certified(actor, access, journal, answer, cancellation)
    elif turn.route != Turn.Route.MODEL and reuse.answer_from_cache(
        ToolContext(actor, access, turn.source, cancellation), journal
    ):
        return
    elif model := llm.active_model():
        from agent.conversation import Conversation  # imports pydantic-ai, which takes a second

        Conversation(actor, access, journal, model, cancellation).run()
    else:
        _decline(access, journal)


def _certify(turn: Turn, access: Access) -> certified.Certified | None:
    earlier = Turn.objects.filter(thread=turn.thread_id, status=Turn.Status.DONE).exclude(route=Turn.Route.NONE)
    previous = earlier.values_list("reading", flat=True).last() if turn.follows else None
    today = timezone.localdate(turn.created_at)
    return certified.certify(access, turn.message, today=today, source=turn.source, previous=previous or None)


def _run_certified(
    actor: Actor, access: Access, journal: Journal, answer: certified.Certified, cancellation: Cancellation
) -> None:
    language = journal.turn.language
    journal.set(route=Turn.Route.CERTIFIED)
    found = gateway.run_query(actor, answer.source, answer.sql, cancellation=cancellation)
    journal.result(found)
    journal.text(answer.text(found, language))
    journal.conclude(
        Turn.Confidence.HIGH,
        reading=answer.reading,
        suggestions=certified.follow_ups(access, answer, language),
    )


def _decline(access: Access, journal: Journal) -> None:
    turn = journal.turn
    nearest = certified.nearest(access, turn.message, turn.language, source=turn.source)
    if not access.sources:
        journal.paragraph(_("No data has been granted to you yet. Ask an admin for access; admins need a grant too."))
    else:
        journal.paragraph(
            _(
                "I can't answer that. No model is connected, so I answer only questions that are made entirely of "
                "curated metrics, dimensions and dates."
            )
        )
        if nearest:
            journal.paragraph(_("The nearest questions that I can answer are below."))
        journal.paragraph(
            _("For open questions, an admin can connect a model under **Admin → Models**, or set `STEWARD_MODEL`.")
        )
    journal.finish(Turn.Status.DONE, route=Turn.Route.NONE, suggestions=nearest)
