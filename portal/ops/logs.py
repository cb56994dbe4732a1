"""The log's formatters, which keep personal data and secrets out of it."""

import json
import logging
import re
import sys
import threading
from datetime import UTC, datetime
from types import TracebackType

from governance.pii.detector import redact
from governance.runtime.request_id import logged_with

# These links act for a user with no login. They are also found percent-encoded, in the `next` of another link.
_LINK = re.compile(r"((?:/|%2F)(?:setup|invitation|unsubscribe)(?:/|%2F))[\w:%/-]+", re.IGNORECASE)


class Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        request = f" [{request_id}]" if (request_id := _request_id(record)) else ""
        return f"{self.formatTime(record)} {record.levelname} {record.name}{request}: {_filtered(record)}"


class Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "request_id": _request_id(record) or None,
            "message": _filtered(record),  # before it is escaped, which would hide things from the filter
        }
        return json.dumps(line)


def _request_id(record: logging.LogRecord) -> str:
    error = record.exc_info[1] if record.exc_info else None
    return logged_with(getattr(error, "exc", error))  # Celery wraps it


def _filtered(record: logging.LogRecord) -> str:
    """Filters the finished text, so the message, its arguments and its traceback alike."""
    try:
        text = logging.Formatter().format(record)
    except Exception:  # left to itself, logging would print the message and its arguments unfiltered
        plain = {"msg": f"{record.msg} {record.args!r}", "args": None}
        text = logging.Formatter().format(logging.makeLogRecord(vars(record) | plain))
    return redact(_LINK.sub(r"\1[credential]", text))


def log_what_python_prints() -> None:
    """Warnings and uncaught exceptions would otherwise go around the formatter."""
    logging.captureWarnings(True)
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda failure: _log_uncaught(failure.exc_type, failure.exc_value, failure.exc_traceback)


def _log_uncaught(kind: type[BaseException], error: BaseException | None, traceback: TracebackType | None) -> None:
    if not issubclass(kind, SystemExit | KeyboardInterrupt):
        logging.getLogger("steward").critical("Uncaught exception", exc_info=error)
