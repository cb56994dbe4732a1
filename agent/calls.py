"""Runs one tool call for a turn, at most once to completion, and on record."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from agent.journal import Journal
from agent.models import ToolCall
from agent.screen import storable
from agent.tools.registry import ToolContext, find_tool
from catalog.errors import Cancelled, StewardError
from governance import audit
from governance.gateway import QueryResult


@dataclass(frozen=True)
class Call:
    step: int
    position: int
    tool: str
    arguments: Mapping[str, Any] | str  # as given, and perhaps not even JSON

    @property
    def id(self) -> str:
        return f"{self.step}.{self.position}"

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
    """`describe` words a tool's value, or its stored `Result`, for the model. A failure is worded too, not raised."""
    done = ToolCall(turn=journal.turn, step=call.step, position=call.position, tool=call.tool)
    failure = None
    try:
        tool = find_tool(context.actor, call.tool)
        value = tool.function(context, **tool.validate(call.arguments))
        done.output = describe(journal.result(value) if isinstance(value, QueryResult) else value)
    except Cancelled:
        raise
    except StewardError as error:
        failure = error
        done.output, done.error_code = f"Error ({error.code}): {error.message}", error.code
    journal.event("tool_result", call=call.id, ok=failure is None, error=failure and storable(failure.message))
    with journal.saving():
        done.save()
        details = {"tool": call.tool, "arguments": call.shown_arguments, "error": done.error_code}
        audit.record(context.actor, audit.Event.TOOL_CALLED, journal.turn, source_id=None, **details)
    return done
