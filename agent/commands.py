"""A tool that the user runs from the "/" menu, with no model between."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings

from agent.calls import Call, run_call
from agent.journal import Journal
from agent.models import Turn
from agent.tools.registry import Findings, ToolContext
from catalog.engines import ResultColumn
from catalog.errors import StewardError
from catalog.fields import Level
from catalog.kinds import Kind
from governance.gateway import QueryResult

KINDS = {bool: Kind.BOOLEAN, int: Kind.INTEGER, float: Kind.FLOAT, str: Kind.TEXT}


def run_command(context: ToolContext, journal: Journal) -> None:
    turn = journal.turn
    call = Call("0.0", turn.command["tool"], turn.command["arguments"])

    def show(outcome: object) -> str:
        outcome = outcome.value if isinstance(outcome, Findings) else outcome
        if isinstance(outcome, list | dict):
            journal.result(_table(context, outcome if isinstance(outcome, list) else [outcome]))
        return outcome.message if isinstance(outcome, StewardError) else ""

    if turn.last_seq == 1:
        call.announce(journal)
    done = turn.tool_calls.first() or run_call(context, journal, call, show)
    if done.error_code:
        raise StewardError(done.output, code=done.error_code)
    journal.finish(Turn.Status.DONE, confidence=Turn.Confidence.HIGH)


def _table(context: ToolContext, items: list[Mapping[str, Any]]) -> QueryResult:
    shown = items[: settings.STEWARD_MAX_ROWS]
    kinds = {name: KINDS.get(type(value), Kind.JSON) for item in shown for name, value in item.items()}
    return QueryResult(
        source="",
        sql="",
        template="",
        columns=[ResultColumn(name, kind) for name, kind in kinds.items()],
        rows=[[item.get(name) for name in kinds] for item in shown],
        truncated=len(shown) < len(items),
        caveats=[],
        fingerprint=context.access.catalog_fingerprint,
        level=Level.RESTRICTED,
        personal=[],
    )
