"""Decides what a chart leaves open: its type, and which columns go where."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise
from typing import Any

from django.utils.translation import gettext as _

from governance.charts.fields import Field, Rows, amount, fields_of
from governance.charts.spec import Chart, ChartType, ColumnRef, Unfit

MAX_ROWS = 5000
MAX_FIGURES = 4
MAX_LINES = 5  # more are easier to read stacked
MAX_BARS = 25
MAX_GROUPED_BARS = 40
MIN_POINTS = 5  # of a scatter plot that nobody asked for
SAME_AXIS_RATIO = 20  # beside an amount so many times larger, the smaller one would lie flat

ONE_MEASURE = (ChartType.DONUT, ChartType.WATERFALL)
NO_SERIES = (*ONE_MEASURE, ChartType.FIGURE, ChartType.COMBO)
STACKED = (ChartType.STACKED_BAR, ChartType.AREA)


@dataclass(frozen=True)
class Plan:
    type: ChartType
    x: tuple[Field, ...] = ()  # several make one label
    series: Field | None = None
    y: tuple[Field, ...] = ()
    limit: int | None = None
    zero: bool = True

    @property
    def time(self) -> Field | None:
        return self.x[0] if len(self.x) == 1 and self.x[0].is_time else None


class Shape:
    """A result's columns, by what a chart can do with them."""

    def __init__(self, result: Rows) -> None:
        self.count, self.truncated = len(result.rows), result.truncated
        self.fields = fields_of(result)
        self.measures = [each for each in self.fields if each.is_measure and each.is_drawable]
        # What a query adds to a metric, such as its change or share, is drawn only on request.
        self.metrics = [each for each in self.measures if each.column.role == "metric"] or self.measures
        self.labels = [each for each in self.fields if not each.is_measure]
        varying = [each for each in self.labels if each.distinct > 1] or self.labels[:1]
        # An id says nothing that the name beside it does not.
        named = [each for each in varying if not each.is_numeric or each.is_time or each.column.role]
        self.groups = sorted(named if named and self.identify(named) else varying, key=lambda each: not each.is_time)

    def identify(self, fields: Sequence[Field]) -> bool:
        """Whether no two rows have the same values in them."""
        return len(set(zip(*(each.keys for each in fields), strict=True))) == self.count

    def in_role(self, role: str) -> Field | None:
        return next((each for each in self.fields if each.column.role == role), None)

    @property
    def is_change(self) -> bool:
        """Whether its rows are the parts of a change between two totals."""
        ends = [self.in_role("before"), self.in_role("after")]
        return self.in_role("change") in self.measures and all(e and amount(e.column.total) is not None for e in ends)

    @property
    def is_comparison(self) -> bool:
        """Whether it has one metric in two periods, for each member of a group."""
        return bool(self.in_role("earlier")) and len(self.metrics) == 1 and not self.in_role("time")

    def find(self, ref: ColumnRef, among: Sequence[Field]) -> Field:
        for each in among:
            if ref in (each.position, each.column.name):
                return each
        raise Unfit(_("The result has no column %(name)s that can be drawn there.") % {"name": ref})


def plan_chart(shape: Shape, chart: Chart) -> Plan:
    """Raise `Unfit` if what the chart asks for cannot be drawn, or would mislead."""
    kind = chart.type or _automatic_type(shape, chart)
    if kind is ChartType.TABLE:
        return Plan(kind)
    if not shape.measures:
        raise Unfit(_("The result has no amounts to draw."))
    if shape.count > MAX_ROWS:
        raise Unfit(_("A chart can draw at most %(limit)d rows.") % {"limit": MAX_ROWS})
    plan = Plan(kind, limit=chart.limit, zero=chart.zero or kind not in (ChartType.LINE, ChartType.SCATTER))
    if kind is ChartType.SCATTER:
        return _scatter(shape, chart, plan)
    x, series = _groups(shape, chart, kind)
    y = [shape.find(ref, shape.measures) for ref in dict.fromkeys(chart.y)] or _measures(shape, kind, x)
    plan = replace(plan, x=x, series=series, y=tuple(y[:1] if series or (x and kind in ONE_MEASURE) else y))
    _check(shape, plan)
    return plan


