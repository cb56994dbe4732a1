"""Plans a metric query: which days it covers, and the branches that each read one table once."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.info import NO_TABLE, DimensionInfo, EntityInfo, MetricInfo, SourceInfo
from catalog.semantic.aggregates import aggregate_of
from catalog.semantic.calendar import ALL_TIME, DAY, Grain, Period, Span, end_of, start_of
from catalog.semantic.definitions import measures_of, on_tables, why_not_summed
from catalog.semantic.entities import bind
from catalog.semantic.formulas import Measure, undated
from catalog.semantic.joins import route_to
from catalog.semantic.names import DATE_PARTS
from catalog.semantic.query import (
    MAX_DIMENSIONS,
    MAX_FILTERS,
    MAX_METRICS,
    Calculation,
    Compare,
    Filter,
    MetricQuery,
    Op,
    RowFilter,
)

MAX_BRANCHES = 100


class Extent(NamedTuple):
    """The first and last day on which the asker's data has rows."""

    first: date | None = None
    last: date | None = None


@dataclass(frozen=True)
class Timing:
    today: date
    extent: Extent
    period: Period  # the query's own; in a comparison, only as far as it has come
    as_of: date | None  # the last day that counts, if the period is still running
    earlier: Period | None = None  # what it is compared with
    lag: Span = Span()  # noqa: RUF009  # from that to the period


class Slot(NamedTuple):
    """One column of figures, before any formula."""

    measure: Measure
    earlier: bool = False


@dataclass(frozen=True)
class Branch:
    """Measures that share their table, their view of time and their way of aggregating."""

    measures: dict[Slot, Measure]  # each on its table
    filters: tuple[RowFilter, ...]
    dimensions: tuple[DimensionInfo, ...]
    entity: EntityInfo | None = None
    whole: bool = False  # it gives the whole that shares are of

    @property
    def lead(self) -> Measure:
        return next(iter(self.measures.values()))

    @property
    def earlier(self) -> bool:
        return next(iter(self.measures)).earlier


@dataclass(frozen=True)
class Plan:
    query: MetricQuery
    timing: Timing
    slots: list[Slot]
    branches: list[Branch]

    @property
    def measures(self) -> list[Measure]:
        return [measure for branch in self.branches for measure in branch.measures.values()]

    @property
    def makes_periods(self) -> bool:
        """Whether the result can have periods in which the data has no rows."""
        return self.query.fill or any(each.window or each.shifts or each.metric.every_period for each in self.measures)

    @property
    def depends_on_extent(self) -> bool:
        """Whether the SQL changes with the days on which the data begins and ends."""
        return self.makes_periods or bool(self.query.compare)

    def with_extent(self, extent: Extent) -> "Plan":
        return replace(self, timing=_timing(self.query, self.timing.today, extent))


def plan_query(query: MetricQuery, today: date, extent: Extent) -> Plan:
    check_query(query)
    slots = [Slot(measure) for measure in measures_in(query)]
    if query.compare:
        slots += [Slot(measure, earlier=True) for measure in _measures(query.metrics, query.source)]
    branches = list(_branches(query, slots, query.filters, query.dimensions))
    if needs_whole(query):
        filters = query.filters if query.share_of is None else query.share_of
        wanted = [slot for slot in slots if not slot.earlier or Calculation.TOTAL in query.calculations]
        kept = tuple(each for each in query.dimensions if each in whole_groups(query))
        branches += [replace(each, whole=True) for each in _branches(query, wanted, filters, kept)]
    if len(branches) > MAX_BRANCHES:
        message = _("This query would read tables %(count)d times, and the limit is %(most)d. Ask for less at once.")
        raise Invalid(message % {"count": len(branches), "most": MAX_BRANCHES}, code="query_too_large")
    return Plan(query, _timing(query, today, extent), slots, branches)


def measures_in(query: MetricQuery) -> list[Measure]:
    return _measures((*query.metrics, *(each.metric for each in query.thresholds)), query.source)


def _measures(metrics: Sequence[MetricInfo], source: SourceInfo) -> list[Measure]:
    measures = [measure for metric in metrics for measure in measures_of(metric, source)]
    # So that a group in which nobody converted still has its row.
    return list(dict.fromkeys([*measures, *(replace(each, conversion=None) for each in measures)]))


