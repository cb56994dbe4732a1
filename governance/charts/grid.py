"""Arranges a result's amounts by place along the axis and by series, with a small rest grouped as "Other"."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from django.utils.translation import gettext as _

from governance.charts.choice import MAX_BARS, Plan, is_ranking, share_axis
from governance.charts.fields import Field
from governance.charts.spec import ChartType, Unfit

# Mid-tones, which stand out on both a light and a dark page.
COLOURS = (
    *("#14998c", "#e08a1e", "#5b7fe5", "#d9588c", "#8fa832", "#9a6bd6"),
    *("#38b2dc", "#d4553c", "#c9ad1f", "#a0714f", "#58c08d", "#e394c9"),
)
GREY = "#8a94a0"
MAX_SERIES = 8
MAX_PIVOT_COLUMNS = 50
SMALL_SLICE = Decimal("0.02")

Key = tuple[str | None, ...]
OTHER: Key = ()


@dataclass(frozen=True)
class Cell:
    value: Decimal | None
    row: int | None = None  # the result's row, unless several were added up


@dataclass(frozen=True)
class Place:
    """A period or a member on the axis."""

    at: float
    label: str
    tick: str
    unfinished: bool = False
    other: bool = False


@dataclass(frozen=True)
class Series:
    name: str
    measure: Field
    colour: str
    cells: dict[int, Cell]  # by the number of their place
    right: bool = False  # it has the second axis
    unfinished: bool = False


@dataclass(frozen=True)
class Grid:
    places: list[Place]
    series: list[Series]
    in_order: bool = False  # the places follow each other, as periods do
    adds_up: bool = False  # the series of a place make a whole
    notes: list[str] = field(default_factory=list)

    def cells_at(self, place: int) -> list[tuple[Series, Cell]]:
        return [(each, each.cells[place]) for each in self.series if place in each.cells]


def total(cells: Iterable[Cell]) -> Decimal | None:
    values = [cell.value for cell in cells if cell.value is not None]
    return sum(values, Decimal(0)) if values else None


def arrange(plan: Plan) -> Grid:
    if not plan.x:
        return _of_one_row(plan)
    first, time, notes = plan.y[0], plan.time, list[str]()
    if time and plan.type is ChartType.BAR and is_ranking(time, first):
        time = None
    in_order = bool(time or (len(plan.x) == 1 and plan.x[0].column.period in ("weekday", "month_of_year")))
    along: Sequence[Key | None] = list(zip(*(each.keys for each in plan.x), strict=True))
    across: Sequence[Key | None] = [(key,) for key in plan.series.keys] if plan.series else [("",)] * len(along)
    if len(set(zip(along, across, strict=True))) < len(along) and not all(each.additive for each in plan.y):
        message = _("Several rows belong in one place, and %(name)s cannot be added up.")
        raise Unfit(message % {"name": next(each.name for each in plan.y if not each.additive)})
    if plan.type is ChartType.DONUT or not (in_order or plan.type in (ChartType.PIVOT, ChartType.LINE, ChartType.AREA)):
        along = _largest_places(plan, along, notes)
    if plan.series:
        most = MAX_PIVOT_COLUMNS if plan.type is ChartType.PIVOT else min(plan.limit or MAX_SERIES, len(COLOURS) - 1)
        across = _largest(across, first, most, notes, sums=bool(first.additive))

    keys = _members(along, first, time, by_size=plan.type is ChartType.DONUT or bool(plan.series and not in_order))
    if in_order and not time:
        keys.sort(key=lambda key: str(key[0]).zfill(2))
    number = {key: place for place, key in enumerate(keys)}
    rows: dict[Key, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (place, member) in enumerate(zip(along, across, strict=True)):
        if place is not None and member is not None:
            rows[member][number[place]].append(row)
    spaced = time if plan.type is not ChartType.WATERFALL else None
    places = [_place(plan, key, place, spaced) for key, place in number.items()]
    series = _of_members(plan, plan.series, across, rows) if plan.series else _of_measures(plan, rows[("",)])
    return Grid(places, series, in_order, bool(plan.series and first.additive), notes)


def _of_one_row(plan: Plan) -> Grid:
    """With nothing to group by, the measures themselves go along the axis."""
    places = [Place(at, each.name, each.name) for at, each in enumerate(plan.y)]
    cells = {at: Cell(each.amounts[0]) for at, each in enumerate(plan.y)}
    return Grid(places, [Series("", plan.y[0], COLOURS[0], cells)])


def _sizes(keys: Sequence[Key | None], measure: Field) -> dict[Key, Decimal]:
    sizes: dict[Key, Decimal] = defaultdict(Decimal)
    for key, size in zip(keys, measure.sizes, strict=True):
        if key is not None:
            sizes[key] += size
    return sizes


def _largest_places(plan: Plan, keys: Sequence[Key | None], notes: list[str]) -> Sequence[Key | None]:
    sizes = sorted(_sizes(keys, plan.y[0]).values(), reverse=True)
    most = plan.limit or MAX_BARS
    if plan.type is ChartType.DONUT:
        large = sum(size >= SMALL_SLICE * sum(sizes) for size in sizes)
        most = min(plan.limit or max(2, min(large, MAX_SERIES)), len(COLOURS) - 1)
    # A donut and a waterfall need the whole. Among bars, a rest that dwarfs the others would flatten them.
    whole = plan.type in (ChartType.DONUT, ChartType.WATERFALL)
    small = bool(plan.limit) or sum(sizes[most:]) <= 2 * sizes[0]
    return _largest(keys, plan.y[0], most, notes, sums=whole or (small and all(each.additive for each in plan.y)))


def _largest(
    keys: Sequence[Key | None], measure: Field, most: int, notes: list[str], *, sums: bool
) -> Sequence[Key | None]:
    """Return each row's key. Those of the smaller members become `OTHER`, or None if they are left out."""
    sizes = _sizes(keys, measure)
    if len(sizes) <= most + 1:  # one member is better named than called "Other"
        return keys
    kept = set(sorted(sizes, key=sizes.__getitem__, reverse=True)[:most])
    if not sums:
        notes.append(_("The largest %(shown)d of %(count)d are drawn.") % {"shown": most, "count": len(sizes)})
    return [key if key in kept else OTHER if sums else None for key in keys]


