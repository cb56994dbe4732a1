"""Calls a model for a user, checking their token budgets and recording the usage.

It also adapts a conversation that one model began so that another can continue it, and asks for structured output.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import pydantic
from pydantic_ai import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolDefinition,
    ToolReturnPart,
    exceptions,
)

from agent.llm import budgets, errors, tokens
from agent.llm.failover import ABOUT_THE_REQUEST, Failover
from agent.llm.providers import context_size
from agent.llm.streaming import NOBODY, Listener, ask
from agent.llm.structured import JsonFormat, json_object
from agent.llm.text_calls import SqlBlocks
from agent.llm.tokens import context_too_small, room_in
from agent.models import ChatModel
from catalog.cancellation import Cancellation
from catalog.errors import StewardError
from governance.actors import Actor

CUT = "The rest of this output was cut to make room. The user sees all of it."
CALL_AGAIN = "Your tool call could not be read. Send it again, with valid JSON as its arguments."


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
    """Cut each tool output to `budget` tokens."""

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


def without_reasoning(message: ModelMessage) -> ModelMessage:
    """Reasoning that a provider signed stays, as it rejects a call that comes back without it."""
    if isinstance(message, ModelRequest):
        return message
    kept = (p for p in message.parts if not isinstance(p, ThinkingPart) or p.signature or p.provider_details)
    return replace(message, parts=list(kept))


def _author(model: ChatModel) -> str:
    return f"{model.pk} {model}"


def _answering(request: ModelRequest, ids: dict[str, str]) -> ModelRequest:
    return ModelRequest(
        [
            replace(part, tool_call_id=ids[part.tool_call_id]) if isinstance(part, ToolReturnPart) else part
            for part in request.parts
        ]
    )


ANSWERED = {"model_empty", "model_refused", "model_cut_off", "model_malformed"}  # the model is up, but of no use


def ask_as(
    actor: Actor,
    model: ChatModel,
    messages: Sequence[ModelMessage],
    tools: Sequence[ToolDefinition],
    *,
    spent: budgets.TurnTokens,
    cancellation: Cancellation,
    output: JsonFormat | None = None,
    sql: SqlBlocks | None = None,
) -> ModelResponse:
    """Ask `model`, or if it is down a standby whose context holds the request."""

    def attempt(asked: ChatModel) -> ModelResponse:
        if asked is not model and tokens.of_messages(messages) + tokens.of_tools(tools) > room_in(context_size(asked)):
            raise context_too_small(context_size(asked))
        return ask_one(actor, asked, messages, tools, spent=spent, cancellation=cancellation, output=output, sql=sql)

    return Failover(actor, model).run(attempt)


def ask_one(
    actor: Actor,
    model: ChatModel,
    messages: Sequence[ModelMessage],
    tools: Sequence[ToolDefinition],
    *,
    spent: budgets.TurnTokens,
    cancellation: Cancellation,
    listener: Listener = NOBODY,
    output: JsonFormat | None = None,
    sql: SqlBlocks | None = None,
) -> ModelResponse:
    """As `streaming.ask`, with one more try after a malformed call or an overload in the middle of a reply."""

    def attempt(sent: Sequence[ModelMessage]) -> ModelResponse:
        usage = budgets.Usage(sent=tokens.of_messages(sent) + tokens.of_tools(tools))
        cancellation.check()
        budgets.require_budget(actor)
        spent.require(usage.sent)

        def within_budget(text: str, last: bool) -> None:
            listener.text(text, last)
            if not last:
                spent.require(usage.sent + usage.written)

        try:
            watched = replace(listener, text=within_budget)
            response = ask(
                model, sent, tools, cancellation=cancellation, listener=watched, usage=usage, output=output, sql=sql
            )
        finally:
            if usage.charged:
                budgets.record_use(actor, model, usage)
                spent.spend(usage.sent + usage.written)
        return signed(response, model)

    messages = readable_by(model, messages)
    try:
        return attempt(messages)
    except StewardError as error:
        if error.code == "model_malformed":
            # At temperature 0 the same request would get the same reply. Some servers take no user's message
            # straight after a tool's.
            messages += [ModelResponse([TextPart("(unreadable)")]), ModelRequest.user_text_prompt(CALL_AGAIN)]
        elif not errors.overloaded_midway(error.__cause__):
            raise
    listener.reset()
    return attempt(messages)


def ask_json(
    actor: Actor,
    model: ChatModel,
    messages: Sequence[ModelMessage],
    schema: dict[str, Any],
    *,
    name: str,
    spent: budgets.TurnTokens,
    cancellation: Cancellation,
    max_tokens: int,
) -> dict[str, Any] | None:
    """Return the reply, or None if it is no JSON object. Not every server enforces `schema`, so check the values."""

    def attempt(output: JsonFormat) -> dict[str, Any] | None:
        try:
            return json_object(
                ask_as(actor, model, messages, [], spent=spent, cancellation=cancellation, output=output)
            )
        except StewardError as error:
            if error.code in ANSWERED:
                return None
            cause = error.__cause__
            if output.plain or not (
                isinstance(cause, exceptions.ModelHTTPError) and cause.status_code in ABOUT_THE_REQUEST
            ):
                raise
        # A model's name does not tell whether the server behind a base URL takes a schema or a temperature.
        return attempt(replace(output, plain=True))

    return attempt(JsonFormat(name, schema, max_tokens))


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