def whole_groups(query: MetricQuery) -> list[DimensionInfo | Grain]:
    """Shares add up to 100% within each of these."""
    per = list(query.rank.per) if query.rank else []
    within_periods = query.dimensions or query.share_of is not None
    return [*per, query.grain] if query.grain and within_periods and query.grain not in per else per


def needs_whole(query: MetricQuery) -> bool:
    """Whether the whole is computed by itself. Otherwise it is the sum of the groups."""
    if not {Calculation.SHARE, Calculation.TOTAL} & set(query.calculations):
        return False
    from_groups = query.share_of is None and Calculation.TOTAL not in query.calculations and not overlaps(query)
    return not from_groups or any(why_not_summed(metric, query.source) for metric in query.metrics)


def overlaps(query: MetricQuery) -> bool:
    tables = {each.table_id for measure in measures_in(query) for each in on_tables(measure.metric, query.source)}
    stored = [(pk, each.stand_ins.get(pk, each)) for pk in tables for each in query.dimensions if each.table_id]
    return any(join.backward for pk, each in stored for join in route_to(query.source, pk, each))


def check_query(query: MetricQuery) -> None:
    """Raise `Invalid` if it is too large, or its parts do not go together."""
    source = query.source
    sizes = (len(query.metrics), MAX_METRICS), (len(query.dimensions), MAX_DIMENSIONS)
    if any(size > most for size, most in (*sizes, (len(query.filters) + len(query.thresholds), MAX_FILTERS))):
        raise too_large()
    measures = measures_in(query)
    if (query.dated or query.compare) and (bare := [each.metric for each in measures if not each.metric.date_column]):
        raise undated(bare[0])
    if (query.compare or any(each.shifts for each in measures)) and not (
        query.grain or (query.period and query.period.start)
    ):
        raise Invalid(_("To look at an earlier time, give a grain or a start date."), code="invalid_period")
    if query.rank and not query.groupings:
        raise Invalid(_("To rank, say what to rank with group_by or grain."))
    if query.rank and not set(query.rank.per) < {*query.dimensions, *filter(None, [query.grain])}:
        raise Invalid(_("per must name some of the groups, but not all of them."))
    if (
        query.calculations
        and not query.groupings
        and (query.share_of is None or Calculation.RUNNING_TOTAL in query.calculations)
    ):
        raise Invalid(_("A share or a running total needs group_by or a grain."))
    for metric in query.metrics:
        fault = why_not_summed(metric, source) if query.calculations else ""
        if fault and Calculation.RUNNING_TOTAL in query.calculations:
            message = _("%(metric)s has no running total. %(reason)s")
            raise Invalid(message % {"metric": metric.name, "reason": fault}, code="not_additive")
        if fault and Calculation.SHARE in query.calculations and not _is_part_of_whole(metric, query):
            message = _("%(metric)s has no shares. %(reason)s")
            raise Invalid(message % {"metric": metric.name, "reason": fault}, code="not_additive")


def too_large() -> Invalid:
    message = _("A query takes at most %(metrics)d metrics, %(dimensions)d dimensions and %(filters)d filters.")
    limits = {"metrics": MAX_METRICS, "dimensions": MAX_DIMENSIONS, "filters": MAX_FILTERS}
    return Invalid(message % limits, code="query_too_large")


def _is_part_of_whole(metric: MetricInfo, query: MetricQuery) -> bool:
    """A distinct count or a balance does not add up, but a group's is still a part of the whole's."""
    groupings = {*query.dimensions, *filter(None, [query.grain])} - set(whole_groups(query))
    if metric.balance and any(isinstance(each, Grain) or each in DATE_PARTS for each in groupings):
        return False  # March's balance is no part of the year's
    aggregates = (aggregate_of(each, query.source) for each in on_tables(metric, query.source))
    return bool(metric.aggregate) and all(each.counts or not each.why_not_additive for each in aggregates)


