"""A tool that the user runs from the "/" menu, or that an MCP client calls, with no model of ours between."""

from collections.abc import Mapping
from typing import Any

from agent.calls import Call, run_call
from agent.journal import Journal
from agent.mcp.telling import Teller
from agent.models import Turn
from agent.tools.listings import listing
from agent.tools.registry import Findings, ToolContext
from catalog.errors import StewardError
from catalog.fields import Level
from governance.actors import Door
from governance.gateway import QueryResult


def run_command(context: ToolContext, journal: Journal) -> None:
    turn = journal.turn
    call = Call("0.0", turn.command["tool"], turn.command["arguments"])
    # A client is answered when its card opens. What follows is for the user who confirmed.
    teller = Teller(context, journal) if turn.door == Door.MCP and not turn.actions.exists() else None
    context = teller.context if teller else context

    def show(outcome: object) -> str:
        value = outcome.value if isinstance(outcome, Findings) else outcome
        if isinstance(value, list | dict):
            quoted = outcome.fingerprint if isinstance(outcome, Findings) else {}
            journal.result(_table(context, value if isinstance(value, list) else [value], quoted))
        if teller:
            return teller.describe(outcome)
        return outcome.message if isinstance(outcome, StewardError) else ""

    if turn.last_seq == 1:
        call.announce(journal)
    done = turn.tool_calls.first() or run_call(context, journal, call, show)
    if done.error_code:
        raise StewardError(done.output, code=done.error_code)
    journal.finish(Turn.Status.DONE, confidence=Turn.Confidence.HIGH)


def _table(context: ToolContext, items: list[Mapping[str, Any]], quoted: Mapping[str, str]) -> QueryResult:
    names = list(dict.fromkeys(name for item in items for name in item))
    rows = [[item.get(name) for name in names] for item in items]
    fingerprint = {**context.access.catalog_fingerprint, **quoted}
    return listing(context, names, rows, levels=[Level.RESTRICTED], fingerprint=fingerprint)
