"""Model text reaches the user only through here, a whole sentence at a time."""

import re

from agent.markdown import as_text
from governance.pii.detector import open_tail, redact
from governance.placeholders import Placeholders

_SENTENCE_END = re.compile(r"[.!?。](?=\s)|\n")


class Screen:
    def __init__(self, placeholders: Placeholders, *, after_text: bool) -> None:
        self._placeholders = placeholders
        self._held = ""
        self._opening = "\n\n" if after_text else ""
        self._started = False

    def feed(self, text: str, *, last: bool) -> str:
        """Return what may be shown now. The rest waits for its sentence to end."""
        if not text and not last:
            return ""
        self._held += storable(text)
        if not self._started:
            self._held = self._held.lstrip()
        end = len(self._held) if last else _safe_end(self._held)
        ready, self._held = self._held[:end], self._held[end:]
        if not ready:
            return ""
        opening, self._started = "" if self._started else self._opening, True
        # A placeholder becomes its value, which the user may see, unless the detector would filter that too.
        return opening + redact(self._placeholders.restore(ready, _spell))


def _spell(value: str) -> str:
    return as_text(value) if redact(value) == value else redact(value)


def _safe_end(text: str) -> int:
    """Return the last end of a sentence that splits no personal value, nor one that is still arriving."""
    ends = [found.end() for found in _SENTENCE_END.finditer(text, 0, open_tail(text))]
    return next((end for end in reversed(ends) if redact(text[:end]) + redact(text[end:]) == redact(text)), 0)


def storable(text: str) -> str:
    """Drop what a database cannot hold: NUL, and half of a surrogate pair."""
    return text.replace("\0", "").encode(errors="replace").decode()
