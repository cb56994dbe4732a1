"""Splits a metric's change by each dimension that it reaches, one query each, and ranks the dimensions."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import localcontext
from typing import NamedTuple

from django.conf import settings
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from pydantic import BaseModel, ConfigDict, Field

from agent.nlq.changes.parts import Split, split_ratio, split_sum
from agent.nlq.changes.periods import Periods, ends_of, period_of
from agent.nlq.language import language_named
from agent.tool_registry import ToolContext
from catalog.errors import Invalid, QueryFailed, Refused, TimedOut
from catalog.info import DimensionInfo, MetricInfo
from catalog.semantic import names
from catalog.semantic.calendar import DAY, Grain, Period
from catalog.semantic.definitions import dimensions_of, fact_tables, measures_of, why_not_summed
from catalog.semantic.joins import routes_to
from catalog.semantic.planner import Extent, overlaps, plan_query
from catalog.semantic.query import Calculation, MetricQuery, Op, Rank
from catalog.semantic.ratios import ratio_terms
from catalog.semantic.requests import MetricRequest, Name, Names, read_query
from catalog.semantic.scan import column_of
from catalog.sql.types import DATED
from governance.gateway import QueryResult, rate_limit
from governance.metrics.queries import MetricRunner, Reach, check_runnable, vocabulary_of

DIMENSIONS_TRIED = 12
MEMBERS_READ = 500  # of each dimension; they decide its rank
MEMBERS_SHOWN = 12  # those that changed most; the rest are one part
DIGITS = 1000  # Decimal would otherwise round sums to 28 digits
_ROUNDS = re.compile(r"round|cast|floor|ceil|trunc|::|/|\bdiv\b", re.IGNORECASE)


class ChangeRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    metric: Name
    dimension: Name | None = Field(default=None, description="Leave it out to find the one that explains most.")
    period: Name | None = Field(default=None, description='In place of the after dates, such as "last month".')
    before_start: date | None = Field(default=None, description="By default, the period before the other.")
    before_end: date | None = Field(default=None, description="The last day included.")
    after_start: date | None = None
    after_end: date | None = Field(default=None, description="The last day included.")
    filters: Names = Field(default=[], description='Each is "dimension=value".')
    source: str | None = None


class Breakdown(NamedTuple):
    dimension: DimensionInfo
    split: Split
    found: QueryResult


@dataclass
class Change:
    query: MetricQuery  # the metric and its filters, with the periods as they were asked for
    before: Period  # as compared: if `after` is still running, both go only as far as it has come
    after: Period
    data_ends: date | None = None  # if that is before `after` does
    is_ratio: bool = False
    breakdowns: list[Breakdown] = field(default_factory=list)  # the one that explains most is first
    untried: list[DimensionInfo] = field(default_factory=list)
    # With no breakdown: why not, the metric in the two periods, and perhaps each group's own figures.
    fault: str = ""
    comparisons: list[QueryResult] = field(default_factory=list)


def explain_change(
    runner: MetricRunner, query: MetricQuery, periods: Periods, today: date, *, prefer: Sequence[DimensionInfo] = ()
) -> Change:
    """Try the query's dimensions or, if it has none, those that its metric reaches, beginning with `prefer`."""
    (metric,), source, named = query.metrics, query.source, query.dimensions
    periods.resolve(today, None, source.calendar)  # impossible dates are refused before any query
    query = MetricQuery(source, query.metrics, filters=query.filters)
    check_runnable(runner.access, replace(query, grain=Grain.YEAR), today)
    rate_limit.count_call(runner.actor)  # one question counts once
    runner = replace(runner, actor=replace(runner.actor, metered=False))
    reach = runner.reach(plan_query(replace(query, period=Period(None, today)), today, Extent()))
    before, after = periods.resolve(today, reach.extent.last, source.calendar)
    query = replace(query, period=after, compare=before)
    timing = plan_query(query, today, reach.extent).timing
    change = Change(query, timing.earlier or before, timing.period)
    start, end = ends_of(timing.period)
    # As for any answer, today's rows may not have been loaded yet.
    expected = max(start, min(end, today) - DAY)
    change.data_ends = min((day for _column, day in reach.ends if day < expected), default=None)

    fault = why_not_summed(metric, source)
    terms = ratio_terms(metric, source) if fault else None
    change.fault, change.is_ratio = "" if terms else fault, bool(terms)
    candidates = list(named) or _candidates(runner, query, today, prefer)
    if not named and change.data_ends and change.data_ends < start:
        candidates = []  # every member would seem to have fallen to nothing
    if not change.fault:
        _try_each(change, _Splitter(runner, query, today, reach, terms), candidates, insist=len(named) == 1)
    if not change.breakdowns:
        change.comparisons = [runner.figures(query, today, reach=reach)]
        if change.fault and candidates:
            moved = Rank(descending=True, limit=MEMBERS_SHOWN, by_change=True)
            by_group = replace(query, dimensions=(candidates[0],), rank=moved)
            with suppress(Invalid):  # the groups' own figures would be wrong too, as when a join repeats rows
                change.comparisons.append(runner.figures(by_group, today, reach=reach))
    return change


