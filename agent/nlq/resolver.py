"""Step 3: turn slots into the queries that the catalog can connect. A question is certified if there is just one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import chain, product
from math import prod

from agent.nlq.grammar import TOTALS, Slots, UnreadableError, Wanted, fill
from agent.nlq.language import is_named_as_count
from agent.nlq.lexicon import Lexicon, Role
from agent.nlq.segmenter import segment
from catalog.errors import Invalid
from catalog.info import EntityKindInfo, MetricInfo, SourceInfo
from catalog.semantic.calendar import DAY, Grain
from catalog.semantic.entities import bound_metrics
from catalog.semantic.expressions import Aggregation, aggregation_of
from catalog.semantic.joins import routes_from
from catalog.semantic.query import MetricQuery, Scope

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
    table_id = query.metrics[0].table_id
    return all(
        any(not isinstance(each, str) and each.supported and table_id in each.tables.values() for each in name)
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
                readings.update(_finished(_queries(slots, lexicon, previous), slots))
                overviews.update(_finished(_overviews(slots, lexicon), slots))
    except AmbiguousError:
        return set()
    return readings or overviews


def _finished(queries: Iterator[MetricQuery], slots: Slots) -> Iterator[MetricQuery]:
    """Add the groupings that go without saying, and keep the queries that are then sound."""
    for query in queries:
        sides = [each.dimension for each in query.filters if slots.compares and len(each.values) > 1]
        dimensions = query.dimensions + tuple(each for each in sides if each not in query.dimensions)
        grain = query.grain or slots.listed_unit
        if not grain and Role.TREND in slots.marks and (period := query.period) and period.start and period.end:
            grain = Grain.DAY if DAY < period.end - period.start <= MAX_DAILY_TREND else None
        if _sound(finished := replace(query, dimensions=dimensions, grain=grain), slots):
            yield finished


def _overviews(slots: Slots, lexicon: Lexicon) -> Iterator[MetricQuery]:
    """A path with no metric asks for all of its table's, side by side."""
    if slots.path and not slots.metrics and Role.AGAIN not in slots.marks:
        for source in slots.source or lexicon.sources.values():
            wanted = [Wanted(source.metrics, frozenset(Aggregation))]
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
    """Yield each choice of meanings in which the metrics share a table and every dimension is reached from it."""
    metrics = [m for m in (slots.metrics[0].candidates if slots.metrics else kept) if m.table_id in source.tables]
    for table_id in {metric.table_id for metric in metrics}:
        reachable = routes_from(source, table_id)
        named = [_meanings(wanted, source, table_id, Role.DATA in slots.marks) for wanted in slots.metrics]
        dimensions = [[each for each in name if each.table_id in reachable] for name in slots.dimensions]
        filters = [[each for each in name if each.dimension.table_id in reachable] for name in slots.filters]
        if prod(len(choices) for slot in (named, dimensions, filters) for choices in slot) > MAX_COMBINATIONS:
            raise AmbiguousError
        for chosen, groups, conditions in product(product(*named), product(*dimensions), product(*filters)):
            # Two values of one dimension with no "and" are no list: "서울에서 도쿄".
            if len({each.dimension for each in conditions}) == len(conditions):
                shown = tuple(dict.fromkeys(chain(*chosen))) or kept
                yield MetricQuery(source, shown, groups, slots.grain, conditions, slots.period, slots.rank)


def _meanings(wanted: Wanted, source: SourceInfo, table_id: int, together: bool) -> list[tuple[MetricInfo, ...]]:
    """A name that several metrics share is ambiguous, but "marketing data" asks for them all, side by side."""
    metrics = tuple(m for m in wanted.candidates if m.table_id == table_id and _fits(m, source, wanted))
    return [metrics] if together and metrics else [(metric,) for metric in metrics]


def _fits(metric: MetricInfo, source: SourceInfo, wanted: Wanted) -> bool:
    """A sum answers "how many" if a steward calls it a count: "number of clicks"."""
    aggregation = aggregation_of(metric, source)
    counts = aggregation is Aggregation.SUM and is_named_as_count(metric)
    return aggregation in wanted.aggregations or (counts and Aggregation.COUNT in wanted.aggregations)


def _refined(previous: MetricQuery, change: MetricQuery, slots: Slots) -> MetricQuery:
    """A follow-up changes only the part of the previous question that it names."""
    changed = {each.dimension for each in change.filters}
    kept = tuple(each for each in previous.filters if each.dimension not in changed)
    if kept and changed - {each.dimension for each in previous.filters} and Role.ONLY not in slots.marks:
        raise AmbiguousError  # after "sales in France", "what about Asia?" may add a filter or replace one
    if (kept and slots.marks & TOTALS) or (slots.loose and previous.rank and previous.rank.limit):
        raise AmbiguousError  # "what about all sales?" may lift the filters, and "ascending" keep the same top five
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
    )


def _sound(query: MetricQuery, slots: Slots) -> bool:
    table_id = query.metrics[0].table_id
    return (
        len({metric.table_id for metric in query.metrics}) == 1
        and (not slots.path or any(path.table_id == table_id for path in slots.path))
        and (not (query.reached or query.rank) if query.scope else is_about_its_entity(query, slots))
        and all(dimension.table_id in routes_from(query.source, table_id) for dimension in query.reached)
        and len(set(query.dimensions)) == len(query.dimensions)
        and (not query.dated or all(metric.date_column for metric in query.metrics))
        and (Role.TREND not in slots.marks or bool(query.grain))
        and not (slots.compares and query.rank and query.rank.limit)
        # "Monthly sales, descending" may be sorted by date.
        and not (Role.DIRECTION in slots.marks and query.grain and Role.SORT_BY not in slots.marks)
        # "지역별 매출 상위 3개국" counts countries, not regions.
        and all(any(re.search(slots.things, name) for name in (each.name, *each.synonyms)) for each in query.dimensions)
        # With two groupings, "top 3" may mean overall or within each.
        and (not query.rank or (query.groupings == 1 and len(query.metrics) == 1))
    )
