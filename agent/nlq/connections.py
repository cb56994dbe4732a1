"""Finds which of the things that bear a name can be reached from a table, and notes those that cannot."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import product
from math import prod

from agent.nlq.grammar import COUNTS, Condition, Slots, require
from agent.nlq.metrics import (
    MAX_COMBINATIONS,
    AmbiguousError,
    counts_rows,
    is_selective,
)
from agent.nlq.tokens import Token, TokenType
from catalog.errors import Invalid
from catalog.info import DimensionInfo, MetricInfo, SourceInfo
from catalog.semantic import names
from catalog.semantic.joins import routes_from, routes_to
from catalog.semantic.query import (
    Filter,
    MetricQuery,
    Op,
    RecordQuery,
    RowFilter,
    TermFilter,
)
from catalog.semantic.records import is_about

Query = MetricQuery | RecordQuery


@dataclass
class Readings:
    queries: set[Query] = field(default_factory=set)
    # Why a question that is well formed has none.
    unjoined: list[tuple[str, str]] = field(default_factory=list)  # a metric's name, and that of what it cannot reach
    undated: list[MetricInfo] = field(default_factory=list)
    not_in_sheet: list[tuple[str, str]] = field(default_factory=list)  # a sheet's name, and a dimension's


@dataclass
class Connector:
    """One reading of a question, against one source."""

    slots: Slots
    source: SourceInfo
    today: date
    found: Readings

    def refines(self, previous: Query | None) -> bool:
        slots = self.slots
        named = slots.metrics or (slots.verb and slots.verb != "happen") or (slots.has(*COUNTS) and slots.conditions)
        if not named or slots.has(TokenType.AGAIN) or ((slots.rank or slots.bounds) and not slots.groupings):
            return True
        alone = not (slots.groupings or slots.conditions or slots.times)
        return bool(previous) and alone and (slots.by_metric or slots.has(TokenType.ONLY, TokenType.ALSO))

    def reached(self, tables: Sequence[int], meant: Sequence[DimensionInfo], origin: str) -> list[DimensionInfo]:
        """A dimension behind a bridge table is meant only if no namesake is nearer."""
        source = self.source
        own = [each for each in meant if each in names.DATE_PARTS or each.table_id in source.tables]
        found = [each for each in own if not each.table_id or all(routes_to(source, pk, each) for pk in tables)]
        direct = [d for d in found if d.via or all(d.table_id in routes_from(source, pk) for pk in tables)]
        if own and not found and len(tables) > 1:
            with suppress(Invalid):  # each table may have its own dimension of that name
                return [names.find_dimension(source, tables, own[0].name)]
        if own and not found:
            self.found.unjoined.append((origin, own[0].name))
            lacking = (source.tables[pk] for pk in tables if not routes_to(source, pk, own[0]))
            self.found.not_in_sheet += [(table.name, own[0].name) for table in lacking if table.sheet]
        return direct or found

    def _reached_filters(self, tables: Sequence[int], meant: Sequence[RowFilter], origin: str) -> list[RowFilter]:
        values = [each for each in meant if isinstance(each, Filter)]
        reached = self.reached(tables, [each.dimension for each in values], origin)
        found: list[RowFilter] = [each for each in values if each.dimension in reached]
        found += [replace(values[0], dimension=each) for each in reached if each not in [f.dimension for f in values]]
        for each in (each for each in meant if isinstance(each, TermFilter) and each.term.source == self.source.name):
            if all(pk in routes_from(self.source, table) for table in tables for pk in each.term.reads):
                found.append(each)
            else:
                self.found.unjoined.append((origin, each.term.name))
        return found

    def filter_choices(self, tables: Sequence[int], origin: str) -> Iterator[tuple[RowFilter, ...]]:
        """Yield a filter for each condition, in their order."""
        reached = ((each, self._reached_filters(tables, each.choices, origin)) for each in self.slots.conditions)
        choices = [self._about_the_group(condition, filters) for condition, filters in reached]
        if prod(map(len, choices)) > MAX_COMBINATIONS:
            raise AmbiguousError
        for chosen in product(*choices):
            kept = [each.dimension for each in chosen if isinstance(each, Filter) and not each.negated]
            # Two values of one dimension with no "and" are no list: "서울에서 도쿄".
            fitting = len(set(kept)) == len(kept) and not any(_contradicts(*pair) for pair in product(chosen, chosen))
            if fitting and all(self._describes(noun, chosen, tables) for noun in self.slots.nouns):
                yield chosen

    def _about_the_group(self, condition: Condition, filters: list[RowFilter]) -> list[RowFilter]:
        """In "suppliers in Peru", the country is nobody else's if suppliers have one too."""
        slots = self.slots
        beside = condition.last + 1 if slots.korean else condition.first - 1
        words = (each for each in slots.groupings if each.plural is not False or each is slots.subject)
        described = (each for each in words if each.role is TokenType.DIMENSION and each.place == beside)
        tables = {d.table_id for each in described for d in each.meaning if d.key_column}
        # Two columns that are called "name" need not hold the same kind of thing.
        meant = (each.dimension for each in filters if isinstance(each, Filter))
        columns = {d.column for d in meant if d.column.casefold() in map(str.casefold, (d.name, *d.synonyms))}
        if any(each.table_id in tables and each.column in columns for each in self.source.dimensions):
            return [each for each in filters if isinstance(each, Filter) and each.dimension.table_id in tables]
        return filters

    def kept_filters(self, before: Sequence[RowFilter], said: Sequence[RowFilter]) -> tuple[RowFilter, ...]:
        """Return what is left of the previous question's filters beside those of a follow-up."""
        kept: list[RowFilter] = []
        for old in before:
            if not isinstance(old, Filter):
                reversed_ = any(_contradicts(old, new) for new in said)
                require(not (reversed_ and self.slots.has(TokenType.REMOVE)))
                kept += [old] * (not reversed_)
                continue
            own = [new for new in said if isinstance(new, Filter) and new.dimension is old.dimension]
            left_out = {value for new in own for value in new.values}
            if not own:
                kept.append(old)
            elif not all(new.negated for new in own):
                require(not (old.negated and self.slots.loose))  # after "without Asia", "and Europe?" may leave it out
                continue
            elif old.negated:  # "what about excluding Asia?" may leave out that too, or that instead
                require(not self.slots.has(TokenType.AGAIN))
                kept.append(old)
            else:  # after "sales in Asia", "excluding Asia" asks for the rest, and "excluding Europe" is unclear
                require(old.op is Op.EQ and left_out <= set(old.values))
                rest = tuple(value for value in old.values if value not in left_out)
                require(rest or not self.slots.has(TokenType.REMOVE))  # "remove Asia" may only lift the filter
                kept += [replace(old, values=rest)] * bool(rest)
        return tuple(kept)

    def _describes(self, noun: Token, filters: Sequence[RowFilter], tables: Sequence[int]) -> bool:
        beside = zip(self.slots.conditions, filters, strict=True)
        meant = [each for each in noun.meaning if each.table_id in self.source.tables]
        if noun.role is TokenType.METRIC:
            meant = [each for each in meant if not is_selective(each) and counts_rows(each, self.source)]
            meant = [each for each in meant if all(each.table_id in routes_from(self.source, pk) for pk in tables)]
        return any(
            is_about(given, self.source, each.table_id)
            for condition, given in beside
            if noun.place in (condition.first - 1, condition.last + 1)
            for each in meant
        )


def _contradicts(one: RowFilter, other: RowFilter) -> bool:
    if one.negated == other.negated:
        return False
    if isinstance(one, Filter) and isinstance(other, Filter):
        return one.dimension is other.dimension and not set(one.values).isdisjoint(other.values)
    return replace(one, negated=other.negated) == other


def is_on(given: RowFilter, others: Sequence[RowFilter]) -> bool:
    return isinstance(given, Filter) and any(isinstance(f, Filter) and f.dimension is given.dimension for f in others)


def merged(filters: Sequence[RowFilter]) -> tuple[RowFilter, ...]:
    """Values that are left out of one dimension make one filter."""
    left_out: dict[DimensionInfo, set[str]] = {}
    others = []
    for each in filters:
        if isinstance(each, Filter) and each.negated and each.op is Op.EQ:
            left_out.setdefault(each.dimension, set()).update(each.values)
        else:
            others.append(each)
    return (*others, *(Filter(each, tuple(sorted(values)), negated=True) for each, values in left_out.items()))
