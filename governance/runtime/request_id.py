"""The request that the running code works for. Actors and log lines take their request id from here."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_current: ContextVar[str] = ContextVar("request_id", default="")


def current_or_new() -> str:
    return _current.get() or uuid.uuid4().hex


def logged_with(error: BaseException | None) -> str:
    """Celery and uvicorn log an error after it has left its request, so the error carries the id."""
    return _current.get() or getattr(error, "steward_request_id", "")


@contextmanager
def serving(request_id: str) -> Iterator[None]:
    token = _current.set(request_id)
    try:
        yield
    except Exception as error:
        vars(error).setdefault("steward_request_id", request_id)
        raise
    finally:
        _current.reset(token)
