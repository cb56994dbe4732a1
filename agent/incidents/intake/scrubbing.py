"""Takes secrets and personal data out of an error's text, in time that grows with the text and no faster."""

import re
from itertools import groupby

from governance.pii.detector import redact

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


def scrub(text: str) -> str:
    """A frame is filtered by itself, so that `password:` or an unfinished key before it cannot swallow it."""
    lines = text.replace("\0", "").encode(errors="replace").decode().split("\n")
    parts: list[str] = []
    for are_frames, run in groupby(lines, lambda line: bool(_FRAME.match(line))):
        block = list(run)
        parts += block if are_frames else ["\n".join(block)]
    return "\n".join(map(redact, parts))


def scrub_log(text: str) -> str:
    """For what a service reports. It is stricter than source code could bear."""
    return "\n".join(map(_scrub_line, scrub(_COLOUR.sub("", text.replace("\0", ""))).split("\n")))


def _scrub_line(line: str) -> str:
    if len(line) < 60 and "=" not in line and ":" not in line:  # no pattern can match
        return line
    for pattern in _SECRETS if line[:1].isspace() else (*_SECRETS, _ASSIGNED):
        line = pattern.sub(rf"\g<1>{HIDDEN}", line)
    return line
