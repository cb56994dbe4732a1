"""Takes a turn from accepted to ended, whatever happens on the way."""

import logging
from contextlib import suppress
from dataclasses import replace
from uuid import UUID

from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agent import llm, nlq
from agent.entities import plan_scope
from agent.journal import leases
from agent.journal.writer import Journal, Superseded
from agent.models import Turn
from agent.routes import cached
from agent.routes.calls import AwaitingConfirmation
from agent.routes.command import run_command
from agent.routes.entities import answer_certified
from agent.routes.fallback import answer_without_model
from agent.tool_registry import ToolContext
from catalog.cancellation import Cancellation
from catalog.errors import StewardError
from governance.access import Access, access_of
from governance.actors import Actor, EntryPoint
from governance.gateway.bulkhead import Postponed
from governance.runtime import request_id
from governance.runtime.db import DATABASE_DOWN
from governance.workbench import quality

logger = logging.getLogger(__name__)
MAX_STARTS = 4


def run_turn(turn_id: UUID, attempt: int) -> None:
    if turn := leases.claim(turn_id, attempt):
        with request_id.serving(turn.request_id), leases.holding(turn) as cancellation:
            logger.info("Starting a turn, attempt %d", turn.attempt)
            answer_turn(turn, cancellation)


def answer_turn(turn: Turn, cancellation: Cancellation) -> None:
    """For a turn that no other worker can take."""
    actor = Actor(turn.user, EntryPoint(turn.door), turn.request_id, metered=turn.door != EntryPoint.EVALUATION)
    with translation.override(turn.language), suppress(Superseded, AwaitingConfirmation):
        journal = Journal(turn, quality.caveats_for)
        try:
            _answer(actor, journal, cancellation)
        except StewardError as error:
            journal.fail(error)
        except (Superseded, AwaitingConfirmation, Postponed, *DATABASE_DOWN):
            raise  # without its database a turn cannot even fail; it is taken up again when the lease ends
        except Exception:
            logger.exception("Turn %s failed", turn.pk)
            message = _("Something went wrong on the server. Its log has the details under request %(id)s.")
            if stored := Turn.objects.filter(pk=turn.pk, attempt=turn.attempt).first():
                Journal(stored).fail(StewardError(message % {"id": turn.request_id}, code="internal_error"))


def _answer(actor: Actor, journal: Journal, cancellation: Cancellation) -> None:
    turn = journal.turn
    if turn.starts > MAX_STARTS:
        raise StewardError(_("This answer was interrupted again and again. Please ask again."), code="interrupted")
    access = journal.access = access_of(actor)
    context = ToolContext(actor, access, turn.source, cancellation)
    undecided = turn.route != Turn.Route.MODEL  # a model's turn that is taken up again stays the model's
    if turn.command:
        run_command(context, journal)
    elif undecided and (answer := _certify(turn, access)):
        _run_certified(context, journal, answer)
    elif undecided and cached.answer_from_cache(context, journal):
        pass
    elif model := llm.active_model():
        from agent.routes.model import Conversation  # imports pydantic-ai, which takes a second

        Conversation(actor, access, journal, model, cancellation).run()
    else:
        answer_without_model(context, journal)


def _certify(turn: Turn, access: Access) -> nlq.Certified | None:
    earlier = Turn.objects.filter(thread=turn.thread_id, status=Turn.Status.DONE).exclude(route=Turn.Route.NONE)
    previous = earlier.values_list("reading", flat=True).last() if turn.follows else None
    today = timezone.localdate(turn.created_at)
    # A name that is no entity's may mean something else, which a model can tell. Without one, the rest is answered.
    unmatched = plan_scope(access, turn.message, turn.source).unmatched
    unknown = unmatched if unmatched and not llm.active_model() else ()
    return nlq.certify(
        access, turn.message, today=today, source=turn.source, previous=previous or None, unknown=unknown
    )


def _run_certified(context: ToolContext, journal: Journal, answer: nlq.Certified) -> None:
    if answer.query.scope:
        answer_certified(replace(context, source=answer.source), journal, answer)
        return
    language = journal.turn.language
    journal.set(route=Turn.Route.CERTIFIED)
    found = context.run_query(answer.source, answer.sql)
    journal.result(found)
    journal.text(answer.text(found, language))
    journal.conclude(
        Turn.Confidence.HIGH,
        reading=answer.reading,
        suggestions=nlq.follow_ups(context.access, answer, language),
    )
