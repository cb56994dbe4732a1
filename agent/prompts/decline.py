"""The call by which a model says that it gives no answer. Evaluation, the cache and the inbox go by it."""

from collections.abc import Mapping
from typing import Any

from django.utils.translation import gettext as _
from pydantic_ai import ToolDefinition

from agent.models import Turn

# It ends a turn and does nothing else, so it is not among the tools that people and MCP clients can run.
DECLINE = ToolDefinition(
    name="decline",
    description="End without an answer: the data cannot give one, or you must ask the user what they mean.",
    parameters_json_schema={
        "type": "object",
        "properties": {
            "reason": {"type": "string", "enum": Turn.Decline.values},
            "message": {"type": "string", "description": "Why not, or your question, for the user."},
        },
        "required": ["reason", "message"],
    },
    strict=False,
)


def read_decline(arguments: Mapping[str, Any]) -> tuple[Turn.Decline, str]:
    """The call itself is the signal, so wrong arguments are not worth another request."""
    message = arguments.get("message")
    ambiguous = arguments.get("reason") == Turn.Decline.AMBIGUOUS
    return (
        Turn.Decline.AMBIGUOUS if ambiguous else Turn.Decline.UNANSWERABLE,
        message.strip() if isinstance(message, str) else "",
    )


def stock_message(reason: Turn.Decline) -> str:
    if reason == Turn.Decline.AMBIGUOUS:
        return _("I am not sure what you mean. Please ask again with more detail.")
    return _("I can't answer that from the data that is available to you.")