def _branches(
    query: MetricQuery, slots: Sequence[Slot], filters: Sequence[RowFilter], dimensions: tuple[DimensionInfo, ...]
) -> Iterator[Branch]:
    on_entities = [each for each in filters if isinstance(each, Filter) and each.dimension.kind]
    on_rows = tuple(each for each in filters if each not in on_entities)
    kinds = {each.kind for each in (*dimensions, *(each.dimension for each in on_entities)) if each.kind}
    shared: defaultdict[tuple[EntityInfo | None, Hashable], dict[Slot, Measure]] = defaultdict(dict)
    for slot in slots:
        metric = slot.measure.metric
        if kinds - {metric.kind}:
            names = {"metric": metric.name, "kind": min(kind.name for kind in kinds - {metric.kind})}
            raise Invalid(_("%(metric)s is not computed for each %(kind)s.") % names, code="unreachable_dimension")
        bound = _entities(metric, query.source, on_entities, grouped=any(each.kind for each in dimensions))
        for entity, on_table in bound.items():
            measure = replace(slot.measure, metric=on_table)
            shared[entity, (slot.earlier, _shape(measure, query))][slot] = measure
    for (entity, _key), measures in shared.items():
        yield Branch(measures, on_rows, dimensions, entity)


def _entities(
    metric: MetricInfo, source: SourceInfo, filters: Sequence[Filter], *, grouped: bool
) -> dict[EntityInfo | None, MetricInfo]:
    if not metric.kind or metric.table_id != NO_TABLE:
        return {None: metric}
    chosen = (
        entity
        for entity in source.entities
        if entity.supported and all((entity.key in f.values) == ((f.op is Op.EQ) != f.negated) for f in filters)
    )
    bound: dict[EntityInfo | None, MetricInfo] = {e: each for e in chosen if (each := bind(metric, e, source))}
    names = {"metric": metric.name, "kind": metric.kind.name}
    if not bound:
        raise Invalid(_("No such %(kind)s has the data for %(metric)s.") % names, code="unknown_value")
    if len(bound) > 1 and not grouped and any(aggregate_of(each, source).why_not_additive for each in bound.values()):
        raise Invalid(
            _("%(metric)s does not add up across entities. Group it by %(kind)s.") % names, code="not_additive"
        )
    return bound


def _shape(measure: Measure, query: MetricQuery) -> Hashable:
    """Measures of one shape can be computed in one pass over their table."""
    metric = measure.metric
    ordered = frozenset(each.value for each in aggregate_of(measure.aggregated, query.source).percentiles)
    shape = metric.table_id, (query.dated or measure.window) and metric.date, measure.shifts
    if measure.window or measure.conversion or metric.balance or ordered:  # their conditions choose rows first
        own = metric.date, metric.filter, metric.balance, metric.balance_per, ordered
        return shape, own, measure.conditions, measure.window, measure.conversion
    return shape


def _timing(query: MetricQuery, today: date, extent: Extent) -> Timing:
    period, grain, calendar = query.period or ALL_TIME, query.grain, query.source.calendar
    as_of = None
    if (period.start or today) <= today < (period.end or date.max):
        began = max(start_of(today, grain, calendar), period.start or date.min) if grain else period.start
        # Today's rows may not have been loaded yet.
        as_of = extent.last if began and extent.last and began <= extent.last < today else today
    if not query.compare:
        return Timing(today, extent, period, as_of)
    lag = _lag(query, period, today)
    current = period.until(as_of and as_of + DAY)
    if grain and not period.end and extent.last:
        current = current.until(end_of(extent.last, grain, calendar))
    earlier = current.moved(-lag, grain)
    if isinstance(query.compare, Period):
        earlier = query.compare.until(earlier.end if current != period else None)
    return Timing(today, extent, current, as_of, earlier, lag)


def _lag(query: MetricQuery, period: Period, today: date) -> Span:
    if query.compare is Compare.PREVIOUS_YEAR:
        return Span(days=364) if query.grain is Grain.WEEK else Span(months=12)
    if isinstance(query.compare, Period):
        if not (period.start and query.compare.start):
            raise Invalid(_("To compare two periods, give each a start date."), code="invalid_period")
        return Span.between(query.compare.start, period.start, in_days=query.grain in (Grain.DAY, Grain.WEEK))
    if query.grain:
        return query.grain.span
    if period.relative.endswith(" to date"):
        return Grain(period.relative.removesuffix(" to date").replace(" ", "_")).span
    assert period.start
    return Span.between(period.start, period.end or max(today, period.start) + DAY)