def explain_request(context: ToolContext, request: ChangeRequest) -> Change:
    """For the tool and REST. A caller who names a dimension wants parts, and gets an error if there are none."""
    today = timezone.localdate()
    asked = MetricRequest(
        metric=[request.metric],
        group_by=[request.dimension] if request.dimension else [],
        filters=list(request.filters),
        period=request.period,
    )
    query = read_query(asked, vocabulary_of(context.access, request.source or context.source), today)
    after = period_of(request.after_start, request.after_end)
    if after and query.period:
        raise Invalid(_("Give either a period or dates, not both."), code="invalid_period")
    if query.grain or query.thresholds:
        raise Invalid(_("A change is split by a dimension, and filtered by dimensions and terms."))
    before = period_of(request.before_start, request.before_end)
    runner = context.metrics(language_named(translation.get_language()).labels(query.source))
    change = explain_change(runner, query, Periods(after or query.period, before), today)
    if change.fault and request.dimension:
        message = _("The change in %(metric)s cannot be split into parts that add up. %(reason)s Compare it by group.")
        raise Invalid(message % {"metric": query.metrics[0].name, "reason": change.fault}, code="not_additive")
    return change


def _try_each(change: Change, splitter: "_Splitter", candidates: Sequence[DimensionInfo], *, insist: bool) -> None:
    """No query starts after the time that a single one may take. Unless `insist`, one that fails is passed over."""
    deadline, faults = time.monotonic() + settings.STEWARD_QUERY_TIMEOUT, []
    for place, dimension in enumerate(candidates):
        if place >= DIMENSIONS_TRIED or (place and time.monotonic() > deadline):
            change.untried.append(dimension)
            continue
        try:
            change.breakdowns += filter(None, [splitter.by(dimension)])
        except (Invalid, QueryFailed, TimedOut) as error:
            if error.code in ("not_additive", "repeating_key"):
                faults.append(error.message)
            elif insist:
                raise
            change.untried.append(dimension)
    # Where no member stands out, a few large groups say more than many small ones, and a single one says nothing.
    change.breakdowns.sort(key=lambda each: (-each.split.score, len(each.found.rows) < 2, len(each.found.rows)))
    if faults and not change.breakdowns:
        change.fault, change.untried = faults[0], []


