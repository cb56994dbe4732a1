"""Builds a model's request from the thread's earlier turns, the question and the user's page.

Servers reuse what they have read of a request's start, so the most stable text comes first:

1. The system message and the tools, which are the same for every question about the data.
2. The sources and their tables. These open the first user message, because Ollama puts the tools after all system text.
3. The earlier turns.
4. Notes for this question (terms, examples, stored values, the date), the question, and the page, quoted as data.

It trims the request to the model's context, because a server that trims may drop the question.
"""

import re
from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from django.utils import timezone
from pydantic_ai import (
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolDefinition,
    ToolReturnPart,
    UserPromptPart,
)

from agent.journal.results import read_rows, without_rows
from agent.llm import metering, tokens
from agent.llm.tokens import context_too_small, room_in
from agent.models import Result, Turn
from agent.page_context import PageContext, read_context
from agent.prompts.disclosure import Disclosure
from agent.prompts.evidence import Evidence, Inquiry, part_of, placed, preceded, text_at
from agent.prompts.grounding import DATA_MOST, DATA_SHARE, ground
from agent.prompts.instructions import DECLINE, FIND_TOOLS, RULES, turn_instructions
from agent.prompts.stored import stored_section
from agent.tool_registry import SQL_TOOL, Offer, Tool
from catalog import snapshot
from catalog.errors import StewardError
from catalog.fields import Level
from governance.access import Access, Fingerprint, On
from governance.guard import guard
from governance.metrics.queries import MetricRunner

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
        call = ToolCallPart(SQL_TOOL, {"sql": hide(result.template), "source": result.source}, result.pk.hex[:9])
        output = ToolReturnPart(call.tool_name, disclosure.result(result, output_budget), call.tool_call_id)
        messages += [ModelResponse([call]), ModelRequest([output])]
    recap = turn.recap if visible and (not turn.fingerprint or disclosure.allows(turn.level)) else ""
    fallback = "The table above is the answer." if results else "(No answer is available.)"
    messages.append(ModelResponse([TextPart(recap or fallback)]))
    levels = [result.level for result in results if disclosure.allows(result.level)]
    level = max([turn.level if recap else Level.PUBLIC, *levels])
    return Recalled(messages, turn.fingerprint if results or recap else {}, level, [turn.message, recap, *results])


ERROR_CHARS = 1000
TOO_LONG = "(Left out: it is too long for you. Tell the user so, and do not guess at it.)"
PARTLY_WITHHELD = "Words that may be stored values were replaced by … in the error."
# What engines say of a query, whatever its data. Any other word of an error may be a value.
ERROR_WORDS = frozenset(
    """a aggregate allowed ambiguous an and appear argument arguments at available be binder by can cannot cast catalog
    clause column columns conversion convert could date decimal did division does double end error exist expression
    failed field for format found from function group has in input int int32 int64 integer invalid is json line
    malformed match matches mean misuse must name named near no not number numeric of operator or out overflow parser
    query range reference referenced relation returned row select source string subquery such syntax table text the
    time timestamp to type types unknown used value varchar with you zero""".split()  # noqa: SIM905
)


def quote_page(access: Access, context: PageContext, disclosure: Disclosure, budget: int) -> Evidence:
    """A value is given whole or not at all: half of a query is another query."""
    if not context.values:
        return Evidence()
    values, note = dict(context.values), ""
    level, read = _read_by_sql(access, context)
    shows_values = False
    if error := context.text("error"):
        everything = [pk for policy in access.policies.values() for pk in policy.tables]
        known = bool(read) or not _any_hidden()  # the editor runs SQL on tables that the assistant does not know
        shows_values = known and disclosure.allows(level) and not _personal(access, read or everything)
        said = disclosure.placeholders.hide(error) if shows_values else _without_values(error, context.text("sql"))
        values["error"] = said[:ERROR_CHARS]
        note = "" if shows_values or said == error else f"\n{PARTLY_WITHHELD}"
    for key in sorted(values, key=lambda key: -len(str(values[key]))):
        if tokens.count(tokens.compact(values)) > budget and len(str(values[key])) > len(TOO_LONG):
            values[key] = TOO_LONG
    return Evidence(
        text=f"\n\nPage context: {tokens.compact(values)}{note}",
        tables=[*([context.table.id] if context.table else []), *read],
        fingerprint=(access.fingerprint(read) or access.catalog_fingerprint) if shows_values else {},
        level=level if shows_values else Level.PUBLIC,
    )


