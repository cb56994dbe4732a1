"""Step 3: turn slots into the queries that the catalog can connect. A question is certified if there is just one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import chain, product
from math import prod

from agent.nlq.grammar import TOTALS, Slots, UnreadableError, Wanted, fill
from agent.nlq.language import is_named_as_count
from agent.nlq.lexicon import Lexicon, Role
from agent.nlq.segmenter import segment
from catalog.errors import Invalid
from catalog.info import NO_TABLE, DimensionInfo, EntityKindInfo, MetricInfo, SourceInfo
from catalog.semantic.calendar import DAY, Grain, Period, start_of
from catalog.semantic.definitions import fact_tables, is_dated, why_not_summed
from catalog.semantic.entities import bound_metrics
from catalog.semantic.expressions import Aggregation, aggregation_of
from catalog.semantic.joins import routes_from, routes_to
from catalog.semantic.query import Compare, MetricQuery, Scope

# Readings of questions that name entities.


def about_entities(slots: Slots, source: SourceInfo, previous: MetricQuery | None) -> Iterator[MetricQuery]:
    """Yield each choice of metrics that are on one role, with the targets that are named or else were before."""
    if slots.dimensions or slots.filters or (slots.every and slots.entities):
        return
    choices = [
        [m for m in wanted.candidates if m in source.role_metrics and _aggregation(m, source) in wanted.aggregations]
        for wanted in slots.metrics
    ]
    for metrics in product(*choices) if choices or not previous else [previous.metrics]:
        if len({(metric.kind, metric.role) for metric in metrics}) == 1 and (kind := metrics[0].kind):
            if slots.every or slots.entities:
                scope = _scope(slots, kind)
            else:
                scope = previous.scope if previous and previous.metrics[0].kind is kind else None
            if scope:
                shown = tuple(dict.fromkeys(metrics))
                yield MetricQuery(source, shown, (), slots.grain, (), slots.period, slots.rank, scope)


def is_about_its_entity(query: MetricQuery, slots: Slots) -> bool:
    """An ordinary metric has one table, so it can be asked only of the one entity that has it."""
    if slots.every or len(slots.entities) > 1:
        return False
    tables = set(fact_tables(query.metrics, query.source))
    return all(
        any(not isinstance(each, str) and each.supported and tables <= set(each.tables.values()) for each in name)
        for name in slots.entities
    )


def _scope(slots: Slots, kind: EntityKindInfo) -> Scope | None:
    if slots.every:
        return Scope(everyone=True) if kind in slots.every else None
    meant = [
        next((each for each in name if isinstance(each, str) or each.kind is kind), None) for name in slots.entities
    ]
    entities = tuple(each for each in dict.fromkeys(meant) if each and not isinstance(each, str))
    if None in meant or not entities:
        return None
    return Scope(entities, tuple(each for each in meant if isinstance(each, str)))


def _aggregation(metric: MetricInfo, source: SourceInfo) -> Aggregation:
    for bound in bound_metrics(metric, source):
        with suppress(Invalid):  # this one's table lacks a column, or hides it
            return aggregation_of(bound, source)
    return Aggregation.OTHER


MAX_COMBINATIONS = 500
MAX_DAILY_TREND = 31 * DAY


class AmbiguousError(Exception):
    """There are several readings, and they cannot be listed."""


def read(message: str, lexicon: Lexicon, today: date, previous: MetricQuery | None = None) -> set[MetricQuery]:
    """Return every distinct reading."""
    readings: set[MetricQuery] = set()
    overviews: set[MetricQuery] = set()
    try:
        for segmentation in segment(message, lexicon, today):
            with suppress(UnreadableError):
                slots = fill(segmentation)
                readings.update(_finished(_queries(slots, lexicon, previous), slots, today))
                overviews.update(_finished(_overviews(slots, lexicon), slots, today))
    except AmbiguousError:
        return set()
    return readings or overviews


def _finished(queries: Iterator[MetricQuery], slots: Slots, today: date) -> Iterator[MetricQuery]:
    """Add the groupings that go without saying, and keep the queries that are then sound."""
    for query in queries:
        sides = [each.dimension for each in query.dimension_filters if slots.compares and len(each.values) > 1]
        dimensions = query.dimensions + tuple(each for each in sides if each not in query.dimensions)
        grain = query.grain or slots.listed_unit
        if not grain and Role.TREND in slots.marks and (period := query.period) and period.start and period.end:
            grain = Grain.DAY if DAY < period.end - period.start <= MAX_DAILY_TREND else None
        finished = replace(query, dimensions=dimensions, grain=grain)
        if (unit := slots.listed_unit) and (period := query.period) and period.start:
            if period.start != start_of(period.start, unit, query.source.calendar):
                continue
            second = unit.span.after(period.start)
            # "This month vs last month" must not set a few days against a whole month.
            if slots.compares and not query.grain and second <= today < unit.span.after(second) == period.end:
                later = Period(second, period.end)
                finished = replace(finished, grain=None, period=later, compare=Compare.PREVIOUS_PERIOD)
        if _sound(finished, slots):
            yield finished


def _overviews(slots: Slots, lexicon: Lexicon) -> Iterator[MetricQuery]:
    """A path with no metric asks for all of its table's, side by side."""
    if slots.path and not slots.metrics and Role.AGAIN not in slots.marks:
        for source in slots.source or lexicon.sources.values():
            wanted = [Wanted(source.offered_metrics, frozenset(Aggregation))]
            yield from _combinations(replace(slots, metrics=wanted, marks=slots.marks | {Role.DATA}), source, ())


