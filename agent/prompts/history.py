"""A thread's earlier turns, as messages: each one's question, successful queries and answer, whatever its route."""

from dataclasses import dataclass

from pydantic_ai import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from agent.models import Result, Turn
from agent.prompts.disclosure import Disclosure
from agent.results import read_rows, without_rows
from catalog.fields import Level
from governance.access import Access, Fingerprint

RECALLED_TURNS = 10


@dataclass(frozen=True)
class Recalled:
    messages: list[ModelMessage]
    fingerprint: Fingerprint
    level: int
    facts: list[Result | str]  # what the answer's figures may come from


def recall(turn: Turn, access: Access, disclosure: Disclosure, output_budget: int) -> list[Recalled]:
    """Return them newest first, under today's policy and this model's ceiling."""
    if not turn.follows:
        return []
    earlier = Turn.objects.filter(thread=turn.thread_id, created_at__lt=turn.created_at).exclude(message="").reverse()
    turns = list(earlier[:RECALLED_TURNS])
    results = list(without_rows(turns).exclude(sql="").reverse())
    rows = read_rows(results)
    recalled = [result for result in reversed(results) if result.pk in rows]  # of the others, the answer's text remains
    for result in recalled:
        result.rows = rows[result.pk]
    return [
        _recall(each, [result for result in recalled if result.turn_id == each.pk], access, disclosure, output_budget)
        for each in turns
    ]


def _recall(turn: Turn, stored: list[Result], access: Access, disclosure: Disclosure, output_budget: int) -> Recalled:
    hide = disclosure.placeholders.hide
    messages: list[ModelMessage] = [ModelRequest([UserPromptPart(hide(turn.message))])]
    visible = access.matches(turn.fingerprint)
    results = stored if visible else []
    for result in results:
        call = ToolCallPart(
            "run_select_query", {"sql": hide(result.template), "source": result.source}, result.pk.hex[:9]
        )
        output = ToolReturnPart(call.tool_name, disclosure.result(result, output_budget), call.tool_call_id)
        messages += [ModelResponse([call]), ModelRequest([output])]
    recap = turn.recap if visible and (not turn.fingerprint or disclosure.allows(turn.level)) else ""
    fallback = "The table above is the answer." if results else "(No answer is available.)"
    messages.append(ModelResponse([TextPart(recap or fallback)]))
    levels = [result.level for result in results if disclosure.allows(result.level)]
    level = max([turn.level if recap else Level.PUBLIC, *levels])
    return Recalled(messages, turn.fingerprint if results or recap else {}, level, [turn.message, recap, *results])
