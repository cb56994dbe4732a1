"""Says which reports are the same error.

It learns which word of a message is a value: "User ann not found" does not show it, but many such messages do.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from django.db.models import Q

from agent.incidents.code.traces import Frame, parse_trace
from agent.incidents.intake.scrubbing import scrub_log
from agent.incidents.models import Service

KEPT_CHARS = 64_000
TITLE_CHARS = 300
SHAPE_CHARS = 8  # a fingerprint starts alike for all messages with one first word and as many words
VARYING_WORDS = range(4, 41)
_LIBRARY = re.compile(
    r"(?:site|dist)-packages/|node_modules/|lib(?:64)?/python[\d.]+/|python\d+/lib/|^(?:node:|internal/|<frozen)"
    r"|^(?:javax?|jakarta|jdk|sun|com/sun|kotlinx?|scala|reactor|io/netty|io/micrometer|com/zaxxer|com/fasterxml"
    r"|org/(?:springframework|apache|hibernate|eclipse|postgresql))/",
    re.IGNORECASE,
)
# What changes with each release in a path: a commit or a bundle's hash, and the numbers in a folder's name.
_RELEASE = re.compile(r"(?<![a-z\d])(?=[a-f]{0,39}\d)[a-f\d]{7,}+(?![a-z])|(?<![v\d])\d++(?=[^/]{0,80}/)")
# Quoted text of more than two words is a sentence, and no value.
_VALUE = re.compile(
    r"""(?<!\w)(["'])[^\s"']*+(?: [^\s"']++)?\1|(?<==)[^\s,;]++|://\S++"""
    r"|(?<![\w.:+-])(?=[A-Za-z_.:+-]*+\d)[\w.:+-]++|\b[a-f]{6,}+\b"
    r"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|AM|PM)\b",
    re.ASCII,
)


class Group(NamedTuple):
    fingerprint: str
    title: str
    trace: str
    words: tuple[str, ...]  # of a message without frames, if one of them could be a value


def group_of(text: str) -> Group:
    text = _filtered(text)
    kind, message, frames = parse_trace(text)
    words: tuple[str, ...]
    if frames:
        own = [frame for frame in frames if not _LIBRARY.search(frame.path)] or frames
        # A set, because the depth of a recursion is no part of the error.
        words, fingerprint = (), _hash(kind, *sorted(set(map(_place, own))))
    else:
        words = words_of(text)
        fingerprint = _hash(words[:1], len(words))[:SHAPE_CHARS] + _hash(kind, *words)[SHAPE_CHARS:]
    title = " ".join(": ".join(filter(None, [kind, message])).split() or text[:TITLE_CHARS].split())
    return Group(fingerprint, title[:TITLE_CHARS], text, words if len(words) in VARYING_WORDS else ())


def words_of(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", _VALUE.sub(" ", text[:2000])))


def _hash(*identity: object) -> str:
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


def _filtered(text: str) -> str:
    """Of a long text, both ends. No word is cut in two, since half a secret would not be recognised."""
    if len(text) <= KEPT_CHARS:
        return scrub_log(text)
    head, tail = text[: KEPT_CHARS // 2], text[-KEPT_CHARS // 2 :]
    head = head[: max(head.rfind("\n"), head.rfind(" "), 0)]
    tail = tail.partition("\n" if "\n" in tail else " ")[2]
    return f"{scrub_log(head)}\n[…]\n{scrub_log(tail)}"


def _place(frame: Frame) -> str:
    return f"{_RELEASE.sub('', frame.path)} {frame.function}"


APART = 10  # so many variants stay incidents of their own, since "redis is down" is not "postgres is down"
RECENT = 100


def owners(service: Service, groups: Collection[Group]) -> dict[str, str]:
    """For each group that is just one more variant, give the fingerprint of the incident to count it in."""
    worded = {group.fingerprint: group.words for group in groups if group.words}
    if not worded:
        return {}
    known = set(service.incidents.filter(fingerprint__in=worded).values_list("fingerprint", flat=True))
    new = {fingerprint: words for fingerprint, words in worded.items() if fingerprint not in known}
    if not new:
        return {}
    shapes = Q(*{("fingerprint__startswith", each[:SHAPE_CHARS]) for each in new}, _connector=Q.OR)
    recent = service.incidents.filter(shapes).values_list("fingerprint", "trace")[:RECENT]
    variants: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for fingerprint, trace in dict(recent).items():
        for pattern in _patterns(words_of(trace)):
            variants[pattern].append(fingerprint)
    found = {}
    for fingerprint, words in new.items():
        patterns = list(_patterns(words))
        if alike := next((variants[each] for each in patterns if len(variants[each]) >= APART), None):
            found[fingerprint] = min(alike)  # any of them, if it is always the same
        else:
            for pattern in patterns:
                variants[pattern].append(fingerprint)
    return found


def _patterns(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The message with each word in turn left blank, but never the first, which may be the error's type."""
    return ((*words[:at], "", *words[at + 1 :]) for at in range(1, len(words)))
