"""A model call on a user's behalf: within their budgets, and on their account."""

from collections.abc import Callable, Sequence

from pydantic_ai import ModelMessage, ModelResponse, ToolDefinition

from agent import budgets
from agent.llm import handover
from agent.llm.failover import Failover
from agent.llm.providers import context_size
from agent.llm.streaming import ask
from agent.models import ChatModel
from agent.prompts import tokens
from agent.prompts.builder import context_too_small, room_in
from catalog.cancellation import Cancellation
from catalog.errors import StewardError
from governance.actors import Actor

ANSWERED = {"model_empty", "model_refused", "model_cut_off"}  # failures that a provider charges for


def ask_as(
    actor: Actor,
    model: ChatModel,
    messages: Sequence[ModelMessage],
    tools: Sequence[ToolDefinition],
    *,
    spent: budgets.TurnTokens,
    cancellation: Cancellation,
) -> ModelResponse:
    """Ask `model`, or if it is down a standby whose context holds the request."""

    def attempt(asked: ChatModel) -> ModelResponse:
        if asked is not model and tokens.of_messages(messages) + tokens.of_tools(tools) > room_in(context_size(asked)):
            raise context_too_small(context_size(asked))
        return ask_one(actor, asked, messages, tools, spent=spent, cancellation=cancellation)

    return Failover(actor, model).run(attempt)


def ask_one(
    actor: Actor,
    model: ChatModel,
    messages: Sequence[ModelMessage],
    tools: Sequence[ToolDefinition],
    *,
    spent: budgets.TurnTokens,
    cancellation: Cancellation,
    on_text: Callable[[str, bool], None] = lambda text, last: None,
) -> ModelResponse:
    """As `streaming.ask`. Where the provider reports no usage, or the call ends early, an estimate counts."""
    sent, written, charged = tokens.of_messages(messages) + tokens.of_tools(tools), 0, False
    cancellation.check()
    budgets.require_budget(actor)
    spent.require(sent)

    def counting(text: str, last: bool) -> None:
        nonlocal written
        written += tokens.count(text) if text else 0
        on_text(text, last)
        if not last:
            spent.require(sent + written)

    try:
        response = ask(model, handover.readable_by(model, messages), tools, cancellation=cancellation, on_text=counting)
        sent = response.usage.input_tokens or sent
        written = response.usage.output_tokens or tokens.of_messages([response])
    except StewardError as error:
        charged = error.code in ANSWERED
        raise
    finally:
        if written or charged:
            budgets.record_use(actor, model, sent, written)
            spent.spend(sent + written)
    return handover.signed(response, model)