def _members(keys: Sequence[Key | None], measure: Field, time: Field | None, *, by_size: bool) -> list[Key]:
    """In the order of time, of size or else of the query, with "Other" last."""
    sizes = _sizes(keys, measure)
    named = [key for key in sizes if key != OTHER]
    if time:
        named.sort(key=lambda key: time.instants[str(key[0])])
    elif by_size:
        named.sort(key=sizes.__getitem__, reverse=True)
    return named + [OTHER] * (OTHER in sizes)


def _place(plan: Plan, key: Key, number: int, time: Field | None) -> Place:
    if key == OTHER:
        return Place(number, _("Other"), _("Other"), other=True)
    parts = list(zip(plan.x, key, strict=True))
    at: float = number
    if time and plan.type is not ChartType.DONUT:  # so that a missing period takes up its room
        at = time.months[str(key[0])] if time.months else time.instants[str(key[0])].timestamp()
    label, tick = (" · ".join(each.label(value, brief=brief) for each, value in parts) for brief in (False, True))
    return Place(at, label, tick, any(value and value == each.unfinished for each, value in parts))


def _cells(measure: Field, rows: dict[int, list[int]]) -> dict[int, Cell]:
    return {
        place: Cell(total(Cell(measure.amounts[row]) for row in own), own[0] if len(own) == 1 else None)
        for place, own in sorted(rows.items())
    }


def _of_members(
    plan: Plan, by: Field, keys: Sequence[Key | None], rows: dict[Key, dict[int, list[int]]]
) -> list[Series]:
    measure, series = plan.y[0], []
    for place, key in enumerate(_members(keys, measure, by if by.is_time else None, by_size=not by.column.period)):
        name, colour = (by.label(key[0]), COLOURS[place % len(COLOURS)]) if key else (_("Other"), GREY)
        unfinished = bool(by.unfinished) and key == (by.unfinished,)
        series.append(Series(name, measure, colour, _cells(measure, rows[key]), unfinished=unfinished))
    return series


def _of_measures(plan: Plan, rows: dict[int, list[int]]) -> list[Series]:
    series = []
    for place, each in enumerate(plan.y):
        colour = GREY if each.column.role in ("earlier", "bound") else COLOURS[place]
        right = plan.type not in (ChartType.STACKED_BAR, ChartType.AREA) and not share_axis([plan.y[0], each])
        series.append(Series(each.name, each, colour, _cells(each, rows), right))
    second = [each.measure for each in series if each.right]
    if second and plan.type is not ChartType.FIGURE and not share_axis(second):
        raise Unfit(_("These amounts have different units, so they cannot share an axis."))
    return series
