"""Learns which word of a message is a value: "User ann not found" does not show it, and many such messages do."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from django.db.models import Q

from agent.incidents.intake.grouping import SHAPE_CHARS, Group, words_of
from agent.incidents.models.incidents import Service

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
