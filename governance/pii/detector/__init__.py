"""Finds personal data and credentials in text.

Every pattern is bounded in length or can start only once in a run of characters, so time is linear in the text.
Boundaries are look-arounds on ASCII, because Hangul counts as a word character and often touches a number.
"""

from governance.pii.detector.findings import Finding, PersonalKind
from governance.pii.detector.scanning import find, open_tail, redact

__all__ = ["Finding", "PersonalKind", "find", "open_tail", "redact"]