@dataclass(frozen=True)
class _Splitter:
    runner: MetricRunner
    query: MetricQuery
    today: date
    reach: Reach
    terms: tuple[MetricInfo, MetricInfo] | None  # of a ratio

    def by(self, dimension: DimensionInfo) -> Breakdown | None:
        """Return nothing if neither period has rows."""
        (metric,), source = self.query.metrics, self.query.source
        most = max(1, min(MEMBERS_READ, settings.STEWARD_MAX_ROWS - 1))
        # The totals are the metric itself and not the parts' sum, read in the same statement. One member more than is
        # used tells whether there are others. A ratio's members are ranked by their denominator.
        query = replace(
            self.query,
            metrics=(*reversed(self.terms or ()), metric),
            dimensions=(dimension,),
            calculations=(Calculation.TOTAL,),
            rank=Rank(descending=True, limit=most + 1, by_change=not self.terms),
        )
        if overlaps(query):
            raise Invalid(_("A row can belong to several of its groups."), code="not_additive")
        found = self.runner.figures(query, self.today, reach=self.reach)
        if not found.rows:
            return None
        rows, more, shown = found.rows[:most], len(found.rows) > most, min(MEMBERS_SHOWN, most)
        labels, roles = [_label(row[0]) for row in rows], [getattr(each, "role", "") for each in found.columns]

        def cells(nth: int) -> list[list[object]]:
            """The nth metric's figures before and after, for each member and then for the whole."""
            earlier, later, earlier_total, total = (
                [place for place, each in enumerate(roles) if each == role][nth]
                for role in ("earlier", "metric", "earlier_total", "total")
            )
            return [*([row[earlier], row[later]] for row in rows), [rows[0][earlier_total], rows[0][total]]]

        with localcontext(prec=DIGITS):
            if self.terms:
                decimals = max(2, metric.format.decimals or 0) + 2 * (metric.format.style == "percent")
                split = split_ratio(labels, cells(1), cells(0), cells(2)[-1], shown, more=more, decimals=decimals)
            else:
                sql = " ".join([metric.formula, *(each.metric.aggregate for each in measures_of(metric, source))])
                split = split_sum(labels, cells(0), shown, more=more, rounds=bool(_ROUNDS.search(sql)))
        return Breakdown(dimension, split, found)


def _label(cell: object) -> str | None:
    return cell if cell is None or isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def _candidates(
    runner: MetricRunner, query: MetricQuery, today: date, prefer: Sequence[DimensionInfo]
) -> list[DimensionInfo]:
    """Those that this user can group by. Categories come before the likes of customers, then the nearest."""
    source, tables = query.source, fact_tables(query.metrics, query.source)
    fixed = {f.dimension for f in query.dimension_filters if f.op is Op.EQ and len(f.values) == 1 and not f.negated}

    def usable(own: DimensionInfo) -> Iterator[DimensionInfo]:
        with suppress(Invalid, Refused):  # as for a masked column
            dimension = own if len(tables) == 1 else names.find_dimension(source, tables, own.name)
            grouped = replace(query, dimensions=(dimension,))
            check_runnable(runner.access, grouped, today)
            if not (dimension in fixed or overlaps(grouped)):
                yield dimension

    def is_key(dimension: DimensionInfo) -> bool:
        key = [column.name for column in source.tables[dimension.table_id].columns if column.primary_key]
        return key == [dimension.key_column or dimension.column]

    def says_nothing(dimension: DimensionInfo) -> bool:
        """Each date, and each row's own id, is in one period only."""
        dated = {each.metric.date[0] for each in measures_of(query.metrics[0], source)}
        is_row = dimension.table_id in {*tables, *dated} and is_key(dimension)
        return bool(dimension.grain or column_of(dimension, source).kind in DATED or is_row)

    def order(dimension: DimensionInfo) -> tuple[bool, bool, int]:
        is_record = bool(dimension.key_column or is_key(dimension)) and not dimension.values
        return dimension not in prefer, is_record, len(routes_to(source, tables[0], dimension)[0])

    reached = sorted((each for each in dimensions_of(source, query.metrics[0]) if not says_nothing(each)), key=order)
    return list(dict.fromkeys(dimension for own in reached for dimension in usable(own)))
