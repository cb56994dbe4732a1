"""The log's one formatter, which keeps personal data and secrets out of it."""

import logging
import re
import sys
import threading
from types import TracebackType

from governance.pii.detector import redact

# These links are as good as a password. They are also found percent-encoded, in the `next` of another link.
_LINK = re.compile(r"((?:/|%2F)(?:setup|invitation)(?:/|%2F))[\w:%/-]+", re.IGNORECASE)


class Formatter(logging.Formatter):
    """Filters the finished text, so the message, its arguments and its traceback alike."""

    def format(self, record: logging.LogRecord) -> str:
        try:
            text = super().format(record)
        except Exception:  # left to itself, logging would print the message and its arguments unfiltered
            plain = {"msg": f"{record.msg} {record.args!r}", "args": None}
            text = super().format(logging.makeLogRecord(vars(record) | plain))
        return redact(_LINK.sub(r"\1[credential]", text))


def log_what_python_prints() -> None:
    """Warnings and uncaught exceptions would otherwise go around the formatter."""
    logging.captureWarnings(True)
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda failure: _log_uncaught(failure.exc_type, failure.exc_value, failure.exc_traceback)


def _log_uncaught(kind: type[BaseException], error: BaseException | None, traceback: TracebackType | None) -> None:
    if not issubclass(kind, SystemExit | KeyboardInterrupt):
        logging.getLogger("steward").critical("Uncaught exception", exc_info=error)
