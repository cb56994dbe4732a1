"""One spelling for questions and names alike, so that case, width and Korean spacing make no difference."""

import re
import unicodedata
from dataclasses import dataclass

# When two spellings are the same name.


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def squeeze(name: str) -> str:
    """What is left of a name when spacing does not count either."""
    return fold(name).replace(" ", "")


HANGUL = "가-힣"
_SPACED = rf"[^\W_{HANGUL}]"  # a letter or digit of a script that separates its words
_LETTER = rf"[^\W\d_{HANGUL}]"
_JOINER = re.compile(rf"(?<={_LETTER})-(?={_SPACED})|(?<=\w)_(?=\w)")
_NEEDS_SPACE = re.compile(f"{_SPACED}{{2}}")
_INSIDE_WORD = re.compile(rf"(?<={_LETTER})(?={_LETTER})|(?<=\d)(?=\d)")
_QUOTES = str.maketrans("‘’“”–", "''\"\"-")
FULL_STOPS = ".?!。 "


@dataclass(frozen=True)
class Spelled:
    text: str  # with a space only between two words of a spaced script
    gaps: frozenset[int]  # positions before which a space was dropped

    def cuts(self) -> set[int]:
        """Return the positions at which a word may end: anywhere in Hangul, never inside a Latin word or a number."""
        return set(range(len(self.text) + 1)) - {match.start() for match in _INSIDE_WORD.finditer(self.text)}


def spell(text: str) -> Spelled:
    folded = unicodedata.normalize("NFKC", text).casefold().translate(_QUOTES)
    joined, gaps = "", set()
    for word in _JOINER.sub(" ", folded).split():
        if _NEEDS_SPACE.match(joined[-1:] + word[0]):
            joined += " "
        elif joined:
            gaps.add(len(joined))
        joined += word
    return Spelled(joined, frozenset(gaps))


def plural(noun: str) -> str:
    """Return the regular English plural. Stewards list irregular ones as synonyms."""
    if not re.search("[A-Za-z]$", noun) or is_plural(noun):
        return noun
    if re.search("[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "z", "ch", "sh")) else "s")


def is_plural(noun: str) -> bool:
    return noun.endswith("s") and not noun.endswith(("ss", "us"))
