"""Every word that one user's questions may be made of: the catalog's names, and each language's own words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from agent.nlq.language import LANGUAGES, PLACES, Language, counted_nouns, counted_verbs, variants
from agent.nlq.targets import target_names
from agent.nlq.tokens import Token, TokenType
from catalog.info import Calendar, DimensionInfo, SourceInfo, TermInfo, derived
from catalog.semantic.calendar import Grain
from catalog.semantic.names import MONTH_OF_YEAR, WEEKDAY
from catalog.semantic.query import Filter, Op, Rank, TermFilter
from catalog.text.normalize import FULL_STOPS, is_plural, plural, spell, squeeze
from governance.access import Access


@dataclass(frozen=True, eq=False)
class Lexicon:
    sources: Mapping[str, SourceInfo]
    names: Mapping[str, list[Token]]  # by spelling
    codes: frozenset[str]  # names such as IN or ON, which count only in capitals
    split_first: frozenset[str]  # names with a space after their first syllable
    longest: int
    shared: frozenset[tuple[DimensionInfo, str]] = frozenset()  # stored values that several members bear

    @property
    def calendar(self) -> Calendar:
        return next((source.calendar for source in self.sources.values()), Calendar())

    def with_unknown(self, names: Iterable[str]) -> "Lexicon":
        """Let these stand where an entity does, meaning only themselves."""
        spelled = {spell(name).text: name for name in names}
        return self._with(
            {text: [Token(TokenType.ENTITY, (name,))] for text, name in spelled.items() if text not in self.names}
        )

    def with_values(
        self, found: Mapping[str, tuple[Filter, ...]], shared: frozenset[tuple[DimensionInfo, str]]
    ) -> "Lexicon":
        """Add the stored values that some words of one question were found to be."""
        added = {}
        for name, filters in found.items():
            known = self.names.get(text := spell(name).text, [])
            added[text] = [
                *(each for each in known if each.role is not TokenType.VALUE),
                Token(TokenType.VALUE, filters),
            ]
        return replace(self._with(added), shared=self.shared | shared)

    def without(self, hidden: set[Filter]) -> "Lexicon":
        """Forget these values, under all their names."""
        names = {}
        for text, tokens in self.names.items():
            left = (
                t._replace(meaning=tuple(m for m in t.meaning if m not in hidden)) if t.role is TokenType.VALUE else t
                for t in tokens
            )
            if known := [token for token in left if token.meaning]:
                names[text] = known
        return replace(self, names=names)

    def _with(self, added: dict[str, list[Token]]) -> "Lexicon":
        longest = max([self.longest, *map(len, added)])
        return replace(self, names={**self.names, **added}, split_first=self.split_first.union(added), longest=longest)


def _words(language: Language) -> Iterator[tuple[Iterable[str], Token]]:
    forms = language.forms
    for role, patterns in language.words.items():
        yield forms(patterns), Token(TokenType[role.upper()])
    for kind, directions in language.ranks.items():
        role, _, unit = kind.partition("_")
        for direction, patterns in directions.items():
            yield forms(patterns), Token(TokenType[role.upper()], Rank(descending=direction == "descending"), unit=unit)
    for role, operators in language.bounds.items():
        for op, patterns in operators.items():
            yield forms(patterns), Token(TokenType[role.upper()], Op(op))
    for role, grains in language.times.items():
        for grain, patterns in grains.items():
            for word in forms(patterns):
                yield [word], Token(TokenType[role.upper()], Grain(grain), _plurality(word))
    for verb, patterns in language.verbs.items():
        yield forms(patterns), Token(TokenType.VERB, verb)
    for part in (WEEKDAY, MONTH_OF_YEAR):
        for word in forms(language.date_parts[part.name]):
            yield [word], Token(TokenType.DIMENSION, (part,), _plurality(word))
    for days, patterns in language.weekdays.items():
        for word in forms(patterns):
            yield [word], Token(TokenType.VALUE, (Filter(WEEKDAY, tuple(days)),), len(days) > 1 or _plurality(word))
    for pattern, number in language.numbers["words"].items():
        for counter, token in (_counters(language) or _BARE).items():
            yield forms([pattern + counter]), token._replace(meaning=number)
    for pattern, number in language.numbers["alone"].items():
        yield forms([pattern]), Token(TokenType.NUMBER, number, unit="count")


def _counters(language: Language) -> dict[str, Token]:
    return {
        word: Token(TokenType.NUMBER, things=things, unit="count")
        for pattern, things in language.numbers["counters"].items()
        for word in language.forms([pattern])
    }


def _particles(language: Language) -> Iterator[tuple[Iterable[str], Token]]:
    for role, patterns in language.particles.items():
        yield language.forms(patterns), Token(TokenType[role.upper()])


def _plurality(spelling: str) -> bool | None:
    return is_plural(spelling.partition(" of ")[0]) if spelling[-1].isascii() else None


def _by_spelling(entries: Iterable[tuple[Iterable[str], Token]]) -> dict[str, list[Token]]:
    table: dict[str, dict[Token, None]] = defaultdict(dict)
    for words, token in entries:
        for word in words:
            table[spell(word).text][token] = None
    return {word: list(tokens) for word, tokens in table.items()}


_BARE = {"": Token(TokenType.NUMBER)}
MEANINGS = _by_spelling(entry for language in LANGUAGES.values() for entry in _words(language))
PARTICLES = _by_spelling(entry for language in LANGUAGES.values() for entry in _particles(language))
# A name of these would be taken for the word. A verb or a noun of the language, such as "spend", may well be a name.
_LOOSE = {
    *(
        TokenType.VERB,
        TokenType.UNITS,
        TokenType.MONEY,
        TokenType.WHO,
        TokenType.NONE,
        TokenType.DIMENSION,
        TokenType.VALUE,
        TokenType.CHANGE,
        TokenType.SHARE,
    ),
    *(
        TokenType.RATIO,
        TokenType.PERCENT,
        TokenType.NEW,
        TokenType.NOT_ONCE,
        TokenType.HONORIFIC,
        TokenType.COMPARATIVE,
        TokenType.DIFFERENCE,
        TokenType.APART,
    ),
}
WORDS = frozenset(word for word, tokens in MEANINGS.items() if not {each.role for each in tokens} <= _LOOSE)
# What may follow a number in digits.
COUNTERS = (
    _BARE
    | {word: token for each in LANGUAGES.values() for word, token in _counters(each).items()}
    | {
        word: Token(TokenType.NUMBER, unit=unit)
        for each in LANGUAGES.values()
        for unit, patterns in each.numbers["units"].items()
        for word in each.forms(patterns)
    }
)


@derived(maxsize=128)
def lexicon_of(access: Access, source: str) -> Lexicon:
    """Build it from the named source, or from all of the user's."""
    sources = {name: info for name, info in access.sources.items() if source in ("", name)}
    meanings: dict[tuple[str, TokenType], dict[Any, None]] = defaultdict(dict)
    split_first, ordinary = set(), set()
    for name, role, meaning in (entry for info in sources.values() for entry in _names(info, access.terms)):
        spelled = spell(name)
        forms = {spelled.text, spelled.text.rstrip(FULL_STOPS)} - {""}
        if role in (TokenType.METRIC, TokenType.DIMENSION, TokenType.KIND) or isinstance(meaning, TermFilter):
            forms |= {plural(form) for form in forms}
        for form in forms:
            meanings[form, role][meaning] = None
        if 1 in spelled.gaps:
            split_first |= forms
        if not name.isupper():
            ordinary |= forms
    nouns: dict[str, dict[Any, None]] = defaultdict(dict)
    verbs: dict[str, dict[Any, None]] = defaultdict(dict)
    for metric in (metric for info in sources.values() for metric in info.offered_metrics):
        own = counted_nouns(metric)
        for verb in counted_verbs(own) - MEANINGS.keys() if metric.date_column else ():
            verbs[verb][metric] = None
        for noun in own:
            if (noun, TokenType.METRIC) not in meanings:
                nouns[noun][metric] = None
    names = defaultdict(list)
    for (form, role), found in meanings.items():
        counted = role is TokenType.DIMENSION and (form in nouns or (form, TokenType.METRIC) in meanings)
        names[form].append(Token(role, tuple(found), _plurality(form), counted=counted))
    for form, found in nouns.items():
        names[form].append(
            Token(
                TokenType.METRIC,
                tuple(found),
                _plurality(form),
                implied=True,
                counted=(form, TokenType.DIMENSION) in meanings,
            )
        )
    beside: dict[str, dict[Any, None]] = defaultdict(dict)
    for name, metric in (entry for info in sources.values() for entry in target_names(info)):
        beside[spell(name).text][metric] = None
    for form in beside.keys() - names.keys():  # no upload changes what a steward's name means
        names[form].append(Token(TokenType.METRIC, tuple(beside[form])))
    for form in verbs.keys() - names.keys():
        names[form].append(Token(TokenType.METRIC, tuple(verbs[form]), implied=True, unit="verb"))
    for form, columns in _date_verbs(sources.values()).items():
        if form not in names and form not in MEANINGS:
            names[form].append(Token(TokenType.VERB, "happen", columns=tuple(columns)))
    for (form, role), found in meanings.items():  # "cats", unless that is another word
        kinds = tuple(f for f in found if isinstance(f, Filter) and not f.dimension.key_column)
        if (
            kinds
            and len(form) > 2
            and form in ordinary
            and (many := plural(form)) not in names
            and many not in MEANINGS
        ):
            names[many].append(Token(role, kinds, plural=True))
    codes = frozenset(names.keys() & MEANINGS.keys() - ordinary - nouns.keys())
    return Lexicon(sources, dict(names), codes, frozenset(split_first), max(map(len, [*names, *MEANINGS])))