def _automatic_type(shape: Shape, chart: Chart) -> ChartType:
    chosen = chart.x is not None or chart.series is not None or bool(chart.y)
    if shape.is_change and not chosen:
        return ChartType.WATERFALL
    if not shape.measures or shape.count > MAX_ROWS or (shape.truncated and not chosen):
        return ChartType.TABLE
    if shape.count == 1:
        return ChartType.FIGURE if not shape.labels and len(shape.metrics) <= MAX_FIGURES else ChartType.TABLE
    if not chosen and len(shape.metrics) == 2 and shape.count >= MIN_POINTS and not _ranked_by(shape):
        crowd = len(shape.groups) == 1 and shape.count > MAX_BARS and not shape.groups[0].is_time
        if crowd or not shape.groups:
            return ChartType.SCATTER
    if not shape.groups or not (chosen or shape.identify(shape.groups)):
        return ChartType.TABLE
    x, series = _groups(shape, chart, ChartType.BAR)
    y = [shape.find(ref, shape.measures) for ref in chart.y] or _measures(shape, ChartType.BAR, x)
    if len(x) + bool(series) > 2:
        return ChartType.PIVOT if series and shape.groups[0].column.role else ChartType.TABLE
    over_time = len(x) == 1 and x[0].is_time and x[0].distinct > 2 and not is_ranking(x[0], y[0])
    if series:
        stacks = y[0].additive and all(each is None or each >= 0 for each in y[0].amounts)
        if over_time and not (stacks and series.distinct > MAX_LINES):
            return ChartType.LINE
        if stacks:
            return ChartType.STACKED_BAR
        return ChartType.GROUPED_BAR if shape.count <= MAX_GROUPED_BARS else ChartType.PIVOT
    if not share_axis(y):
        return ChartType.COMBO
    return ChartType.LINE if over_time else ChartType.GROUPED_BAR if len(y) > 1 else ChartType.BAR


def _groups(shape: Shape, chart: Chart, kind: ChartType) -> tuple[tuple[Field, ...], Field | None]:
    """Return the columns along the axis, and the one that splits it into series."""
    x = None if chart.x is None else shape.find(chart.x, shape.fields)
    series = None if chart.series in (None, "") else shape.find(chart.series or 0, shape.labels)
    series = None if series is x or kind in NO_SERIES else series
    rest = [each for each in shape.groups if each not in (x, series)]
    if kind is ChartType.WATERFALL and shape.is_change:
        return (shape.fields[0],), None
    if kind is ChartType.FIGURE:
        return tuple(each for each in ([x] if x else rest[:1]) if each.is_time), None
    # A region beside each nation only describes it, so the two make one label.
    describes = not any(each.is_time and each.distinct < shape.count for each in rest) and any(
        shape.identify([each]) for each in ([x] if x else rest)
    )
    splits = kind in (ChartType.STACKED_BAR, ChartType.GROUPED_BAR, ChartType.PIVOT) or not describes
    if chart.series is None and kind not in NO_SERIES and splits and len(rest) > (not x):
        series = min(reversed(rest), key=lambda each: (each.is_time, each.distinct))
        rest.remove(series)
    if x or not rest:
        return (x,) if x else (), series
    if kind is ChartType.DONUT and not describes:
        return (next((each for each in rest if not each.is_time), rest[0]),), None
    summed = (kind in NO_SERIES or chart.series == "") and not describes
    return tuple(rest[:1] if summed else rest), series


def _measures(shape: Shape, kind: ChartType, x: Sequence[Field]) -> list[Field]:
    metrics = shape.metrics
    if kind is ChartType.WATERFALL and shape.is_change:
        return [each for each in shape.measures if each.column.role == "change"][:1]
    if kind is ChartType.COMBO:
        return (metrics if len(metrics) > 1 else shape.measures)[:2]
    if kind is ChartType.FIGURE:
        return metrics[:MAX_FIGURES]
    earlier = shape.in_role("earlier")
    if len(metrics) == 1 and earlier and earlier in shape.measures and kind not in (*STACKED, *ONE_MEASURE):
        return [*metrics, earlier]
    if not x or kind in (ChartType.STACKED_BAR, ChartType.GROUPED_BAR):
        return metrics[:8]
    # Plain SQL often selects more than it is about. What it is sorted by tells which.
    if not metrics[0].column.role and not x[0].is_time:
        return [_ranked_by(shape) or metrics[0]]
    return metrics[:8] if share_axis(metrics) else metrics[:2]


