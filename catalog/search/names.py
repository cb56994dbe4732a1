"""Finds curated names, such as synonyms and aliases, in a sentence."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from catalog.text.normalize import fold, squeeze

Item = TypeVar("Item")

_LATIN = re.compile(r"[^\W가-힣]")
_WORD_END = re.compile(r"(?:e?s)?(?![^\W가-힣])")


class Mention(NamedTuple, Generic[Item]):
    start: int  # in `fold(text)`
    end: int
    items: list[Item]  # several, if they share the name


class NameIndex(Generic[Item]):
    """Spacing within a name is free. A name begins a word, and ends one or meets a Korean particle or a plural's s."""

    def __init__(self, named: Iterable[tuple[str, Item]]) -> None:
        self._items: dict[str, list[Item]] = defaultdict(list)
        for name, item in named:
            if (key := squeeze(name)) and item not in self._items[key]:
                self._items[key].append(item)
        self._longest = max(map(len, self._items), default=0)

    def mentions(self, text: str) -> list[Mention[Item]]:
        """Return them in order. Of names that overlap, the first and longest counts."""
        text, start = fold(text), 0
        found: list[Mention[Item]] = []
        while self._items and start < len(text):
            follows_a_name = bool(found) and found[-1].end == start
            mention = self._at(text, start) if follows_a_name or _begins_word(text, start) else None
            found += [mention] if mention else []
            start = mention.end if mention else start + 1
        return found

    def _at(self, text: str, start: int) -> Mention[Item] | None:
        key, longest = "", None
        for end in range(start + 1, min(len(text), start + 2 * self._longest) + 1):
            if text[end - 1] != " ":
                key += text[end - 1]
                if key in self._items and _ends_word(text, end):
                    longest = Mention(start, end, self._items[key])
        return longest


def _begins_word(text: str, at: int) -> bool:
    if text[at] == " ":
        return False
    return at == 0 or not text[at - 1].isalnum() or bool(_LATIN.match(text, at - 1)) != bool(_LATIN.match(text, at))


def _ends_word(text: str, at: int) -> bool:
    return not _LATIN.match(text, at - 1) or bool(_WORD_END.match(text, at))
