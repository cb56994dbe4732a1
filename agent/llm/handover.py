"""Makes a conversation that one model began fit to be sent to another."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai import ModelMessage, ModelRequest, ModelResponse, TextPart, ToolCallPart, ToolReturnPart

from agent.models import ChatModel
from agent.prompts import tokens

CUT = "The rest of this output was cut to make room. The user sees all of it."


def signed(response: ModelResponse, model: ChatModel) -> ModelResponse:
    return replace(response, metadata=(response.metadata or {}) | {"author": _author(model)})


def readable_by(model: ChatModel, messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Another model's replies keep only their text and calls: a provider rejects another's signatures and ids."""
    author, ids = _author(model), dict[str, str]()
    readable: list[ModelMessage] = []
    for position, message in enumerate(messages):
        if isinstance(message, ModelRequest):
            readable.append(_answering(message, ids) if ids else message)
        elif (message.metadata or {}).get("author", author) == author:
            readable.append(message)
            ids = {}
        else:
            # Nine letters and digits is the one form that every provider takes.
            ids = {call.tool_call_id: f"c{position:04}{n:04}" for n, call in enumerate(message.tool_calls)}
            calls = [ToolCallPart(call.tool_name, call.args, ids[call.tool_call_id]) for call in message.tool_calls]
            readable.append(ModelResponse([TextPart(message.text), *calls] if message.text else calls))
    return readable


def shortened(steps: Sequence[ModelMessage], budget: int) -> list[ModelMessage]:
    """Cut the tool outputs that were written for a larger context."""

    def cut(part: ToolReturnPart) -> ToolReturnPart:
        lines = str(part.content).split("\n")
        kept = tokens.leading(lines, budget)
        return part if kept == lines else replace(part, content="\n".join([*kept, CUT]))

    return [
        ModelRequest([cut(part) for part in step.parts if isinstance(part, ToolReturnPart)])
        if isinstance(step, ModelRequest)
        else step
        for step in steps
    ]


def _author(model: ChatModel) -> str:
    return f"{model.pk} {model}"


def _answering(request: ModelRequest, ids: dict[str, str]) -> ModelRequest:
    return ModelRequest(
        [
            replace(part, tool_call_id=ids[part.tool_call_id]) if isinstance(part, ToolReturnPart) else part
            for part in request.parts
        ]
    )
