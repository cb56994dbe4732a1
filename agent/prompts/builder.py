"""Puts a request together and trims it to the model's context, because a server that trims may drop the question."""

from bisect import bisect
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic_ai import (
    ModelMessage,
    ModelRequest,
    SystemPromptPart,
    ToolDefinition,
    ToolReturnPart,
    UserPromptPart,
)

from agent.declining import DECLINE
from agent.models import Result, Turn
from agent.page_context import read_context
from agent.prompts import tokens
from agent.prompts.disclosure import Disclosure
from agent.prompts.evidence import Inquiry, part_of
from agent.prompts.grounding import DATA_MOST, DATA_SHARE, ground
from agent.prompts.history import recall
from agent.prompts.instructions import instructions
from agent.prompts.page import quote_page
from agent.tools.registry import Tool
from catalog.errors import Invalid
from governance.access import Access, Fingerprint

# Each part of a prompt gets a share of the room, up to a limit past which more only costs time and money.
ANSWER_SHARE, ANSWER_MOST = 0.2, 8000
TOOLS_SHARE = 0.25
PAGE_SHARE = 0.4
OUTPUT_SHARE, OUTPUT_MOST = 0.2, 4000
RECALLED_OUTPUT_MOST = 600
DROPPED = "This output was dropped to make room. Call the tool again if you need it."


class Prompt:
    def __init__(
        self, turn: Turn, access: Access, tools: Sequence[Tool], context_size: int, disclosure: Disclosure
    ) -> None:
        self._context_size = context_size
        room = room_in(context_size)
        sizes = list(accumulate(map(_size_of, tools)))
        offered = max(bisect(sizes, room * TOOLS_SHARE), 1)
        self.tools = [*map(definition_of, tools[:offered]), DECLINE]
        self._room = room - sizes[offered - 1] - tokens.of_tools([DECLINE])
        self.output_budget = min(int(room * OUTPUT_SHARE), OUTPUT_MOST)

        self._page = quote_page(access, read_context(access, turn.context), disclosure, int(room * PAGE_SHARE))
        self._question = ModelRequest([UserPromptPart(disclosure.placeholders.hide(turn.message + self._page.text))])
        self._history = recall(turn, access, disclosure, min(self.output_budget, RECALLED_OUTPUT_MOST))
        rules = instructions(turn)
        free = self._room - tokens.count(rules) - tokens.of_messages([self._question])
        recent = [int(key) for recalled in self._history[:1] for key in recalled.fingerprint if key.isdigit()]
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
        self.parts = [part_of(rules), *self.evidence.parts]
        self._system = ModelRequest([SystemPromptPart(f"{rules}\n\n{self.evidence.text}")])

    @property
    def fingerprint(self) -> Fingerprint:
        """Of the curated text and the earlier results that the model sees, and so may quote."""
        earlier = {key: value for recalled in self._history for key, value in recalled.fingerprint.items()}
        return self.evidence.fingerprint | self._page.fingerprint | earlier

    @property
    def level(self) -> int:
        return max([self.evidence.level, self._page.level, *(recalled.level for recalled in self._history)])

    @property
    def facts(self) -> list[Result | str]:
        return [self.evidence.quotable, *(fact for recalled in self._history for fact in recalled.facts)]

    def messages(self, steps: Sequence[ModelMessage]) -> list[ModelMessage]:
        """Return the request that follows `steps`. Old turns go first, then old tool outputs; never the question."""
        free = self._room - tokens.of_messages([self._system, self._question])
        steps = trimmed(steps, free)
        free -= tokens.of_messages(steps)
        if free < 0:
            raise context_too_small(self._context_size)
        history: list[ModelMessage] = []
        for recalled in self._history:
            free -= tokens.of_messages(recalled.messages)
            if free < 0:
                break
            history[:0] = recalled.messages
        return [self._system, *history, self._question, *steps]


def context_too_small(size: int) -> Invalid:
    message = _("This does not fit the model's context of %(size)d tokens. Ask for less, or use a larger model.")
    return Invalid(message % {"size": size}, code="context_too_small")


@cache
def definition_of(tool: Tool) -> ToolDefinition:
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=tool.schema, strict=False
    )


@cache
def _size_of(tool: Tool) -> int:
    return tokens.of_tools([definition_of(tool)])


def room_in(context_size: int) -> int:
    """The tokens that a request may take, leaving the rest for the answer."""
    return context_size - min(int(context_size * ANSWER_SHARE), ANSWER_MOST)


def trimmed(steps: Sequence[ModelMessage], free: int) -> list[ModelMessage]:
    """Drop the oldest tool outputs until the steps fit, if they can. The model's own replies go back unchanged."""
    steps = list(steps)
    for position, step in enumerate(steps[:-1]):
        if tokens.of_messages(steps) > free and isinstance(step, ModelRequest):
            outputs = [part for part in step.parts if isinstance(part, ToolReturnPart)]
            steps[position] = ModelRequest([ToolReturnPart(o.tool_name, DROPPED, o.tool_call_id) for o in outputs])
    return steps
