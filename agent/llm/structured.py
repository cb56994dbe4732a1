"""One model call whose answer is data."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import pydantic
from pydantic_ai import ModelMessage, ToolDefinition

from agent import budgets
from agent.llm.metering import ask_as
from agent.models import ChatModel
from catalog.cancellation import Cancellation
from governance.actors import Actor

Shape = TypeVar("Shape", bound=pydantic.BaseModel)


def ask_for(
    actor: Actor,
    model: ChatModel,
    messages: Sequence[ModelMessage],
    shape: type[Shape],
    *,
    tool: str,
    cancellation: Cancellation,
) -> Shape | None:
    """Offer one tool that takes `shape`, which every provider supports. Return None if the answer does not fit it."""
    offered = ToolDefinition(name=tool, parameters_json_schema=shape.model_json_schema(), strict=False)
    response = ask_as(actor, model, messages, [offered], spent=budgets.TurnTokens(), cancellation=cancellation)
    for given in [*(call.args_as_json_str() for call in response.tool_calls), response.text or ""]:
        with suppress(pydantic.ValidationError):
            return shape.model_validate_json(given)
    return None
