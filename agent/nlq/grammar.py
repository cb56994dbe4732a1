"""Step 2: fill a query's slots from one segmentation. Every token must find its place in a phrase."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from agent.nlq.dates import consecutive
from agent.nlq.lexicon import Role, Token
from catalog.info import DimensionInfo, EntityInfo, EntityKindInfo, MetricInfo, PathInfo, SourceInfo
from catalog.semantic.calendar import Grain, Period
from catalog.semantic.expressions import Aggregation
from catalog.semantic.query import Filter, Rank

_ANY = frozenset(Aggregation)
_UNCOUNTED = _ANY - {Aggregation.COUNT}
# "How many sales" does not ask for a sum of money, nor "total rating" for an average.
FITS = {
    Role.TOTAL_OF: {Aggregation.SUM, Aggregation.COUNT},
    Role.COUNT_OF: {Aggregation.COUNT},
    Role.COUNT: {Aggregation.COUNT},
    Role.SUM_OF: {Aggregation.SUM},
    Role.SUM: {Aggregation.SUM},
}
TOTALS = {Role.TOTAL_OF, Role.SUM_OF, Role.SUM}


class UnreadableError(Exception):
    """The tokens make no question, or could make more than one."""


class Wanted(NamedTuple):
    candidates: tuple[MetricInfo, ...]
    aggregations: frozenset[Aggregation]


@dataclass
class Slots:
    """What a question says. Each name still stands for all that bear it."""

    metrics: list[Wanted] = field(default_factory=list)
    dimensions: list[tuple[DimensionInfo, ...]] = field(default_factory=list)
    filters: list[tuple[Filter, ...]] = field(default_factory=list)
    source: tuple[SourceInfo, ...] = ()
    path: tuple[PathInfo, ...] = ()
    entities: list[tuple[EntityInfo | str, ...]] = field(default_factory=list)  # text, for a name that is nobody's
    every: tuple[EntityKindInfo, ...] = ()
    grain: Grain | None = None
    period: Period | None = None
    rank: Rank | None = None
    marks: set[Role] = field(default_factory=set)  # the roles of all its words
    limit: int | None = None
    subject: Token | None = None  # a grouping with no "by": "which country", "top 5 nations"
    by_metric: bool = False
    things: str = ""  # what the limit's counter can count
    listed_unit: Grain | None = None  # of dates in a list, which get a row each
    loose: bool = False  # it may mean the rows just shown, or all: "ascending", "and orders?"

    @property
    def groupings(self) -> int:
        return len(self.dimensions) + bool(self.grain)

    @property
    def compares(self) -> bool:
        return bool(self.marks & {Role.COMPARE, Role.VERSUS})

    def once(self, slot: str, value: object) -> None:
        if getattr(self, slot):
            raise UnreadableError
        setattr(self, slot, value)


def _metrics(slots: Slots, tokens: Sequence[Token]) -> None:
    slots.by_metric = tokens[0].role is Role.BY or tokens[-1].role is Role.BY_SUFFIX
    wanted = []
    for match in re.finditer(_METRIC, _roles(tokens)):
        words = tokens[match.start() : match.end()]
        name = next(word for word in words if word.role is Role.METRIC)
        wanted.append(Wanted(name.meaning, _ANY.intersection(*(FITS.get(word.role, _ANY) for word in words))))
    slots.once("metrics", wanted)


def _sort_key(slots: Slots, tokens: Sequence[Token]) -> None:
    """The key is the question's one metric, which it may have named already."""
    if [wanted.candidates for wanted in slots.metrics] != [tokens[-1].meaning]:
        _metrics(slots, tokens)
        slots.by_metric = True


def _another_metric(slots: Slots, tokens: Sequence[Token]) -> None:
    slots.marks.add(Role.AGAIN)
    slots.loose = True


def _periods(slots: Slots, tokens: Sequence[Token]) -> None:
    span = consecutive(token.meaning for token in tokens if token.role is Role.PERIOD)
    if not span or slots.marks & TOTALS:  # a total may be of each, or of them all
        raise UnreadableError
    slots.once("period", span[0])
    slots.listed_unit = span[1]


def _groups(slots: Slots, tokens: Sequence[Token]) -> None:
    for token in tokens:
        if token.role is Role.DIMENSION:
            slots.dimensions.append(token.meaning)
        elif token.role in (Role.UNIT, Role.GRAIN):
            slots.once("grain", token.meaning)


def _subject(slots: Slots, tokens: Sequence[Token]) -> None:
    slots.once("subject", tokens[-1])
    _number(slots, tokens)
    _groups(slots, tokens)


def _values(slots: Slots, tokens: Sequence[Token]) -> None:
    """A list is of one dimension: "Asia and France" does not ask for rows that are in both."""
    names = [token.meaning for token in tokens if token.role is Role.VALUE]
    filters = []
    for dimension in dict.fromkeys(each.dimension for each in names[0]):
        choices = [[each.values[0] for each in name if each.dimension is dimension] for name in names]
        if any(len(values) > 1 for values in choices):
            raise UnreadableError
        if all(choices):
            filters.append(Filter(dimension, tuple(sorted({values[0] for values in choices}))))
    slots.filters.append(tuple(filters))


def _entities(slots: Slots, tokens: Sequence[Token]) -> None:
    kinds = [token.meaning for token in tokens if token.role is Role.KIND]
    names = [token.meaning for token in tokens if token.role is Role.ENTITY]
    fitting = [[each for each in name if isinstance(each, str) or all(each.kind in k for k in kinds)] for name in names]
    slots.once("entities", list(map(tuple, fitting)))


def _every(slots: Slots, tokens: Sequence[Token]) -> None:
    slots.once("every", next(token.meaning for token in tokens if token.role is Role.KIND))