def _read_by_sql(access: Access, context: PageContext) -> tuple[int, list[int]]:
    """Return its security level and its tables. If that cannot be told, no tables and the highest level there is."""
    names = [context.source.name] if context.source else list(access.sources)
    if len(names) == 1 and context.text("sql"):
        with suppress(StewardError):
            guarded = guard(context.text("sql"), access.policy(names[0]))
            if guarded.tables:
                return guarded.level, list(guarded.tables)
    tables = access.tables.values()
    levels = (max(t.level, c.level) for t in tables for c in t.columns) if context.text("error") else ()
    return max(levels, default=Level.PUBLIC), []


def _any_hidden() -> bool:
    sources = snapshot.current().sources.values()
    return any(table.hide_from_assistant for source in sources for table in source.tables.values())


def _personal(access: Access, tables: list[int]) -> bool:
    return any(
        policy.tables[pk].personal for policy in access.policies.values() for pk in tables if pk in policy.tables
    )


def _without_values(error: str, sql: str) -> str:
    known = ERROR_WORDS | set(re.findall(r"\w+", sql.casefold()))
    return re.sub(r"\w+", lambda word: word[0] if word[0].casefold() in known else "…", error)


TOOLS_SHARE = 0.25
FOUND_SHARE = 0.5  # of the room that the first request leaves, for the tools that the model asks for
PAGE_SHARE = 0.4
STORED_SHARE, STORED_MOST = 0.07, 300
OUTPUT_SHARE, OUTPUT_MOST = 0.2, 4000
RECALLED_OUTPUT_MOST = 600
DROPPED = "This output was dropped to make room. Call the tool again if you need it."
_LIMITS = ("minLength", "maxLength", "minItems", "pattern")


