"""Model text reaches the user only through here, a whole sentence at a time."""

import re
from itertools import pairwise

from django.utils.translation import gettext as _

from agent.markdown import as_text
from agent.verification import Facts
from governance.gateway.placeholders import Placeholders
from governance.pii.detector import open_tail, redact

_SENTENCE_END = re.compile(r"(?<!\bvs)(?<!\bNo)(?<!\.[A-Za-z])(?<!approx)[.!?。](?=\s)|\n")


class Screen:
    """Screens one reply: personal data is filtered, and a sentence with an unsupported figure is withheld."""

    def __init__(self, placeholders: Placeholders, facts: Facts, *, after_text: bool) -> None:
        self.passed = ""  # with its placeholders, as a model may read it again
        self.withheld = 0
        self._placeholders, self._facts = placeholders, facts
        self._held = ""
        self._opening = "\n\n" if after_text else ""
        self._started = self._just_withheld = False

    def feed(self, text: str, *, last: bool) -> str:
        """Return what may be shown now. The rest waits for its sentence to end."""
        if not text and not last:
            return ""
        self._held += storable(text)
        if not self._started:
            self._held = self._held.lstrip()
        end = len(self._held) if last else _safe_end(self._held)
        ready, self._held = redact(self._held[:end]), self._held[end:]
        if not ready:
            return ""
        opening, self._started = "" if self._started else self._opening, True
        cuts = [0, *(found.end() for found in _SENTENCE_END.finditer(ready)), len(ready)]
        return opening + "".join(self._release(ready[start:end]) for start, end in pairwise(cuts))

    def _release(self, sentence: str) -> str:
        # A placeholder becomes its value, which the user may see, unless the detector would filter that too.
        shown = redact(self._placeholders.restore(sentence, _spell))
        if self._facts.support(shown):
            self.passed += sentence
            self._just_withheld &= not sentence.strip()
            return shown
        self.withheld += 1
        notice = "" if self._just_withheld else f"*{_('(Withheld: a figure here could not be traced to the data.)')}*"
        self._just_withheld = True
        return sentence[: len(sentence) - len(sentence.lstrip())] + notice + sentence[len(sentence.rstrip()) :]


def _spell(value: str) -> str:
    return as_text(value) if redact(value) == value else redact(value)


def _safe_end(text: str) -> int:
    """Return the last end of a sentence that splits no personal value, nor one that is still arriving."""
    ends = [found.end() for found in _SENTENCE_END.finditer(text, 0, open_tail(text))]
    return next((end for end in reversed(ends) if redact(text[:end]) + redact(text[end:]) == redact(text)), 0)


def storable(text: str) -> str:
    """Drop what a database cannot hold: NUL, and half of a surrogate pair."""
    return text.replace("\0", "").encode(errors="replace").decode()
