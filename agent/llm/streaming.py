"""One streamed request to a model, from a worker thread."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import wait

from django.conf import settings
from django.utils.translation import gettext as _
from pydantic_ai import (
    ModelMessage,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolDefinition,
    exceptions,
)
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters

from agent import event_loop
from agent.llm.providers import client_for
from agent.llm.structured import JsonFormat
from agent.models import ChatModel
from catalog.cancellation import Cancellation
from catalog.errors import StewardError, TimedOut, Unavailable
from governance.runtime.db import release_connection

logger = logging.getLogger(__name__)
BATCH_SECONDS = 0.05
QUIET_SECONDS = 0.25  # between looks until text comes; a hundred waiting turns would otherwise keep a core busy


def ask(
    model: ChatModel,
    messages: Sequence[ModelMessage],
    tools: Sequence[ToolDefinition],
    *,
    cancellation: Cancellation,
    on_text: Callable[[str, bool], None] = lambda text, last: None,
    output: JsonFormat | None = None,
) -> ModelResponse:
    """Return the whole reply, or raise an error that a user can act on.

    `on_text(text, last)` gets what has arrived, on this thread, every `BATCH_SECONDS`. It may raise to end the request.
    """
    client = client_for(model)
    pieces: deque[str] = deque()
    stirred = threading.Event()  # by the first text, or by the end
    heard_at = asked_at = time.monotonic()

    async def request() -> ModelResponse:
        nonlocal heard_at
        parameters = output.parameters(client) if output else ModelRequestParameters(function_tools=list(tools))
        options = output.settings(client) if output else None
        async with model_request_stream(
            client, messages, model_settings=options, model_request_parameters=parameters
        ) as stream:
            async for event in stream:
                heard_at = time.monotonic()
                if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
                    pieces.append(event.part.content)
                    stirred.set()
                elif isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
                    pieces.append(event.delta.content_delta)
            return stream.get()

    def arrived() -> str:
        return "".join(pieces.popleft() for _piece in range(len(pieces)))

    pending = event_loop.submit(request())
    pending.add_done_callback(lambda _done: stirred.set())
    try:
        release_connection()
        while not wait([pending], BATCH_SECONDS if stirred.wait(QUIET_SECONDS) else 0).done:
            cancellation.check()
            if time.monotonic() - heard_at > settings.STEWARD_MODEL_TIMEOUT:
                raise _timed_out()
            on_text(arrived(), False)
            release_connection()
    finally:
        pending.cancel()
    if error := pending.exception():
        logger.warning("Model %s failed: %r", model, error)
        raise _explain(error, began=heard_at > asked_at) from error
    _require_answer(pending.result())
    on_text(arrived(), True)
    return pending.result()


def _require_answer(response: ModelResponse) -> None:
    if response.finish_reason == "content_filter":
        raise Unavailable(_("The model refused to answer. Try putting the question another way."), code="model_refused")
    if response.finish_reason == "length":
        raise Unavailable(
            _("The model ran out of room before it finished. Ask for less at once."), code="model_cut_off"
        )
    if response.finish_reason == "error" or not (response.tool_calls or (response.text or "").strip()):
        raise _empty()


def _empty() -> StewardError:
    return Unavailable(_("The model returned nothing. Please ask again."), code="model_empty")


def _timed_out() -> StewardError:
    message = _("The model was silent for %(seconds)g seconds. Please ask again.")
    return TimedOut(message % {"seconds": settings.STEWARD_MODEL_TIMEOUT}, code="model_timeout")


def _explain(error: BaseException, *, began: bool) -> StewardError:
    """Say what went wrong in our own words; a provider's can hold keys and addresses, so they go to the log."""
    match error:
        case exceptions.ModelTimeoutError() | exceptions.ModelRequestTimeout():
            return _timed_out()
        case exceptions.ModelEmptyResponseError():
            return _empty()
        case exceptions.ModelRateLimitError() | exceptions.ModelQuotaExceededError():
            message = _("The model's provider is limiting requests (429). Wait a moment and ask again.")
            return Unavailable(message, code="model_rate_limited")
        case exceptions.ModelAuthenticationError():
            message = _("The model's provider rejected the API key. An admin needs to check it.")
        case exceptions.ModelNotFoundError() | exceptions.ModelHTTPError(status_code=404):
            message = _("The model was not found (404). An admin needs to check its name and base URL.")
        case exceptions.ModelContextWindowExceededError():
            message = _("The prompt was too long for the model. An admin needs to set its context size.")
        case exceptions.ModelHTTPError(body=body) if "does not support tools" in str(body):
            message = _("This model cannot use tools. An admin needs to choose one that can.")
        case exceptions.ModelHTTPError(status_code=status):
            message = _("The model's provider answered with an error (%(status)d). Please ask again.") % {
                "status": status
            }
        case exceptions.ModelConnectionError() if not began:
            message = _("The model could not be reached. An admin needs to check its address.")
        case _:
            message = _("The model's answer broke off or could not be read. Please ask again.")
    return Unavailable(message, code="model_unavailable")
