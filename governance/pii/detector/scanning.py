"""Runs every search over a text, whole or as it streams."""

import re
from collections.abc import Callable, Iterator

from governance.pii.detector.credentials import find_credentials, open_secret
from governance.pii.detector.emails import find_emails
from governance.pii.detector.findings import Finding, compiled
from governance.pii.detector.numbers import find_numbers, open_label

_SHORTEST = 5
# One character for one, so that positions hold: full-width forms, dashes, and unusual or invisible spaces.
_PLAIN = (
    {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
    | dict.fromkeys([*range(0x2010, 0x2016), 0x2212, 0xFE63, 0x3161], ord("-"))
    | dict.fromkeys([0xA0, *range(0x2000, 0x200E), 0x202F, 0x2060, 0x3000, 0xFEFF], ord(" "))
)
_UNUSUAL = re.compile(f"[{''.join(map(chr, _PLAIN))}]")
# Read from the end: the unfinished word, and the groups of digits before it that a number may go on from.
_OPEN_END_BACKWARDS = compiled(r"\S*(?:(?:\s{1,2}(?:- ?)?|\s?- )\)?-?\d\S*){0,8}")


def find(text: str) -> list[Finding]:
    """Return the findings in order. They do not overlap."""
    if len(text) < _SHORTEST:
        return []
    text = _plain(text)
    findings: list[Finding] = []
    for search in (find_credentials, find_emails, find_numbers):
        if found := _merged(search(text)):
            findings += found
            # Otherwise the end of a URL's password would also be the start of an e-mail address.
            text = _replace(text, found, lambda finding: "\0" * (finding.end - finding.start))
    return sorted(findings)


def redact(text: str) -> str:
    """Replace each finding by its kind, such as `[phone]`."""
    findings = find(text)
    return _replace(text, findings, lambda finding: f"[{finding.kind.value}]") if findings else text


def open_tail(text: str) -> int:
    """Return the index from which a stream must hold `text` back, because what comes next may complete a value."""
    plain = _plain(text)
    backwards = _OPEN_END_BACKWARDS.match(plain[::-1])
    index = len(text) - (backwards.end() if backwards else 0)
    for start, end, _kind in reversed(find(text)):
        if start < index and (index < end or end == len(text)):
            index = start
    return open_label(plain, open_secret(plain, index))


def _plain(text: str) -> str:
    return text.translate(_PLAIN) if not text.isascii() and _UNUSUAL.search(text) else text


def _merged(findings: Iterator[Finding]) -> list[Finding]:
    merged: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: (finding.start, -finding.end)):
        if merged and finding.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(finding.end, merged[-1].end))
        else:
            merged.append(finding)
    return merged


def _replace(text: str, findings: list[Finding], by: Callable[[Finding], str]) -> str:
    parts, position = [], 0
    for finding in findings:
        parts += [text[position : finding.start], by(finding)]
        position = finding.end
    return "".join(parts) + text[position:]
