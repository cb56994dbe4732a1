"""Puts a request together and trims it to the model's context, because a server that trims may drop the question."""

from collections.abc import Sequence

from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic_ai import (
    ModelMessage,
    ModelRequest,
    SystemPromptPart,
    ToolCallPart,
    ToolDefinition,
    ToolReturnPart,
    UserPromptPart,
)

from agent.models import Result, Turn
from agent.prompts import tokens
from agent.prompts.disclosure import Disclosure
from agent.prompts.evidence import Inquiry
from agent.prompts.grounding import DATA_MOST, DATA_SHARE, ground
from agent.prompts.history import recall
from agent.prompts.instructions import instructions
from agent.tools.registry import Tool
from catalog.errors import Invalid
from governance.access import Access, Fingerprint

# Each part of a prompt gets a share of the room, up to a limit past which more only costs time and money.
ANSWER_SHARE, ANSWER_MOST = 0.2, 8000
TOOLS_SHARE = 0.25
OUTPUT_SHARE, OUTPUT_MOST = 0.2, 4000
RECALLED_OUTPUT_MOST = 600
PART_OVERHEAD = 12  # tokens of framing around each part of a message
DROPPED = "This output was dropped to make room. Call the tool again if you need it."


class Prompt:
    def __init__(
        self, turn: Turn, access: Access, tools: Sequence[Tool], context_size: int, disclosure: Disclosure
    ) -> None:
        self._context_size = context_size
        room = context_size - min(int(context_size * ANSWER_SHARE), ANSWER_MOST)
        schemas = [tokens.compact([tool.name, tool.description, tool.schema]) for tool in tools]
        offered = tokens.leading(schemas, int(room * TOOLS_SHARE)) or schemas[:1]
        self.tools = [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.schema, strict=False
            )
            for tool in tools[: len(offered)]
        ]
        self._tools_size = sum(map(tokens.count, offered))
        self._room = room - self._tools_size
        self.output_budget = min(int(room * OUTPUT_SHARE), OUTPUT_MOST)

        self._question = ModelRequest([UserPromptPart(disclosure.placeholders.hide(_question(turn)))])
        self._history = recall(turn, access, disclosure, min(self.output_budget, RECALLED_OUTPUT_MOST))
        rules = instructions(turn)
        free = self._room - tokens.count(rules) - size([self._question])
        inquiry = Inquiry(
            access,
            disclosure.placeholders.hide(turn.message),
            timezone.localdate(turn.created_at),
            disclosure.ceiling,
            turn.source,
            recent=[int(key) for recalled in self._history[:1] for key in recalled.fingerprint if key.isdigit()],
        )
        self.evidence = ground(inquiry, min(int(free * DATA_SHARE), DATA_MOST))
        self._system = ModelRequest([SystemPromptPart(f"{rules}\n\n{self.evidence.text}")])

    @property
    def fingerprint(self) -> Fingerprint:
        """Of the curated text and the earlier results that the model sees, and so may quote."""
        earlier = {key: value for recalled in self._history for key, value in recalled.fingerprint.items()}
        return self.evidence.fingerprint | earlier

    @property
    def level(self) -> int:
        return max([self.evidence.level, *(recalled.level for recalled in self._history)])

    @property
    def facts(self) -> list[Result | str]:
        return [self.evidence.quotable, *(fact for recalled in self._history for fact in recalled.facts)]

    def messages(self, steps: Sequence[ModelMessage]) -> list[ModelMessage]:
        """Return the request that follows `steps`. Old turns go first, then old tool outputs; never the question."""
        steps = list(steps)
        free = self._room - size([self._system, self._question])
        for position, step in enumerate(steps[:-1]):
            if size(steps) > free and isinstance(step, ModelRequest):
                outputs = [part for part in step.parts if isinstance(part, ToolReturnPart)]
                steps[position] = ModelRequest([ToolReturnPart(o.tool_name, DROPPED, o.tool_call_id) for o in outputs])
        free -= size(steps)
        if free < 0:
            message = _(
                "This does not fit the model's context of %(size)d tokens. Ask for less, or use a larger model."
            )
            raise Invalid(message % {"size": self._context_size}, code="context_too_small")
        history: list[ModelMessage] = []
        for recalled in self._history:
            free -= size(recalled.messages)
            if free < 0:
                break
            history[:0] = recalled.messages
        return [self._system, *history, self._question, *steps]

    def tokens_of(self, messages: Sequence[ModelMessage]) -> int:
        return self._tools_size + size(messages)


def size(messages: Sequence[ModelMessage]) -> int:
    texts = (
        part.args_as_json_str() if isinstance(part, ToolCallPart) else str(getattr(part, "content", ""))
        for message in messages
        for part in message.parts
    )
    return sum(tokens.count(text) + PART_OVERHEAD for text in texts)


def _question(turn: Turn) -> str:
    return f"{turn.message}\n\nPage context: {tokens.compact(turn.context)}" if turn.context else turn.message
