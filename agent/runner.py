"""Takes a turn from accepted to ended, whatever happens on the way."""

import logging
from contextlib import suppress
from uuid import UUID

from django.utils import translation
from django.utils.translation import gettext as _

from agent import llm
from agent.journal import leases
from agent.journal.writer import Journal, Superseded
from agent.models import Turn
from agent.routes.built import answer_built
from agent.routes.cached import answer_from_cache
from agent.routes.calls import AwaitingConfirmation
from agent.routes.certified import answer_certified
from agent.routes.charts import answer_with_chart, note_chart
from agent.routes.command import run_command
from agent.routes.fallback import answer_without_model
from agent.routes.page_table import describe_page_table
from agent.routes.why import answer_why
from agent.tool_registry import ToolContext
from catalog.cancellation import Cancellation
from catalog.errors import StewardError
from governance.access import access_of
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
    assistant = not turn.command or turn.door == EntryPoint.MCP  # a person chooses any other command
    metered = turn.door != EntryPoint.EVALUATION
    actor = Actor(turn.user, EntryPoint(turn.door), turn.request_id, metered=metered, assistant=assistant)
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


def _by_command(context: ToolContext, journal: Journal) -> bool:
    if journal.turn.command:
        run_command(context, journal)
    return bool(journal.turn.command)


def _from_metrics(context: ToolContext, journal: Journal) -> bool:
    if model := llm.active_model():
        from agent.routes.from_metrics import answer_from_metrics  # imports pydantic-ai, which takes a second

        return answer_from_metrics(context, journal, model)
    return False


def _by_model(context: ToolContext, journal: Journal) -> bool:
    if model := llm.active_model():
        from agent.routes.model import Conversation

        Conversation(context.actor, context.access, journal, model, context.cancellation).run()
    return bool(model)


# Each returns whether it has answered the turn. If none has, Steward does what it can without a model.
ROUTES = (
    answer_built,
    _by_command,
    answer_with_chart,
    answer_why,
    answer_certified,
    answer_from_cache,
    _from_metrics,
    _by_model,
    describe_page_table,
)


def _answer(actor: Actor, journal: Journal, cancellation: Cancellation) -> None:
    turn = journal.turn
    if turn.starts > MAX_STARTS:
        raise StewardError(_("This answer was interrupted again and again. Please ask again."), code="interrupted")
    access = journal.access = access_of(actor)
    context = ToolContext(actor, access, turn.source, cancellation)
    note_chart(journal)
    routes = (_by_model,) if turn.route == Turn.Route.MODEL else ROUTES  # a resumed model turn stays the model's
    if not any(route(context, journal) for route in routes):
        answer_without_model(context, journal)