def _rank(slots: Slots, tokens: Sequence[Token]) -> None:
    rank = next(token.meaning for token in tokens if isinstance(token.meaning, Rank))
    if rank != slots.rank:  # "top 5 countries with the highest sales" says it twice
        slots.once("rank", rank)
    _number(slots, tokens)


def _number(slots: Slots, tokens: Sequence[Token]) -> None:
    for token in tokens:
        if token.role in (Role.NUMBER, Role.COUNTED, Role.COUNTED_THINGS):
            slots.once("limit", token.meaning)
            slots.things = token.things


_METRIC = "[thm]*M[cu]?"
# Over the characters of `Role`. The first that matches takes the tokens.
_PHRASES: list[tuple[re.Pattern[str], Callable[[Slots, Sequence[Token]], None]]] = [
    (re.compile(pattern), action)
    for pattern, action in [
        (f"b?{_METRIC}((,?&|,){_METRIC})*s?", _metrics),
        ("z[thm]*M", _sort_key),
        ("^&(?=M$)", _another_metric),
        ("b?[DU]((,?&|,)[DU])*s(&(?=[DU]s))?", _groups),
        ("b[DU]((,?&|,)b?[DU])*", _groups),
        ("Gs?", _groups),
        ("[NCK]?[TH](?![NCK])|[TH][NCK]|[OQ]", _rank),
        ("[NCK]?D|U", _subject),
        ("[CK](?!U)", _number),
        ("f?V((,?[&/]|,)f?V)*", _values),
        ("P((,?&|,)P)+", _periods),
        ("P", lambda slots, tokens: slots.once("period", tokens[0].meaning)),
        ("f?S", lambda slots, tokens: slots.once("source", tokens[-1].meaning)),
        ("f?A", lambda slots, tokens: slots.once("path", tokens[-1].meaning)),
        ("f?Y?EY?((,?&|,)f?Y?EY?)*", _entities),
        ("f?[eb]Ys?|Y[se]", _every),
        (",", lambda slots, tokens: None),
    ]
]
_MARKS = {Role.ONLY, Role.AGAIN, Role.DATA, Role.TREND, Role.LISTING, Role.COMPARE, Role.WITH}  # they stand anywhere


def fill(segmentation: Sequence[Token]) -> Slots:
    """Raise `UnreadableError` if a token is left over, or a slot is filled twice."""
    slots = Slots(marks={token.role for token in segmentation})
    kept = (token for token in segmentation if token.role not in _MARKS)
    tokens = _merge_qualifiers([Token(Role.AND) if token.role is Role.VERSUS else token for token in kept])
    roles, position = _roles(tokens), 0
    if not tokens:
        raise UnreadableError
    while position < len(tokens):
        for pattern, action in _PHRASES:
            if match := pattern.match(roles, position):
                action(slots, tokens[position : match.end()])
                position = match.end()
                break
        else:
            raise UnreadableError
    _settle_ranking(slots, roles)
    if slots.compares:
        _require_sides(slots, _roles(segmentation))
    return slots


def _roles(tokens: Sequence[Token]) -> str:
    return "".join(token.role for token in tokens)


def _merge_qualifiers(tokens: list[Token]) -> list[Token]:
    """In "the Asia region" and "genre Rock", the dimension only says which value is meant."""
    for match in reversed(list(re.finditer("(?<!b)DV|VD(?!s)", _roles(tokens)))):
        dimension, value = sorted(tokens[match.start() : match.end()], key=lambda token: token.role)
        if meant := tuple(each for each in value.meaning if each.dimension in dimension.meaning):
            tokens[match.start() : match.end()] = [value._replace(meaning=meant)]
    return tokens


def _require_sides(slots: Slots, roles: str) -> None:
    """A comparison names all its sides. In "compare sales with last year" and "매출 작년 비교", one is left unsaid."""
    listed = re.search(r"([MVPE])[DY]?[,&v]+f?\1", roles)
    grouped = (slots.groupings or slots.every) and not (slots.period or slots.filters)
    if not (listed or grouped) or re.search("w|(?<![,&v])[PV]x", roles):
        raise UnreadableError


def _settle_ranking(slots: Slots, roles: str) -> None:
    subject, rank, limit = slots.subject, slots.rank, slots.limit
    if Role.COUNTED_THINGS in slots.marks and not slots.dimensions:
        raise UnreadableError
    if Role.SORT_BY in slots.marks and not limit:
        rank = rank or Rank(descending=True)
        slots.loose = True
    if Role.DIRECTION in slots.marks:
        slots.loose = not limit
        if subject and not slots.by_metric:
            raise UnreadableError  # "국가 내림차순" sorts by name
    if rank is None:
        # Only "countries by sales" needs no ranking word. "Customer sales" may be one figure or a list.
        if (limit and roles != Role.COUNTED) or bool(subject) != slots.by_metric:
            raise UnreadableError
    elif limit is None and slots.marks & {Role.TOP, Role.MOST} and Role.ORDER not in slots.marks:
        if subject is None and (slots.metrics or slots.groupings):
            raise UnreadableError  # "highest sales by country" may ask for each country's largest sale
        many = subject and subject.plural
        limit = None if many or (many is None and Role.TOP in slots.marks) else 1
    listed = Role.LISTING in slots.marks and not slots.groupings
    if re.search("T[NCK]?M", roles) or (subject and rank is None) or listed:
        # "Top 5 customers by country", "genres by customer" and "list customers" ask for customers, not their number.
        slots.metrics = [Wanted(wanted.candidates, wanted.aggregations & _UNCOUNTED) for wanted in slots.metrics]
    slots.rank = rank and replace(rank, limit=limit)