def _queries(slots: Slots, lexicon: Lexicon, previous: MetricQuery | None) -> Iterator[MetricQuery]:
    if not _refines(slots, previous):
        for source in slots.source or lexicon.sources.values():
            yield from _combinations(slots, source, ())
            yield from about_entities(slots, source, None)
    elif previous and previous.source in (slots.source or [previous.source]):
        changes = about_entities(slots, previous.source, previous)
        if not previous.scope:
            changes = chain(changes, _combinations(slots, previous.source, previous.metrics))
        for change in changes:
            yield _refined(previous, change, slots)


def _refines(slots: Slots, previous: MetricQuery | None) -> bool:
    if not slots.metrics or Role.AGAIN in slots.marks or (slots.rank and not slots.groupings):
        return True
    metrics_alone = not (slots.groupings or slots.filters or slots.period)
    return bool(previous) and metrics_alone and Role.ONLY in slots.marks


def _combinations(slots: Slots, source: SourceInfo, kept: tuple[MetricInfo, ...]) -> Iterator[MetricQuery]:
    """Yield each choice of meanings in which every dimension is reached from the tables of all the metrics."""
    for metrics in _metric_choices(slots, source) if slots.metrics else [kept]:
        reached = partial(_is_reached, source, fact_tables(metrics, source))
        dimensions = [list(filter(reached, name)) for name in slots.dimensions]
        filters = [[each for each in name if reached(each.dimension)] for name in slots.filters]
        if prod(map(len, dimensions)) * prod(map(len, filters)) > MAX_COMBINATIONS:
            raise AmbiguousError
        for groups, conditions in product(product(*dimensions), product(*filters)):
            # Two values of one dimension with no "and" are no list: "서울에서 도쿄".
            if len({each.dimension for each in conditions}) == len(conditions):
                yield MetricQuery(source, metrics, groups, slots.grain, conditions, slots.period, slots.rank)


def _metric_choices(slots: Slots, source: SourceInfo) -> list[tuple[MetricInfo, ...]]:
    """Names mean metrics of one table if they can, and otherwise of several."""
    named = [_meanings(wanted, source, Role.DATA in slots.marks) for wanted in slots.metrics]
    if prod(map(len, named)) > MAX_COMBINATIONS:
        raise AmbiguousError
    choices = [tuple(dict.fromkeys(chain(*chosen))) for chosen in product(*named)]
    return [each for each in choices if len({metric.table_id for metric in each} - {NO_TABLE}) < 2] or choices


