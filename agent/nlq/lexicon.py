"""Every word that one user's questions may be made of: the catalog's names, and each language's own words."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

from agent.nlq.language import LANGUAGES, Language, expand, variants
from catalog.info import DimensionInfo, SourceInfo, derived
from catalog.semantic.calendar import Grain
from catalog.semantic.query import Filter, Rank
from catalog.text.normalize import FULL_STOPS, is_plural, plural, spell
from governance.access import Access


class Role(StrEnum):
    """What a word does. Each is one character, so that `slots` can state phrases as regular expressions."""

    METRIC = "M"
    DIMENSION = "D"
    VALUE = "V"
    SOURCE = "S"
    PATH = "A"
    ENTITY = "E"
    KIND = "Y"  # game
    EVERY = "e"
    PERIOD = "P"
    UNIT = "U"  # month
    GRAIN = "G"  # monthly
    NUMBER = "N"
    COUNTED = "C"  # 5개
    COUNTED_THINGS = "K"  # 5명
    TOP = "T"
    MOST = "H"  # highest
    ORDER = "O"  # highest first
    DIRECTION = "Q"  # descending, which does not say by what
    SORT_BY = "z"
    BY = "b"
    BY_SUFFIX = "s"  # 별
    ORIGIN = "f"  # from
    AND = "&"
    OR = "/"
    VERSUS = "v"
    COMPARE = "x"
    WITH = "w"
    COMMA = ","
    ONLY = "o"
    AGAIN = "a"  # what about
    TOTAL_OF = "t"
    COUNT_OF = "h"  # how many
    SUM_OF = "m"
    COUNT = "c"
    SUM = "u"
    LISTING = "l"  # list, who
    DATA = "d"
    TREND = "r"
    FILLER = " "


class Token(NamedTuple):
    role: Role
    meaning: Any = None  # for a curated name: a tuple of all that it may stand for
    plural: bool | None = None  # unknown for a Korean noun
    things: str = ""  # for a number with a counter: a pattern that finds the names of what it can count


@dataclass(frozen=True, eq=False)
class Lexicon:
    sources: Mapping[str, SourceInfo]
    names: Mapping[str, list[Token]]  # by spelling
    codes: frozenset[str]  # names such as IN or ON, which count only in capitals
    split_first: frozenset[str]  # names with a space after their first syllable
    longest: int

    def with_unknown(self, names: Iterable[str]) -> "Lexicon":
        """Let these stand where an entity does, meaning only themselves."""
        added = {spell(name).text: [Token(Role.ENTITY, (name,))] for name in names}
        longest = max([self.longest, *map(len, added)])
        return replace(self, names=added | dict(self.names), split_first=self.split_first.union(added), longest=longest)


def _words(language: Language) -> Iterator[tuple[Iterable[str], Token]]:
    for role, patterns in language.words.items():
        yield expand(patterns), Token(Role[role.upper()])
    for role, directions in language.ranks.items():
        for direction, patterns in directions.items():
            yield expand(patterns), Token(Role[role.upper()], Rank(descending=direction == "descending"))
    for grain, patterns in language.grains.items():
        yield expand(patterns), Token(Role.GRAIN, Grain(grain))
    for grain, patterns in language.units.items():
        for word in patterns:
            yield [word], Token(Role.UNIT, Grain(grain), _plurality(word))
    for pattern, number in language.numbers["words"].items():
        for counter, token in (_counters(language) or _BARE).items():
            yield expand([pattern + counter]), token._replace(meaning=number)


def _counters(language: Language) -> dict[str, Token]:
    return {
        word: Token(Role.COUNTED_THINGS if things else Role.COUNTED, things=things)
        for pattern, things in language.numbers["counters"].items()
        for word in expand([pattern])
    }


def _particles(language: Language) -> Iterator[tuple[Iterable[str], Token]]:
    for role, patterns in language.particles.items():
        yield expand(patterns), Token(Role[role.upper()])


def _plurality(spelling: str) -> bool | None:
    return is_plural(spelling) if spelling[-1].isascii() else None


def _by_spelling(entries: Iterable[tuple[Iterable[str], Token]]) -> dict[str, list[Token]]:
    table = defaultdict(list)
    for words, token in entries:
        for word in words:
            table[spell(word).text].append(token)
    return dict(table)


_BARE = {"": Token(Role.NUMBER)}
WORDS = _by_spelling(entry for language in LANGUAGES.values() for entry in _words(language))
PARTICLES = _by_spelling(entry for language in LANGUAGES.values() for entry in _particles(language))
COUNTERS = _BARE | {word: token for each in LANGUAGES.values() for word, token in _counters(each).items()}


@derived(maxsize=128)
def lexicon_of(access: Access, source: str) -> Lexicon:
    """Build it from the named source, or from all of the user's."""
    sources = {name: info for name, info in access.sources.items() if source in ("", name)}
    meanings: dict[tuple[str, Role], dict[Any, None]] = defaultdict(dict)
    split_first, ordinary = set(), set()
    for name, role, meaning in (entry for info in sources.values() for entry in _names(info)):
        spelled = spell(name)
        forms = {spelled.text, spelled.text.rstrip(FULL_STOPS)} - {""}
        if role in (Role.METRIC, Role.DIMENSION, Role.KIND):
            forms |= {plural(form) for form in forms}
        for form in forms:
            meanings[form, role][meaning] = None
        if 1 in spelled.gaps:
            split_first |= forms
        if not name.isupper():
            ordinary |= forms
    names = defaultdict(list)
    for (form, role), found in meanings.items():
        names[form].append(Token(role, tuple(found), _plurality(form)))
    codes = frozenset(names.keys() & WORDS.keys() - ordinary)
    return Lexicon(sources, dict(names), codes, frozenset(split_first), max(map(len, [*names, *WORDS])))


def _names(source: SourceInfo) -> Iterator[tuple[str, Role, Any]]:
    yield source.name, Role.SOURCE, source
    for path in source.paths:
        for name in (path.name, *path.aliases):
            yield name, Role.PATH, path
    for entity in source.entities:
        for name in entity.names:
            yield name, Role.ENTITY, entity
        for name in (entity.kind.name, *entity.kind.synonyms) if entity.kind else ():
            yield name, Role.KIND, entity.kind
    for metric in source.offered_metrics:
        for name in (metric.name, *metric.synonyms):
            yield from ((variant, Role.METRIC, metric) for variant in variants(name))
    for dimension in source.dimensions:
        for name in (dimension.name, *dimension.synonyms):
            yield name, Role.DIMENSION, dimension
        for value in dimension.values:
            for name in value_names(dimension, value):
                yield name, Role.VALUE, Filter(dimension, (value,))


def value_names(dimension: DimensionInfo, value: str) -> tuple[str, ...]:
    """A stored value is a name too, unless it is a mere code, such as 3 or F, and has better ones."""
    names = dimension.values[value]
    return names if names and sum(map(str.isalpha, value)) < 2 else (*names, value)
