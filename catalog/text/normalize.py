"""When two spellings are the same text, and the word forms that matching allows for: plurals, months and particles."""

import re
import unicodedata
from dataclasses import dataclass


def compose(text: str) -> str:
    """Join Hangul and accents that were typed in pieces, as macOS does. It looks the same, so it is fit to store."""
    return unicodedata.normalize("NFC", text)


def decompose(text: str) -> str:
    """Split Hangul syllables into letters, so that a typo is one letter off."""
    return unicodedata.normalize("NFD", text)


def plain_forms(text: str) -> str:
    """Also replace full-width letters, ligatures and the like. It is for comparing only: 10² becomes 102."""
    return unicodedata.normalize("NFKC", text)


def tidy(name: str) -> str:
    """Return the spelling to store for names that look the same."""
    return " ".join(compose(name).split())


def fold(text: str) -> str:
    """Return the spelling to compare, in which case and width make no difference."""
    return " ".join(plain_forms(text).casefold().split())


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
    folded = plain_forms(text).casefold().translate(_QUOTES)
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


MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
SHORT_MONTHS = [name[:3] for name in MONTHS]
MONTH_NAME = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)  # a pattern: in full, or three letters

# Korean particles, which are written directly after a word. The patterns go from the fewest to the most.
SUBJECT_PARTICLE = "[은는이가]"
CASE_PARTICLE = f"(?:{SUBJECT_PARTICLE}|[을를의]|에서?)"
COMMON_PARTICLE = f"(?:{CASE_PARTICLE}|[와과도만]|으?로|보다)"
PARTICLES = {  # each with the kind of English word that does its job
    particle: kind
    for kind, particles in {
        "and": "와 과 랑 이랑 하고 이나",
        "possessive": "의 에서의",
        "per": "별 별로 마다",
        "article": """
            은 는 이 가 을 를 에 에서 에는 에서는 에도 에서도 에서만 도 만 로 으로 들
            은요 는요 요 보다 처럼 만큼 부터 까지 와의 과의 와는 과는 만의 이야 야 인가요
        """,
    }.items()
    for particle in particles.split()
}
ANY_PARTICLE = f"(?:{'|'.join(sorted(PARTICLES, key=len, reverse=True))})"
_OTHER_FORM = {"는": "은", "가": "이", "를": "을", "와": "과", "로": "으로"}


def unify_particle(text: str) -> str:
    """Give a particle that starts the text the form that it has after a consonant, whatever word it followed."""
    return _OTHER_FORM.get(text[:1], text[:1]) + text[1:]
