"""One streamed request to a model, from a worker thread."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, replace

from django.conf import settings
from django.utils.translation import gettext as _
from pydantic_ai import (
    ModelMessage,
    ModelResponse,
    ModelResponseStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    ToolCallPart,
    ToolCallPartDelta,
    ToolDefinition,
)
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters

from agent import event_loop
from agent.llm import errors, text_calls, tokens
from agent.llm.budgets import Usage
from agent.llm.endpoints import address
from agent.llm.providers import acknowledges_at_once, client_for, patience, settings_for
from agent.llm.structured import JsonFormat
from agent.llm.text_calls import SqlBlocks
from agent.models import ChatModel
from catalog.cancellation import Cancellation
from catalog.errors import Unavailable
from governance.runtime.db import release_connection

logger = logging.getLogger(__name__)
BATCH_SECONDS = 0.05
QUIET_SECONDS = 0.25  # between looks until text comes; a hundred waiting turns would otherwise keep a core busy


@dataclass(frozen=True)
class Listener:
    """Both are called on the asking thread, and may raise to end the request.

    `text(text, last)` gets what may be shown, every `BATCH_SECONDS`. `reset()` takes back all that it was given.
    """

    text: Callable[[str, bool], None] = lambda text, last: None
    reset: Callable[[], None] = lambda: None


NOBODY = Listener()
_reason_in_text: set[str] = set()  # the addresses of models whose last reply began with untagged reasoning


def ask(
    model: ChatModel,
    messages: Sequence[ModelMessage],
    tools: Sequence[ToolDefinition],
    *,
    cancellation: Cancellation,
    listener: Listener = NOBODY,
    usage: Usage | None = None,
    output: JsonFormat | None = None,
    sql: SqlBlocks | None = None,
) -> ModelResponse:
    """Return the whole reply, or raise an error that a user can act on. `usage` is kept up to date either way."""
    client, usage = client_for(model), usage or Usage()
    pieces: deque[tuple[str, bool]] = deque()  # and whether each is text
    stirred = threading.Event()  # by the first text, or by the end
    heard_at = asked_at = time.monotonic()
    text, shown = "", ""
    expected = acknowledges_at_once(client)  # whether the server has no reason to be silent now

    async def request() -> ModelResponse:
        nonlocal heard_at, expected
        parameters = output.parameters(client) if output else ModelRequestParameters(function_tools=list(tools))
        options = settings_for(model) | (output.settings(client) if output else {})
        async with model_request_stream(
            client, messages, model_settings=options, model_request_parameters=parameters
        ) as stream:
            expected = False
            async for event in stream:
                heard_at = time.monotonic()
                if piece := _piece(event):
                    pieces.append(piece)
                    # Ollama sends nothing while its model writes a tool call, even after text.
                    expected = piece[1] and client.system != "ollama"
                    if piece[1]:
                        stirred.set()
            return stream.get()

    def collect() -> None:
        nonlocal text
        if arrived := [pieces.popleft() for _piece in range(len(pieces))]:
            usage.written += tokens.count("".join(piece for piece, _is_text in arrived))
            text += "".join(piece for piece, is_text in arrived if is_text)

    def show(visible: str, last: bool) -> None:
        nonlocal shown
        if not visible.startswith(shown):
            listener.reset()
            shown = ""
        new, shown = visible[len(shown) :], visible
        listener.text(new, last)

    pending = event_loop.submit(request())
    pending.add_done_callback(lambda _done: stirred.set())
    usage.charged = True
    try:
        release_connection()
        while not wait([pending], BATCH_SECONDS if stirred.wait(QUIET_SECONDS) else 0).done:
            cancellation.check()
            limit = settings.STEWARD_MODEL_TIMEOUT if expected else patience()
            if time.monotonic() - heard_at > limit:
                raise errors.timed_out(limit)
            collect()
            if output and output.overrun_by(text):
                raise errors.cut_off()
            reasoning = address(model) in _reason_in_text and text_calls.END_OF_REASONING not in text
            show("" if reasoning else text_calls.settled(text), False)
            release_connection()
    finally:
        pending.cancel()
        collect()
    if error := pending.exception():
        logger.warning("Model %s failed: %r", model, error)
        failure = errors.explain(error, began=heard_at > asked_at, waited=time.monotonic() - heard_at)
        usage.charged = bool(usage.written) or failure.code in {"model_timeout", "model_empty", "model_malformed"}
        raise failure from error
    usage.report(pending.result())
    if text_calls.END_OF_REASONING in text:
        _reason_in_text.add(address(model))
    elif text and not output:  # a schema leaves no room for reasoning
        _reason_in_text.discard(address(model))
    try:
        response = _answer(pending.result(), text, tools, sql)
    except Unavailable as error:
        if error.code == "model_empty":  # what was shown, if anything, was reasoning
            show("", False)
        raise
    show(_text_of(response), True)
    return response


def _piece(event: ModelResponseStreamEvent) -> tuple[str, bool] | None:
    """What the model wrote in this event, be it text, reasoning or a call's arguments."""
    match event:
        case (
            PartStartEvent(part=ToolCallPart(args=written))
            | PartDeltaEvent(delta=ToolCallPartDelta(args_delta=written))
        ):
            return str(written or ""), False
        case PartStartEvent(part=part):
            return str(getattr(part, "content", "")), part.part_kind == "text"
        case PartDeltaEvent(delta=delta):
            return getattr(delta, "content_delta", None) or "", delta.part_delta_kind == "text"
    return None


def _text_of(response: ModelResponse) -> str:
    return "".join(part.content for part in response.parts if isinstance(part, TextPart))


def _answer(
    response: ModelResponse, text: str, tools: Sequence[ToolDefinition], sql: SqlBlocks | None
) -> ModelResponse:
    """Return the reply as a well-behaved model would have sent it."""
    if response.finish_reason == "content_filter":
        raise Unavailable(_("The model refused to answer. Try putting the question another way."), code="model_refused")
    if response.finish_reason == "length":
        raise errors.cut_off()
    if "malformed" in str((response.provider_details or {}).get("finish_reason")).lower():  # Gemini and Bedrock
        raise errors.malformed()
    try:
        parsed = text_calls.parse(text, [tool.name for tool in tools], sql)
    except text_calls.MalformedCall:
        if not response.tool_calls:
            raise errors.malformed() from None
        parsed = text_calls.Parsed("")
    if parsed.text != text:
        others = [part for part in response.parts if not isinstance(part, TextPart | ToolCallPart)]
        said = [TextPart(parsed.text)] if parsed.text.strip() else []
        response = replace(response, parts=[*others, *said, *(response.tool_calls or parsed.calls)])
    if response.finish_reason == "error" or not (response.tool_calls or parsed.text.strip()):
        raise errors.empty()
    return response
