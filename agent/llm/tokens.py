"""Fits text into a token budget without knowing the model's tokenizer."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

from django.utils.translation import gettext as _

from catalog.errors import Invalid

if TYPE_CHECKING:
    from pydantic_ai import ModelMessage, ToolDefinition

PART_OVERHEAD = 12  # tokens of framing around each part of a message
_DIGITS = b"0123456789"


def count(text: str) -> int:
    """Estimate on the high side: a token for each digit, and for every three other bytes (one Hangul syllable)."""
    data = text.encode(errors="replace")
    others = len(data.translate(None, _DIGITS))
    return len(data) - others + others // 3 + 1


def of_messages(messages: Iterable["ModelMessage"]) -> int:
    texts = (
        part.args_as_json_str() if part.part_kind == "tool-call" else str(getattr(part, "content", ""))
        for message in messages
        for part in message.parts
    )
    return sum(count(text) + PART_OVERHEAD for text in texts)


def of_tools(tools: Iterable["ToolDefinition"]) -> int:
    return count(compact([[tool.name, tool.description, tool.parameters_json_schema] for tool in tools]))


def leading(texts: Iterable[str], budget: int) -> list[str]:
    """Return as many of the first texts as fit."""
    kept = []
    for text in texts:
        budget -= count(text)
        if budget < 0:
            break
        kept.append(text)
    return kept


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


# Each part of a prompt gets a share of the room, up to a limit past which more only costs time and money.
ANSWER_SHARE, ANSWER_MOST = 0.2, 8000


def context_too_small(size: int) -> Invalid:
    message = _("This does not fit the model's context of %(size)d tokens. Ask for less, or use a larger model.")
    return Invalid(message % {"size": size}, code="context_too_small")


def room_in(context_size: int) -> int:
    """The tokens that a request may take, leaving the rest for the answer."""
    return context_size - min(int(context_size * ANSWER_SHARE), ANSWER_MOST)
