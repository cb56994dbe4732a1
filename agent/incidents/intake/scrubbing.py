"""Removes secrets and personal data from an error's text, in linear time."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby

from agent.incidents.code.syntax import code_test
from agent.incidents.code.traces import KEPT_FRAMES, MAX_LINE
from governance.pii.detector import PersonalKind, find, redact

HIDDEN = "[credential]"
_FRAME = re.compile(r"""[ \t|]*+(?:at \S.*[)\d]|File "[^"]*+", line \d)""")
_COLOUR = re.compile(r"\x1b\[[\d;]*+m")
# What the detector leaves to prose and SQL, and is a secret in a log. The first group of each stays.
_SECRETS = [
    re.compile(source, re.IGNORECASE)
    for source in (
        r"""(\b(?:authorization|cookie):[ \t]*+)(?!(?:str|bytes|string|Optional)\b)[^\s"'][^\r"']{7,}+""",
        r"""(\b(?:authorization|cookie)\\?["']?[ \t]*+[:=][ \t]*+\[?b?\\?["'])(?!\w++ ?["'{$%])[^\r"']++""",
        r"""([?&;][\w.-]{0,40}?(?:key|token|secret|sig|signature|credential|session|sessionid|auth)=)[^\s&#"'{$]++""",
        r"(https?://)[\w.~%+-]{16,256}+(?=@)",
        r"^([ \t]*+)(?=[^\d]*+\d)[a-z\d+/]{60,}+=*+(?=\r?$)",  # a line of a key whose first line is missing
    )
]
# Not for indented lines, which are source code: there, token=token gives nothing away.
_ASSIGNED = re.compile(r"""((?:secret|token|api[_-]?key|credentials?|session_?id)=)[^\s&;,"'(){}\[]++""", re.IGNORECASE)
_NAME = r"(?:pass(?:word|wd|phrase)|pwd|secret|token|(?:api|access|secret|private)[_.-]?key)"
_NAMES = re.compile("pass|pwd|secret|token|key")
# The ways in which code gives a secret its value, other than the detector's `password = "…"`.
_LITERAL = re.compile(
    rf"""((?:{_NAME}(?:: ?[\w.\[\]| ]{{1,40}}+)? ?= ?"""
    r"""(?:new )?(?:(?:Secret|Password)\w{0,20}+\(|\(\s{0,40}+)?[bru]{0,2}"""
    rf"""|(?:get|env|config|default|property)\(\s{{0,40}}+["'][\w.-]{{0,60}}?{_NAME}["'],\s{{0,40}}+(?:default ?= ?)?"""
    rf"""|{_NAME}["']?[\])]? ?(?:\|\||\?\?| or) ?|(?:set|with|\.){_NAME}\()(["']))"""
    r"""(?!\[[a-z_]++\]\2|\$\{)(?:\\.|(?!\2)[^\\\n]){4,256}+(?=\2)""",
    re.IGNORECASE,
)


def scrub(text: str) -> str:
    return _in_parts(text, _scrub_part, _scrub_part)


def scrub_log(text: str) -> str:
    """For what a service reports. It is stricter than source code could bear."""
    return _in_parts(_COLOUR.sub("", text.replace("\0", "")), _scrub_log_frame, _scrub_log_part)


def _in_parts(text: str, for_frame: Callable[[str], str], for_rest: Callable[[str], str]) -> str:
    """A frame is filtered by itself, so that `password:` or an unfinished key before it cannot swallow it."""
    lines = text.replace("\0", "").split("\n")
    parts: list[str] = []
    for are_frames, run in groupby(lines, lambda line: len(line) <= MAX_LINE and bool(_FRAME.match(line))):
        block = list(run)
        parts += map(for_frame, block) if are_frames else [for_rest("\n".join(block))]
    return "\n".join(parts)


def _scrub_part(text: str) -> str:
    return redact(_without_literals(text))


def _scrub_log_part(text: str) -> str:
    return "\n".join(map(_scrub_line, _scrub_part(text).split("\n")))


_scrub_log_frame = lru_cache(KEPT_FRAMES)(_scrub_log_part)


def scrub_source(path: str, text: str) -> str:
    """In a file that parses, what follows `password =` is a secret only if it is a literal or in a comment."""
    text = _without_literals(text)
    findings = find(text)
    if not findings:
        return text
    is_code, parts, position = code_test(path, text), [], 0
    for start, end, kind in findings:
        plain = kind == PersonalKind.CREDENTIAL and is_code(start)
        parts += [text[position:start], redact(text[start:end]) if plain else f"[{kind.value}]"]
        position = end
    return "".join(parts) + text[position:]


def _without_literals(text: str) -> str:
    text = text.replace("\0", "").encode(errors="replace").decode()
    return (
        _LITERAL.sub(rf"\g<1>{HIDDEN}", text) if ('"' in text or "'" in text) and _NAMES.search(text.lower()) else text
    )


def _scrub_line(line: str) -> str:
    if len(line) < 60 and "=" not in line and ":" not in line:  # no pattern can match
        return line
    for pattern in _SECRETS if line[:1].isspace() else (*_SECRETS, _ASSIGNED):
        line = pattern.sub(rf"\g<1>{HIDDEN}", line)
    return line
