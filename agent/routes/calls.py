"""Runs one tool call for a turn. Roles, tiers and the rate limit are enforced here, whoever asked for the call."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic_core import to_jsonable_python

from agent import memory
from agent.journal.charts import drawing_of, last_result, show_as
from agent.journal.writer import Journal
from agent.markdown import as_text
from agent.models import Action, Result, ToolCall, Turn
from agent.tool_registry import (
    SQL_TOOL,
    TOOLS,
    AmbiguousSource,
    Findings,
    Notice,
    Output,
    Plan,
    Tier,
    Tool,
    ToolContext,
    find_tool,
    source_of,
    tools_giving,
)
from agent.tools.sql import run_select_query
from agent.verification import Departure, departure
from agent.verification.output_filter import storable
from catalog.errors import Cancelled, StewardError, TooMany
from governance import audit
from governance.access.clearance import may_send
from governance.charts.spec import Chart, Unfit
from governance.gateway import QueryResult, RevealingError, rate_limit
from governance.guard import guard
from governance.models import Role


class AwaitingConfirmation(Exception):
    """The turn has been stored as waiting, and its worker is free to go."""


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    arguments: Mapping[str, Any] | str  # as given, and perhaps not even JSON

    def announce(self, journal: Journal) -> None:
        journal.event("tool_call", call=self.id, tool=self.tool, arguments=self.shown_arguments)

    @property
    def shown_arguments(self) -> Mapping[str, Any]:
        try:
            given = json.loads(self.arguments or "{}") if isinstance(self.arguments, str) else self.arguments
            json.dumps(given, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError):
            given = None
        return given if isinstance(given, Mapping) else {"unreadable": storable(str(self.arguments))[:1000]}


def run_call(context: ToolContext, journal: Journal, call: Call, describe: Callable[[Any], str]) -> ToolCall:
    """`describe` words the outcome for whoever called: a tool's value, its stored `Result`, or its error."""
    try:
        tool, arguments = _admit(context, journal, call)
        context = replace(context, actor=replace(context.actor, metered=False))  # `_admit` has counted it
        if tool.function is run_select_query and not journal.turn.command:
            return _query(context, journal, call, arguments, describe)
        if tool.tier != Tier.CONFIRM or not tool.atomic:
            return _record(context, journal, call, _invoke(tool, context, arguments), describe)
        # A change commits together with the record that it ran, so a worker that dies cannot make it twice.
        with transaction.atomic():
            journal.hold()
            return _record(context, journal, call, tool.function(context, **arguments), describe)
    except Cancelled:
        raise
    except StewardError as error:
        done = _record(context, journal, call, error, describe)
        if isinstance(error, TooMany):  # a model would only go on trying
            raise
        return done


def _query(
    context: ToolContext, journal: Journal, call: Call, arguments: dict[str, Any], describe: Callable[[Any], str]
) -> ToolCall:
    """A model's own SQL. If it fails the model is told of earlier repairs, and its own repair is kept.

    SQL that departs from a metric's definition is sent back once in a turn. After that it runs, with a caveat.
    """
    departed = _departure(context, journal.turn, arguments)
    if departed and not journal.turn.tool_calls.filter(error_code=departed.error.code).exists():
        raise departed.error
    try:
        found = run_select_query(context, **arguments)
    except StewardError as error:
        failure = memory.Failure(arguments["sql"], arguments["source"] or "", error)
        if not failure.mendable:
            raise
        journal.failed_query, advice = failure, memory.recall(context, failure)
        return _record(context, journal, call, error, lambda outcome: describe(outcome) + advice)
    done = _record(context, journal, call, departed.marked(found) if departed else found, describe)
    if journal.failed_query and memory.remember(context, journal.failed_query, found):
        journal.failed_query = None
    return done


def _departure(context: ToolContext, turn: Turn, arguments: dict[str, Any]) -> Departure | None:
    try:
        name = arguments["source"] or source_of(context, arguments["sql"])
    except AmbiguousSource as error:
        name = context.access.default_path[0].name if context.access.default_path else error.sources[0]
    return departure(context.access, name, arguments["sql"], turn.message, follows=turn.follows)


def _admit(context: ToolContext, journal: Journal, call: Call) -> tuple[Tool, dict[str, Any]]:
    if call.tool in TOOLS and (TOOLS[call.tool].role, TOOLS[call.tool].tier) != (Role.USER, Tier.RUN):
        context.actor.user.refresh_from_db()  # their role may have changed since the turn began
    tool = find_tool(context.actor, call.tool)
    if tool.tier == Tier.CONFIRM:
        confirmed = journal.turn.actions.filter(call=call.id, status=Action.Status.CONFIRMED).first()
        if confirmed:
            return tool, tool.validate(confirmed.arguments)
    rate_limit.count_call(context.actor)
    arguments = tool.validate(call.arguments)
    if tool.tier == Tier.CONFIRM:
        given = {name: value for name, value in arguments.items() if name in call.shown_arguments or value}
        _open_card(context, journal, call, _with_values(to_jsonable_python(given), context))
    return tool, arguments


