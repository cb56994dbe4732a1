"""Tells a question about a meaning, or about how to do something, by its form."""

import re
from typing import NamedTuple

from catalog.folding import fold

LONGEST = 200  # characters; more is no simple look-up

_MEANING = [
    r"what(?:'s| is) the (?:meaning|definition) of (.+)",
    r"what (?:does|do) (.+) (?:mean|stand for)",
    r"(?:what(?:'s| is| are)|define|explain|(?:meaning|definition) of) (.+)",
    r"(.+?)(?:의|이|가|은|는)? ?(?:(?:무슨|어떤) )?(?:뜻|의미|정의)(?:[이가은는을를]\w*)?"
    r"(?: ?(?:뭐|무엇|알려)[\w ]*|\w{0,3})",
    r"(.+?) ?(?:뭐(?:야|예요|에요|지|니|냐|죠|임|라고요?)?|뭔(?:가요|데|지[\w ]*)|뭡니까|무엇[\w ]*)",
    r"(.+?이?란)",
]
_HOW_TO = [
    r"(?:how|where) (?:do|can|should|would) (?:i|we|you|one) (.+)",
    r"how to (.+)",
    r"how (?:does|do) (.+) work",
    r"(.+) ?어떻게 ?(?!\s|돼|되|됐|됩)(.*)",  # 어떻게 돼 asks for a figure
    r"(.+?) ?(?:방법|하는 ?법|하려면|는 법)[\w ]*",
    r"(.+) 어디서 (.+)",
]


class Asked(NamedTuple):
    how_to: bool
    subject: str


def asked(message: str) -> Asked | None:
    text = fold(message).replace("’", "'").rstrip("?!.~ ")
    for pattern in [*_HOW_TO, *_MEANING] if len(text) <= LONGEST else ():
        if found := re.fullmatch(pattern, text):
            return Asked(pattern in _HOW_TO, " ".join(found.groups()).strip())
    return None
