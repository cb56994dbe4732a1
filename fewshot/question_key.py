"""When two questions are the same question. Similar is not enough: "top 5" and "bottom 5" are similar."""

import re
import unicodedata
from collections.abc import Iterable
from string import ascii_lowercase

from catalog.info import TermInfo
from catalog.search.terms import term_search
from catalog.text.normalize import COMMON_PARTICLE, compose, fold, squeeze, unify_particle

_QUOTED = re.compile(r"""(?<![A-Za-z])'[^']+'|"[^"]+"|‘[^’]+’|“[^”]+”|`[^`]+`""")
_CODE = re.compile(r"(?<![A-Za-z\d])(?:[A-Za-z]+\d|\d+[A-Za-z]|[A-Za-z]*[a-z][A-Z])[A-Za-z\d]*")
_VALUE = re.compile(f"{_QUOTED.pattern}|{_CODE.pattern}")
# Case tells grade A from grade a, US from us and 5 m from 5 M, even where the SQL has an id in their place.
_SHORT = re.compile(r"(?<![A-Za-z])(?:[A-Z]{1,3}|[a-z])(?![A-Za-z])")
# Followed by anything else, a name is part of another word: 매출처 is not 판매처, though 매출 is 판매.
_WORD_ENDS = re.compile(rf"[^가-힣]|$|{COMMON_PARTICLE}|별|부터|까지")


def normalise(question: str, terms: tuple[TermInfo, ...] = ()) -> str:
    """Return its one spelling, with each of these terms under one name.

    Case, the spacing of Korean and the closing mark do not count. Quoted text, or a code such as aB1, stays as it is.
    """
    question = compose(question).strip().rstrip("?.!？。 ")
    values = _VALUE.findall(question)
    text = fold(_VALUE.sub("\0", question))
    for start, end, (term, *others) in reversed(term_search(terms).names.mentions(text)):
        if not others and _WORD_ENDS.match(text, end):
            rest = unify_particle(text[end:])  # a synonym can change its form
            text = f"{text[:start]}\1{term.id}\1{rest}"
    text = re.sub(r"(?<=[가-힣\x01]) | (?=[가-힣\x01])", "", text)
    return "\0".join([text, *values])


def exact_words(question: str, constants: Iterable[str]) -> list[str]:
    """Return, as they were typed, the words that `normalise` must not blur: a query's constants may come from them."""
    question = question.strip().rstrip("?？ ")
    # NFKC makes 10² into 102.
    exact = _SHORT.findall(question) + [c for c in question if unicodedata.decomposition(c)[:1] == "<" and c.isalnum()]
    words = list(re.finditer(r"\S+", question))
    squeezed = [squeeze(word[0]) for word in words]
    text, word_at = "".join(squeezed), [word for word, letters in zip(words, squeezed, strict=True) for _ in letters]
    # A constant may join or split the question's words, or wrap them in a pattern.
    parts = {squeeze(part) for constant in constants for part in (constant, *re.findall(r"[^\W_]+", constant))}
    for part in sorted(parts - {"", *ascii_lowercase}):  # a letter by itself is listed already
        starts = (found.start() for found in re.finditer(f"(?={re.escape(part)})", text))
        exact += [question[word_at[start].start() : word_at[start + len(part) - 1].end()] for start in starts]
    return exact
