"""When two questions are the same question. Similar is not enough: "top 5" and "bottom 5" are similar."""

import re
import unicodedata

from catalog.folding import fold
from catalog.info import TermInfo
from catalog.search.terms import term_search

_QUOTED = re.compile(r"""(?<![A-Za-z])'[^']+'|"[^"]+"|‘[^’]+’|“[^”]+”|`[^`]+`""")
_CODE = re.compile(r"(?<![A-Za-z\d])(?:[A-Za-z]+\d|\d+[A-Za-z]|[A-Za-z]*[a-z][A-Z])[A-Za-z\d]*")
_VALUE = re.compile(f"{_QUOTED.pattern}|{_CODE.pattern}")
# A particle's form depends on the word before it, so a synonym can change it.
_PARTICLES = {"는": "은", "가": "이", "를": "을", "와": "과", "로": "으로"}
# Followed by anything else, a name is part of another word: 매출처 is not 판매처, though 매출 is 판매.
_WORD_ENDS = re.compile(r"[^가-힣]|$|[은는이가을를와과로의에도만별]|으로|부터|까지|보다")


def normalise(question: str, terms: tuple[TermInfo, ...] = ()) -> tuple[str, list[str]]:
    """Return its one spelling, with each of these terms under one name, and the names that were so replaced.

    Case, the spacing of Korean and the closing mark do not count. Quoted text, or a code such as aB1, stays as it is.
    """
    question = unicodedata.normalize("NFC", question).strip().rstrip("?.!？。 ")
    values = _VALUE.findall(question)
    text = fold(_VALUE.sub("\0", question))
    replaced = []
    for start, end, (term, *others) in reversed(term_search(terms).names.mentions(text)):
        if not others and _WORD_ENDS.match(text, end):
            replaced.append(text[start:end])
            rest = re.sub(rf"^[{''.join(_PARTICLES)}]", lambda found: _PARTICLES[found[0]], text[end:])
            text = f"{text[:start]}\1{term.id}\1{rest}"
    text = re.sub(r"(?<=[가-힣\x01]) | (?=[가-힣\x01])", "", text)
    return "\0".join([text, *values]), replaced
