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
from agent.llm.providers import client_for, patience, settings_for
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
    writing, text, shown = False, "", ""

    async def request() -> ModelResponse:
        nonlocal heard_at, writing
        parameters = output.parameters(client) if output else ModelRequestParameters(function_tools=list(tools))
        options = settings_for(model) | (output.settings(client) if output else {})
        async with model_request_stream(
            client, messages, model_settings=options, model_request_parameters=parameters
        ) as stream:
            async for event in stream:
                heard_at = time.monotonic()
                if piece := _piece(event):
                    pieces.append(piece)
                    if writing := piece[1]:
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
            # Ollama sends nothing while its model writes a tool call, even after text.
            limit = settings.STEWARD_MODEL_TIMEOUT if writing and client.system != "ollama" else patience()
            if time.monotonic() - heard_at > limit:
                raise errors.timed_out(limit)
            collect()
            if output and output.overrun_by(text):
                raise errors.cut_off()
            show(text_calls.settled(text), False)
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