def _with_values(given: dict[str, Any], context: ToolContext) -> dict[str, Any]:
    """A card shows what will be done, so it has the personal values in place of the model's placeholders."""
    arguments: dict[str, Any] = _restored(given, context)
    if context.placeholders and (sql := given.get("sql")):
        arguments["sql"] = sql
        if context.placeholders.occur_in(sql):
            policy = context.access.policy(arguments.get("source") or context.source or source_of(context, sql))
            arguments["sql"] = context.placeholders.bind(sql, policy.source).sql
            guard(sql, policy)  # now, because a refusal quotes the SQL to the model, and later it has the values
    return arguments


def _restored(value: Any, context: ToolContext) -> Any:
    if isinstance(value, dict):
        return {key: _restored(item, context) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_restored(item, context) for item in value]
    return context.placeholders.restore(value) if context.placeholders and isinstance(value, str) else value


def _open_card(context: ToolContext, journal: Journal, call: Call, arguments: dict[str, Any]) -> None:
    expires_at = timezone.now() + timedelta(minutes=settings.STEWARD_CONFIRM_MINUTES)
    card = Action(turn=journal.turn, call=call.id, tool=call.tool, arguments=arguments, expires_at=expires_at)
    journal.end(Turn.Status.WAITING)

    def write() -> None:
        card.save()
        audit.record(context.actor, audit.Event.ACTION_PROPOSED, card, arguments=call.shown_arguments)

    journal.checkpoint(write)
    raise AwaitingConfirmation


def _invoke(tool: Tool, context: ToolContext, arguments: dict[str, Any]) -> object:
    if tool.tier != Tier.PLAN:
        return tool.function(context, **arguments)
    with transaction.atomic():
        plan = tool.function(context, **arguments)
        transaction.set_rollback(True)  # tier 3 changes nothing, whatever its code does
    return plan


def _record(
    context: ToolContext, journal: Journal, call: Call, outcome: object, describe: Callable[[Any], str]
) -> ToolCall:
    """Show the outcome to the user in the runtime's own words, and store it with its audit record."""
    failure = outcome if isinstance(outcome, StewardError) else None
    tables: list[Result] = []
    is_step = call.tool in tools_giving(Output.VALUES) and not journal.turn.command
    match outcome:
        case QueryResult() if is_step:
            outcome = journal.look_up(outcome)
        case QueryResult() if call.tool == SQL_TOOL and not journal.turn.command and _lists_values(context, outcome):
            outcome = journal.defer(outcome)
        case QueryResult():
            outcome = journal.result(outcome)
        case Findings():
            tables = show_findings(journal, outcome)
        case Chart():
            outcome = _draw(context, journal, outcome)
        case RevealingError():
            journal.depend_on(outcome.fingerprint)
        case Notice(text, link):
            journal.paragraph(f"{as_text(text)} {_link(link)}".rstrip())
        case Plan(steps, link):
            listed = "\n".join(f"{number}. {as_text(step)}" for number, step in enumerate(steps, 1))
            journal.paragraph(
                f"{_('Steward does not do this itself. Nothing has changed.')}\n\n{listed}\n\n{_link(link)}"
            )
        case StewardError() if (
            call.tool in TOOLS and TOOLS[call.tool].tier == Tier.CONFIRM and not journal.turn.command
        ):
            journal.caveats(_("A requested change was not made: %(reason)s") % {"reason": storable(outcome.message)})
    said = describe(outcome)
    done = ToolCall(turn=journal.turn, call=call.id, tool=call.tool, output="\n".join([said, *map(describe, tables)]))
    done.quotable = "" if failure or (isinstance(outcome, Result) and not is_step) else said
    done.error_code = failure.code if failure else ""
    journal.event("tool_result", call=call.id, ok=failure is None, error=failure and storable(failure.message))

    def write() -> None:
        done.save()
        details = {"tool": call.tool, "arguments": call.shown_arguments, "error": done.error_code}
        audit.record(context.actor, audit.Event.TOOL_CALLED, journal.turn, source_id=None, **details)

    journal.checkpoint(write)
    return done


def _draw(context: ToolContext, journal: Journal, chart: Chart) -> str:
    result = last_result(journal, context.access)
    drawing = drawing_of(result, chart)
    if drawing.unfit and not may_send(context.ceiling, result.level):  # the reason names its columns
        raise Unfit(_("The result cannot be drawn that way."))
    if drawing.unfit:
        raise Unfit(drawing.unfit)
    show_as(journal, result, chart)
    return "The user sees the chart."


def _lists_values(context: ToolContext, found: QueryResult) -> bool:
    """Whether the model may have asked for them only to learn their spelling."""
    distinct = len(found.columns) == 1 and found.sql.upper().split()[:2] == ["SELECT", "DISTINCT"]
    return distinct and may_send(context.ceiling, found.level, has_values=True)


def show_findings(journal: Journal, findings: Findings) -> list[Result]:
    tables = list(map(journal.result, findings.results))
    journal.depend_on(findings.fingerprint)
    journal.cite(*findings.citations)
    journal.caveats(*findings.caveats)
    if findings.doubts:
        journal.doubt(*findings.doubts)
    if findings.report:
        journal.paragraph(findings.report)
    return tables


def _link(path: str) -> str:
    return f"[{_('Open the page')}]({path})" if path else ""