def _date_verbs(sources: Iterable[SourceInfo]) -> dict[str, list[str]]:
    """If tickets are dated by `opened_on`, "tickets opened in May" says no more than "tickets in May"."""
    verbs = defaultdict(list)
    for column in {metric.date_column for source in sources for metric in source.offered_metrics}:
        if found := re.fullmatch("([a-z]{3,}ed)_?(on|at|date|time)", column.lower()):
            verbs[found[1]].append(column)
    return verbs


def _names(source: SourceInfo, terms: Iterable[TermInfo]) -> Iterator[tuple[str, TokenType, Any]]:
    yield source.name, TokenType.SOURCE, source
    for path in source.paths:
        for name in (path.name, *path.aliases):
            yield name, TokenType.PATH, path
    for entity in source.entities:
        for name in entity.names:
            yield name, TokenType.ENTITY, entity
        for name in (entity.kind.name, *entity.kind.synonyms) if entity.kind else ():
            yield name, TokenType.KIND, entity.kind
    for metric in source.offered_metrics:
        for name in (metric.name, *metric.synonyms):
            yield from ((variant, TokenType.METRIC, metric) for variant in variants(name))
    listed = {squeeze(name) for each in source.dimensions for value in each.values for name in value_names(each, value)}
    for dimension in source.dimensions:
        for name in (dimension.name, *dimension.synonyms):
            yield from ((variant, TokenType.DIMENSION, dimension) for variant in variants(name))
        for value in dimension.values:
            own = value_names(dimension, value)
            # A place has its usual names too, unless a steward gave one to another value. A code may be anything.
            others = (other for each in own if len(each) > 3 for other in PLACES.get(squeeze(each), ()))
            for name in (*own, *(other for other in others if squeeze(other) not in listed)):
                yield name, TokenType.VALUE, Filter(dimension, (value,))
    for term in terms:
        if term.condition and term.source == source.name:
            yield from ((name, TokenType.VALUE, TermFilter(term)) for name in (term.name, *term.synonyms))


def value_names(dimension: DimensionInfo, value: str) -> tuple[str, ...]:
    """A stored value is a name too, unless it is a mere code, such as 3 or F, and has better ones."""
    names = dimension.values.get(value, ())
    return names if names and sum(map(str.isalpha, value)) < 2 else (*names, value)