def _scatter(shape: Shape, chart: Chart, plan: Plan) -> Plan:
    usable = shape.metrics if len(shape.metrics) > 1 else shape.measures
    y = [shape.find(ref, shape.measures) for ref in chart.y[:1]]
    x = [] if chart.x is None else [shape.find(chart.x, shape.measures)]
    x = x or [each for each in usable if each not in y][:1]
    y = y or [each for each in usable if each not in x][:1]
    if not (x and y):
        raise Unfit(_("This chart needs two columns of amounts."))
    repeating = (each for each in shape.groups if 1 < each.distinct <= min(8, shape.count / 2) and not each.is_time)
    series = next(repeating, None) if chart.series is None else None
    if chart.series is not None and chart.series != "":
        series = shape.find(chart.series, shape.labels)
    return replace(plan, x=tuple(x), y=tuple(y), series=series)


def _check(shape: Shape, plan: Plan) -> None:
    kind = plan.type
    if kind is ChartType.WATERFALL and shape.is_change:
        return
    if kind is ChartType.WATERFALL and shape.is_comparison and shape.truncated:
        raise Unfit(_("A waterfall needs every row, and this result is cut off."))
    if kind is ChartType.FIGURE and not plan.x and shape.count > 1:
        raise Unfit(_("A figure needs one row, or a column of dates."))
    if kind is ChartType.COMBO and len(plan.y) < 2:
        raise Unfit(_("This chart needs two columns of amounts."))
    if kind is ChartType.PIVOT and not (plan.x and plan.series):
        raise Unfit(_("A pivot table needs two columns to group by."))
    if not plan.x and kind is not ChartType.FIGURE and (shape.count > 1 or kind is ChartType.COMBO):
        raise Unfit(_("This chart needs a column to group by."))
    side_by_side = len(plan.y) > 1 and kind not in (ChartType.FIGURE, ChartType.COMBO)
    adds = kind in ONE_MEASURE or (kind in STACKED and (plan.series or side_by_side))
    for each in plan.y:
        if adds and each.additive is False:
            message = _("The parts of %(name)s do not add up to a whole, so this chart would mislead.")
            raise Unfit(message % {"name": each.name})
        if kind is ChartType.DONUT and (any(n and n < 0 for n in each.amounts) or not any(each.amounts)):
            raise Unfit(_("A donut can show only amounts above zero."))
    if side_by_side and (adds or not plan.x) and len({_unit(each) for each in plan.y}) > 1:
        raise Unfit(_("These amounts have different units, so they cannot share an axis."))


def _unit(measure: Field) -> tuple[str, str, str]:
    return measure.format.style, measure.format.currency, measure.format.unit


def share_axis(measures: Sequence[Field]) -> bool:
    """Whether they have one unit and are of a size."""
    sizes = [max(each.sizes) for each in measures if any(each.sizes)] or [Decimal(1)]
    compared = any(each.column.role in ("earlier", "bound") for each in measures)
    return len(set(map(_unit, measures))) == 1 and (compared or max(sizes) <= SAME_AXIS_RATIO * min(sizes))


def is_ranking(time: Field, measure: Field) -> bool:
    """Whether periods are in the order of their amounts, as in "the best three months"."""
    instants = [time.instants[key] for key in time.keys if key]
    return time.distinct == len(instants) and _is_sorted(measure.amounts) and not _is_sorted(instants)


def _ranked_by(shape: Shape) -> Field | None:
    return next((each for each in shape.metrics if _is_sorted(each.amounts)), None)


def _is_sorted(values: Sequence[Any]) -> bool:
    known = [each for each in values if each is not None]
    return all(a <= b for a, b in pairwise(known)) or all(a >= b for a, b in pairwise(known))