class Prompt:
    def __init__(
        self, turn: Turn, runner: MetricRunner, tools: Sequence[Tool], context_size: int, disclosure: Disclosure
    ) -> None:
        access = runner.access
        self._context_size = context_size
        room = room_in(context_size)
        sizes = list(accumulate(map(_size_of, tools)))
        offered = max(bisect(sizes, room * TOOLS_SHARE), 1)
        one_source = bool(turn.source) or len(access.sources) == 1
        own = (definition_of(tool, one_source=one_source) for tool in tools[:offered])
        self.tools = self._own_tools = [*own, DECLINE, FIND_TOOLS]
        self._room = room - tokens.of_tools(self.tools)
        self.output_budget = min(int(room * OUTPUT_SHARE), OUTPUT_MOST)

        self._page = quote_page(access, read_context(access, turn.context), disclosure, int(room * PAGE_SHARE))
        self.question = disclosure.placeholders.hide(turn.message + self._page.text)
        self._history = recall(turn, access, disclosure, min(self.output_budget, RECALLED_OUTPUT_MOST))
        closing = turn_instructions(turn)
        free = self._room - sum(tokens.count(text) + tokens.PART_OVERHEAD for text in (RULES, closing, self.question))
        recent = On.TABLE.ids(self._history[0].fingerprint) if self._history else []
        self.inquiry = Inquiry(
            access,
            disclosure.placeholders.hide(turn.message),
            timezone.localdate(turn.created_at),
            disclosure.ceiling,
            turn.source,
            recent=[*self._page.tables, *recent],
        )
        self.budget = min(int(free * DATA_SHARE), DATA_MOST)
        self.evidence = ground(self.inquiry, self.budget)
        self.stored = stored_section(self.inquiry, runner, min(int(free * STORED_SHARE), STORED_MOST))
        self.parts = [part_of(RULES), *self.evidence.parts, *placed("notes", [*self.stored.parts, part_of(closing)])]
        self._opening, self._notes = text_at("opening", self.parts), text_at("notes", self.parts)
        asked = preceded(self.question, self._opening, self._notes)
        self._spare = self._room - tokens.count(RULES) - tokens.count(asked) - 3 * tokens.PART_OVERHEAD
        self._found_size = 0

    @property
    def fingerprint(self) -> Fingerprint:
        """Of the curated text and the earlier results that the model sees, and so may quote."""
        earlier = {key: value for recalled in self._history for key, value in recalled.fingerprint.items()}
        return self.evidence.fingerprint | self.stored.fingerprint | self._page.fingerprint | earlier

    @property
    def level(self) -> int:
        return max(self.evidence.level, self.stored.level, self._page.level, *(each.level for each in self._history))

    @property
    def facts(self) -> list[Result | str]:
        return [self.evidence.quotable, *(fact for recalled in self._history for fact in recalled.facts)]

    def offer(self, found: Sequence[Tool]) -> list[str]:
        """Add as many as fit, in place of those that were found before. Return the names that can now be called."""
        own = {tool.name for tool in self._own_tools}
        new = [tool for tool in found if tool.name not in own]
        new = new[: max(bisect(list(accumulate(map(_size_of, new))), self._spare * FOUND_SHARE), 1)]
        self.tools, self._found_size = [*self._own_tools, *map(definition_of, new)], sum(map(_size_of, new))
        return [tool.name for tool in found if tool.name in own or tool in new]

    def messages(self, steps: Sequence[ModelMessage], *, mark_cache: bool = False) -> list[ModelMessage]:
        """Return the request that follows `steps`. Old turns go first, then old tool outputs; never the question.

        `mark_cache` is for a provider that caches only up to a mark: the tables then outlast the question.
        """
        free = self._spare - self._found_size
        steps = trimmed(steps, free)
        if steps and tokens.of_messages(steps) > free:  # the newest outputs share what is left
            left = free - tokens.of_messages([*steps[:-1], *metering.shortened(steps[-1:], 0)])
            steps[-1:] = metering.shortened(steps[-1:], left // len(steps[-1].parts))
        if tokens.of_messages(steps) > free:
            raise context_too_small(self._context_size)
        history, user = self.history(steps), ModelRequest.user_text_prompt
        if history:
            (first,) = history[0].parts
            assert isinstance(first, UserPromptPart)
            text = preceded(str(first.content), self._opening)
            later = [*history[1:], user(preceded(self.question, self._notes))]
        else:
            text, later = preceded(self.question, self._opening, self._notes), []
        marked: list[str | CachePoint] = [self._opening, CachePoint(), text.removeprefix(self._opening)]
        opening = UserPromptPart(marked if mark_cache else text)
        return [ModelRequest([SystemPromptPart(RULES)]), ModelRequest([opening]), *later, *steps]

    def history(self, steps: Sequence[ModelMessage]) -> list[ModelMessage]:
        """Return the latest turns that fit beside `steps`."""
        free = self._spare - self._found_size - tokens.of_messages(steps)
        history: list[ModelMessage] = []
        for recalled in self._history:
            free -= tokens.of_messages(recalled.messages)
            if free < 0:
                break
            history[:0] = recalled.messages
        return history


@cache
def definition_of(tool: Tool, *, one_source: bool = False) -> ToolDefinition:
    """Without what only costs tokens: the runtime checks limits itself, and an empty default says nothing.

    Where there is only one source to query, a weak model would make up a name for it.
    """
    properties = {
        name: {key: value for key, value in field.items() if key not in _LIMITS and value not in ("", [], False)}
        for name, field in tool.schema["properties"].items()
        if not (one_source and name == "source" and Offer.DATA in tool.offered)
    }
    schema = {"type": "object", "properties": properties, "required": tool.schema.get("required", [])}
    return ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=schema, strict=False)


@cache
def _size_of(tool: Tool) -> int:
    return tokens.of_tools([definition_of(tool)])


def trimmed(steps: Sequence[ModelMessage], free: int) -> list[ModelMessage]:
    """Until the steps fit, if they can, drop the model's reasoning and then the oldest tool outputs."""
    steps = list(steps)
    for position, step in enumerate(steps):
        if tokens.of_messages(steps) > free:
            steps[position] = metering.without_reasoning(step)
    for position, step in enumerate(steps[:-1]):
        if tokens.of_messages(steps) > free and isinstance(step, ModelRequest):
            outputs = [part for part in step.parts if isinstance(part, ToolReturnPart)]
            steps[position] = ModelRequest([ToolReturnPart(o.tool_name, DROPPED, o.tool_call_id) for o in outputs])
    return steps