def _is_reached(source: SourceInfo, table_ids: list[int], dimension: DimensionInfo) -> bool:
    return all(
        routes_to(source, pk, dimension) if dimension.via else dimension.table_id in routes_from(source, pk)
        for pk in table_ids
    )


def _meanings(wanted: Wanted, source: SourceInfo, together: bool) -> list[tuple[MetricInfo, ...]]:
    """A name that several metrics share is ambiguous, but "marketing data" asks for all of a table's, side by side."""
    metrics = [m for m in wanted.candidates if m in source.metrics and _fits(m, source, wanted)]
    if together:
        return [tuple(m for m in metrics if m.table_id == pk) for pk in {each.table_id for each in metrics}]
    return [(metric,) for metric in metrics]


def _fits(metric: MetricInfo, source: SourceInfo, wanted: Wanted) -> bool:
    """A sum answers "how many" if a steward calls it a count: "number of clicks"."""
    adds_up = metric.formula and not why_not_summed(metric, source)
    aggregation = Aggregation.SUM if adds_up else aggregation_of(metric, source)
    counts = aggregation is Aggregation.SUM and is_named_as_count(metric)
    return aggregation in wanted.aggregations or (counts and Aggregation.COUNT in wanted.aggregations)


def _refined(previous: MetricQuery, change: MetricQuery, slots: Slots) -> MetricQuery:
    """A follow-up changes only the part of the previous question that it names."""
    changed = {each.dimension for each in change.dimension_filters}
    kept = tuple(each for each in previous.dimension_filters if each.dimension not in changed)
    if kept and changed - {each.dimension for each in previous.dimension_filters} and Role.ONLY not in slots.marks:
        raise AmbiguousError  # after "sales in France", "what about Asia?" may add a filter or replace one
    if (kept and slots.marks & TOTALS) or (slots.loose and previous.rank and previous.rank.limit):
        raise AmbiguousError  # "what about all sales?" may lift the filters, and "ascending" keep the same top five
    if previous.compare and change.period and not slots.listed_unit:
        raise AmbiguousError  # the new period may be compared too, or stand alone
    if slots.limit and not change.rank:
        if not previous.rank:
            raise AmbiguousError
        previous = replace(previous, rank=replace(previous.rank, limit=slots.limit))
    if not (change.rank and change.groupings):
        change = replace(
            change, dimensions=change.dimensions or previous.dimensions, grain=change.grain or previous.grain
        )
    return replace(
        change,
        filters=kept + change.filters,
        period=change.period or previous.period,
        rank=change.rank or previous.rank,
        compare=None if change.period else previous.compare,
    )


def _sound(query: MetricQuery, slots: Slots) -> bool:
    tables = [] if query.scope else fact_tables(query.metrics, query.source)
    return (
        (not slots.path or any([path.table_id] == tables for path in slots.path))
        and (not (query.reached or query.rank) if query.scope else is_about_its_entity(query, slots))
        and all(_is_reached(query.source, tables, dimension) for dimension in query.reached)
        and len(set(query.dimensions)) == len(query.dimensions)
        and (not query.dated or all(is_dated(metric, query.source) for metric in query.metrics))
        and (Role.TREND not in slots.marks or bool(query.grain))
        and not (slots.compares and query.rank and query.rank.limit)
        # "Monthly sales, descending" may be sorted by date.
        and not (Role.DIRECTION in slots.marks and query.grain and Role.SORT_BY not in slots.marks)
        # "지역별 매출 상위 3개국" counts countries, not regions.
        and all(any(re.search(slots.things, name) for name in (each.name, *each.synonyms)) for each in query.dimensions)
        # With two groupings, "top 3" may mean overall or within each.
        and (not query.rank or (query.groupings == 1 and len(query.metrics) == 1))
    )
