"""Which models this process has lately found down, so that not every call waits to find it out again."""

import threading
import time

from django.conf import settings

from agent.models import ChatModel

REST_SECONDS = 60

_down: dict[str, tuple[str, float]] = {}  # the error's code, and when the model may be tried again
_lock = threading.Lock()


def address(model: ChatModel) -> str:
    """Two hosts may serve a model of one name, and two keys have a limit each."""
    return f"{model.pk} {model} {model.base_url}"


def note_failure(model: ChatModel, code: str) -> None:
    with _lock:
        _down[address(model)] = code, time.monotonic() + REST_SECONDS


def note_answer(model: ChatModel) -> None:
    with _lock:
        _down.pop(address(model), None)


def fault_of(model: ChatModel) -> str:
    """The code of its last failure, if it has not answered since."""
    return _down.get(address(model), ("", 0))[0]


def take_try(model: ChatModel) -> bool:
    """Whether to ask it. Once a model has rested, one caller is told yes, and the others wait for that outcome."""
    with _lock:
        code, until = _down.get(address(model), ("", 0))
        if time.monotonic() < until:
            return False
        if code:
            _down[address(model)] = code, time.monotonic() + settings.STEWARD_MODEL_TIMEOUT
        return True
