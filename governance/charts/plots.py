"""Vega specs of the charts that have axes: bars, lines, areas, the two together, waterfalls and scatter plots."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import groupby, pairwise

from django.utils.translation import gettext as _

from governance.charts import vega
from governance.charts.choice import MAX_BARS, STACKED, Plan, Shape
from governance.charts.grid import COLOURS, GREY, MAX_SERIES, Cell, Grid, Place, Series, total
from governance.charts.spec import ChartType
from governance.charts.vega import FOCUS, INK, Json, decoration, marks, own, signal

MAX_STEPS = 12
ZERO = Decimal(0)
FALL = COLOURS[3]
MAX_DOTS = 40  # on a longer line, only the point under the pointer is marked
_DASHES = signal("datum.unfinished ? [4, 3] : [1, 0]")
_ROOMY = "room > 520"
_TIP = signal("data('places')[datum.place].tip")


@dataclass(frozen=True)
class Span:
    """One amount, from where it starts on its axis to where it ends."""

    place: int
    series: Series
    cell: Cell
    start: Decimal
    end: Decimal
    colour: str


class Plot:
    """Places along one axis, and amounts along the other. Bars with names lie flat, so that the names can be read."""

    def __init__(self, grid: Grid, *, flat: bool) -> None:
        self.grid, self.flat = grid, flat
        self.along, self.across = ("y", "x") if flat else ("x", "y")
        ats = [each.at for each in grid.places]
        self.step = min((b - a for a, b in pairwise(ats) if b > a), default=1)
        self.slots = (ats[-1] - ats[0]) / self.step + 1

    def frame(self, tips: Sequence[Json], *, bars: bool) -> list[Json]:
        """The axis of places, and behind each place a band that shows its tooltip."""
        places = self.grid.places
        margin = self.step * (max(0.5, (5 - self.slots) / 2) if bars and not self.flat else 0.5 if bars else 0.15)
        low, high = places[0].at - margin, places[-1].at + margin
        edges = [low, *((a.at + b.at) / 2 for a, b in pairwise(places)), high]
        rows = [{cell.row for _series, cell in self.grid.cells_at(place)} for place in range(len(places))]
        bands = [
            {"from": start, "to": end, "tip": tip, "row": own_rows.pop() if len(own_rows) == 1 else None}
            for (start, end), tip, own_rows in zip(pairwise(edges), tips, rows, strict=True)
        ]
        extent = {self.across: 0, f"{self.across}2": signal("width" if self.flat else "height")}
        band = marks("rect", "places", bands, **self._between(), **extent, fill=INK, fillOpacity=0, tooltip=own("tip"))
        band["marks"][0]["encode"]["hover"] = {"fillOpacity": {"value": 0.05}}
        band["marks"][0]["aria"] = False
        scale = vega.linear("place", low, high, [0, signal("height" if self.flat else "width")])
        return [{"scales": [scale]}, self._place_axis(), band]

    def _place_axis(self) -> Json:
        ticks = {each.at: each.label if self.flat else each.tick for each in self.grid.places}
        if self.flat:
            return vega.axis("place", "left", ticks, labelLimit=signal("room * 0.34"))
        if self.grid.in_order or len(ticks) > MAX_BARS + 1:
            return vega.axis("place", "bottom", ticks, labelOverlap=True, labelSeparation=14, labelLimit=160)
        fits = f"room * 0.8 / {len(ticks)} > {max(map(vega.text_width, ticks.values()))}"
        slant = {"labelAngle": signal(f"{fits} ? 0 : -40"), "labelAlign": signal(f"{fits} ? 'center' : 'right'")}
        return vega.axis("place", "bottom", ticks, labelLimit=signal(f"{fits} ? 300 : 90"), **slant)

    def _between(self) -> Json:
        return {self.along: own("from", "place"), f"{self.along}2": own("to", "place")}

    def amount_axes(self, spans: Sequence[Span], *, zero: bool) -> Iterator[Json]:
        sides = {"left": "bottom", "right": "top"} if self.flat else {"left": "left", "right": "right"}
        two = any(each.right for each in self.grid.series)
        for side, orient in sides.items():
            if series := [each for each in self.grid.series if _side(each) == side]:
                measure = series[0].measure
                ends = (each.end for each in spans if _side(each.series) == side)
                ticks = vega.round_ticks(ends, zero=zero, whole=measure.column.type == "integer")
                named = {"title": ", ".join(each.name for each in series)} if two else {}
                yield vega.amount_axis(side, orient, measure, ticks, grid=side == "left", **named)

    def _datum(self, span: Span) -> Json:
        place, series = self.grid.places[span.place], span.series
        named = ", ".join(filter(None, [place.label, series.name]))
        return {
            "place": span.place,
            "at": place.at,
            "start": float(span.start),
            "end": float(span.end),
            "side": _side(series),
            "colour": span.colour,
            "row": span.cell.row,
            "unfinished": place.unfinished or series.unfinished,
            "said": f"{named}: {series.measure.text(span.cell.value)}",
        }

    def _amount(self, name: str) -> Json:
        return signal(f"scale(datum.side, datum.{name})")

    def bars(self, spans: Sequence[Span], lanes: Sequence[Series] = ()) -> Json:
        """With `lanes`, those series stand side by side."""
        width, values = 0.74 * self.step / (len(lanes) or 1), []
        lane = {id(each): number for number, each in enumerate(lanes)}
        for span in spans:
            start = self.grid.places[span.place].at - 0.37 * self.step + width * lane.get(id(span.series), 0)
            values.append(self._datum(span) | {"from": start, "to": start + width * (0.92 if lane else 1)})
        return marks(
            "rect",
            "bars",
            values,
            **self._between(),
            **{self.across: self._amount("start"), f"{self.across}2": self._amount("end")},
            fill=own("colour"),
            fillOpacity=signal("datum.unfinished ? 0.3 : 1"),
            stroke=own("colour"),
            strokeWidth=signal("datum.unfinished ? 1 : 0.4"),  # so that the smallest amount still shows
            strokeDash=_DASHES,
            opacity=signal(FOCUS),
            tooltip=_TIP,
            description=own("said"),
            ariaRoleDescription="bar",
        )

    def figures(self, ends: Sequence[tuple[int, Decimal, str, str]]) -> Json:
        """Write amounts beside bars. Each is a place, where its bar ends, the exact text and a short one."""
        values = [
            {"at": self.grid.places[place].at, "end": float(end), "exact": exact, "short": min(exact, short, key=len)}
            for place, end, exact, short in ends
        ]
        where = {self.along: own("at", "place"), self.across: own("end", "left")}
        exact, short = (
            max((vega.text_width(str(each[key])) for each in values), default=0) for key in ("exact", "short")
        )
        if self.flat:
            text = signal(f"{_ROOMY} ? datum.exact : datum.short")
            gutter = {"signals": [{"name": "gutter", "update": f"{_ROOMY} ? {exact + 12} : {short + 12}"}]}
            return decoration(marks("text", "figures", values, **where, text=text, dx=6, baseline="middle")) | gutter
        text = signal(f"(room - 60) / {self.slots} > {short + 4} ? datum.short : ''")
        return decoration(marks("text", "figures", values, **where, text=text, dy=-5, align="center", opacity=0.8))

    def lines(self, spans: Sequence[Span], *, filled: bool = False, joined: bool = True) -> Iterator[Json]:
        """A stretch that touches an unfinished period is dashed, and an empty amount breaks the line."""
        runs: list[list[Json]] = []
        for _series, of_series in groupby(spans if joined else (), lambda each: id(each.series)):
            steps = groupby(pairwise(of_series), lambda pair: self._stretch(*pair))
            for dashed, pairs in ((kind, list(pairs)) for kind, pairs in steps if kind is not None):
                points = [pairs[0][0], *(later for _earlier, later in pairs)]
                runs.append([self._datum(each) | {"unfinished": dashed, "run": len(runs)} for each in points])
        where = {"x": own("at", "place"), "y": self._amount("end")}
        stroke = {"stroke": own("colour"), "strokeWidth": 2, "strokeJoin": "round", "strokeDash": _DASHES}
        drawn = [vega.mark("line", "run", **where, **stroke, opacity=signal(FOCUS))]
        if filled:
            tint = {"fill": own("colour"), "fillOpacity": signal("datum.unfinished ? 0.12 : 0.4")}
            drawn.insert(0, vega.mark("area", "run", **where, y2=self._amount("start"), **tint, opacity=signal(FOCUS)))
        facet = {"facet": {"name": "run", "data": "runs", "groupby": "run"}}
        group = {"type": "group", "from": facet, **decoration({"marks": drawn})}
        yield decoration({"data": [{"name": "runs", "values": [p for run in runs for p in run]}], "marks": [group]})

        on_lines = {(point["colour"], point["place"]) for run in runs for point in run}
        dots = [self._datum(each) for each in spans if each.cell.value is not None]
        for dot in dots:
            alone = (dot["colour"], dot["place"]) not in on_lines
            dot["shown"] = alone or dot["unfinished"] or (len(self.grid.places) <= MAX_DOTS and not filled)
        part = marks(
            "symbol",
            "dots",
            dots,
            **where,
            size=22 if joined else 70,
            fill=own("colour"),
            fillOpacity=signal("datum.unfinished ? 0.1 : 1"),
            stroke=own("colour"),
            strokeWidth=1.5,
            opacity=signal(f"datum.shown ? {FOCUS} : 0"),
            tooltip=_TIP,
            description=own("said"),
            ariaRoleDescription="point",
        )
        part["marks"][0]["encode"]["hover"] = {"opacity": {"value": 1}, "size": {"value": 90}}
        yield part

    def _stretch(self, a: Span, b: Span) -> bool | None:
        """Whether it is dashed, or None if it is not drawn."""
        if any(each.cell.value is None and each.place in each.series.cells for each in (a, b)):
            return None
        return a.series.unfinished or any(self.grid.places[each.place].unfinished for each in (a, b))

    def spec(self, *parts: Json, lanes: int = 1) -> Json:
        height = len(self.grid.places) * max(28, 12 * lanes + 10) + 36 if self.flat else vega.HEIGHT
        return vega.spec(*parts, height=height + 36 * (len(self.grid.series) > 1)) | {"usermeta": {"flat": self.flat}}


def _side(series: Series) -> str:
    return "right" if series.right else "left"


def _spans(grid: Grid, drawn: Sequence[Series], *, stacked: bool = False, gaps: bool = True) -> list[Span]:
    """Amounts below zero stack downwards. Without `gaps`, a series has a span at every place."""
    spans, reached = [], defaultdict[tuple[int, bool], Decimal](Decimal)
    for series in drawn:
        for place in series.cells if gaps else range(len(grid.places)):
            cell = series.cells.get(place, Cell(None))
            value = cell.value or ZERO
            start = reached[place, value < 0] if stacked else ZERO
            reached[place, value < 0] = start + value
            colour = GREY if grid.places[place].other and len(grid.series) == 1 else series.colour
            spans.append(Span(place, series, cell, start, start + value, colour))
    return spans


def _tips(grid: Grid) -> Iterator[Json]:
    for number, place in enumerate(grid.places):
        cells = grid.cells_at(number)
        lines = [(series.name, series.measure.text(cell.value), series.colour) for series, cell in cells]
        if grid.adds_up and len(cells) > 1:
            lines.append((_("Total"), grid.series[0].measure.text(total(cell for _series, cell in cells)), ""))
        yield vega.tip(place.label, lines)


def cartesian(plan: Plan, grid: Grid) -> Json:
    kind, series = plan.type, grid.series
    as_bars = [] if kind in (ChartType.LINE, ChartType.AREA) else series[:1] if kind is ChartType.COMBO else series
    plot = Plot(grid, flat=len(as_bars) == len(series) and not grid.in_order)
    # Plain bars of several series stack where their sum means something.
    stacked = kind in STACKED or (kind is ChartType.BAR and grid.adds_up)
    bars = [each for each in _spans(grid, as_bars, stacked=stacked) if each.cell.value is not None]
    points = _spans(grid, series[len(as_bars) :], stacked=stacked, gaps=not (stacked and len(series) > 1))
    lanes = as_bars if len(as_bars) > 1 and not stacked else []
    parts = plot.frame(list(_tips(grid)), bars=bool(as_bars))
    parts += plot.amount_axes([each for each in (*bars, *points) if each.cell.value is not None], zero=plan.zero)
    if bars:
        parts.append(plot.bars(bars, lanes))
    if points:
        parts += plot.lines(points, filled=kind is ChartType.AREA, joined=grid.in_order or not as_bars)
    elif (len(series) == 1 or (stacked and grid.adds_up)) and len(grid.places) <= 2 * MAX_BARS + 1:
        measure, ends = series[0].measure, []
        for place in range(len(grid.places)):
            if (value := total(cell for _series, cell in grid.cells_at(place))) is not None:
                end = max(ZERO, *(each.end for each in bars if each.place == place))
                ends.append((place, end, measure.text(value), measure.short(value)))
        parts.append(plot.figures(ends))
    parts.append(vega.legend([(each.name, each.colour) for each in series]))
    return plot.spec(*parts, lanes=len(lanes))


def steps_of_change(shape: Shape, plan: Plan) -> tuple[Grid, list[tuple[str, Decimal]]]:
    """Return every part of a change, and the totals before and after it."""
    change, (names,) = plan.y[0], plan.x
    places = [Place(at, names.label(key), names.label(key)) for at, key in enumerate(names.keys)]
    series = Series(change.name, change, COLOURS[0], dict(enumerate(map(Cell, change.amounts))))
    ends = [each for role in ("before", "after") if (each := shape.in_role(role))]
    return Grid(places, [series]), [(each.name, Decimal(str(each.column.total))) for each in ends]


def steps_of_comparison(shape: Shape, plan: Plan) -> tuple[Grid, list[tuple[str, Decimal]]]:
    """Return the members that moved most between two periods, the rest as one step, and each period's total."""
    ends = [each for each in (shape.in_role("earlier"), plan.y[0]) if each]
    before, after = ([value or ZERO for value in each.amounts] for each in ends)
    rows, most = sorted(range(shape.count), key=lambda row: -abs(after[row] - before[row])), plan.limit or MAX_STEPS
    names = [" · ".join(each.label(each.keys[row]) for each in plan.x) for row in rows[:most]]
    cells = [Cell(after[row] - before[row], row) for row in rows[:most]]
    if rest := rows[most:]:
        names.append(_("Other"))
        cells.append(Cell(sum((after[row] - before[row] for row in rest), ZERO)))
    series = Series(plan.y[0].name, plan.y[0], COLOURS[0], dict(enumerate(cells)))
    totals = [(each.name, sum(amounts, ZERO)) for each, amounts in zip(ends, (before, after), strict=True)]
    return Grid([Place(at, name, name) for at, name in enumerate(names)], [series]), totals


def waterfall(grid: Grid, totals: Sequence[tuple[str, Decimal]] = ()) -> Json:
    """Steps from the first of two totals to the second, or else from zero to their sum."""
    series, measure = grid.series[0], grid.series[0].measure
    last, level = totals[-1] if totals else (_("Total"), total(series.cells.values()) or ZERO), ZERO
    steps: list[tuple[Place, Cell, bool]] = [(Place(0, name, name), Cell(value), True) for name, value in totals[:1]]
    steps += [(place, series.cells[number], False) for number, place in enumerate(grid.places)]
    steps.append((Place(0, last[0], last[0]), Cell(last[1]), True))
    series = replace(series, cells={number: cell for number, (_place, cell, _whole) in enumerate(steps)})
    grid = Grid([replace(place, at=at) for at, (place, _cell, _whole) in enumerate(steps)], [series], grid.in_order)

    spans, figures = [], []
    for number, (_place, cell, whole) in enumerate(steps):
        value = cell.value or ZERO
        start, sign = ZERO if whole else level, "+" * (value > 0 and not whole)
        level = start + value
        spans.append(Span(number, series, cell, start, level, GREY if whole else FALL if value < 0 else COLOURS[0]))
        figures.append((sign + measure.text(value), sign + measure.short(value, 4)))
    # The bars show steps, so the axis is cut where steps that are small beside the totals would vanish.
    low, high = min(each.end for each in spans), max(each.end for each in spans)
    cut = bool(totals) and high > low and max(low, -high) > 3 * (high - low)
    reach = [low, high, low - (high - low) / 2 if low > 0 else high + (high - low) / 2] if cut else [low, high]
    ticks = vega.round_ticks(reach, zero=not cut)
    spans = [replace(each, start=min(max(each.start, ticks[0]), ticks[-1])) for each in spans]

    plot = Plot(grid, flat=not grid.in_order)
    links = [{"from": each.place, "to": each.place + 1, "end": float(each.end)} for each in spans[:-1]]
    ends = {plot.along: own("from", "place"), f"{plot.along}2": own("to", "place"), plot.across: own("end", "left")}
    tips = [
        vega.tip(place.label, [(series.name, exact, span.colour)])
        for place, span, (exact, _short) in zip(grid.places, spans, figures, strict=True)
    ]
    return plot.spec(
        *plot.frame(tips, bars=True),
        vega.amount_axis("left", "bottom" if plot.flat else "left", measure, ticks),
        decoration(marks("rule", "links", links, **ends, stroke=INK, opacity=0.3)),
        plot.bars(spans),
        plot.figures([(each.place, max(each.start, each.end), *figures[each.place]) for each in spans]),
    )


def scatter(shape: Shape, plan: Plan) -> Json:
    (x,), (y,), by = plan.x, plan.y, plan.series
    members = Counter(by.keys if by else [])
    colours = {key: COLOURS[place] for place, (key, _count) in enumerate(members.most_common(MAX_SERIES))}
    pairs = {row: (a, b) for row, (a, b) in enumerate(zip(x.amounts, y.amounts, strict=True)) if None not in (a, b)}
    dots = []
    for row, (a, b) in pairs.items():
        label = " · ".join(each.label(each.keys[row]) for each in shape.groups[:3])
        lines = [(x.name, x.text(a), ""), (y.name, y.text(b), "")]
        dots.append(
            {"x": float(a or 0), "y": float(b or 0), "row": row, "tip": vega.tip(label, lines)}
            | {"colour": colours.get(by.keys[row], GREY) if by else COLOURS[0]}
            | {"said": f"{label}: {x.text(a)}, {y.text(b)}".removeprefix(": ")}
            | {"unfinished": any(each.unfinished and each.keys[row] == each.unfinished for each in shape.groups)}
        )
    axes = []
    for scale, orient, measure in (("x", "bottom", x), ("y", "left", y)):
        ticks = vega.round_ticks((measure.amounts[row] or ZERO for row in pairs), zero=plan.zero)
        axes.append(vega.amount_axis(scale, orient, measure, ticks, title=measure.name))
    entries = [(by.label(key), colour) for key, colour in colours.items()] if by else []
    points = marks(
        "symbol",
        "dots",
        dots,
        x=own("x", "x"),
        y=own("y", "y"),
        size=60 if len(dots) <= 200 else 20,
        fill=own("colour"),
        fillOpacity=signal("datum.unfinished ? 0.1 : 0.65"),
        stroke=own("colour"),
        strokeWidth=1,
        opacity=signal(FOCUS),
        tooltip=own("tip"),
        description=own("said"),
        ariaRoleDescription="point",
    )
    rest = [(_("Other"), GREY)] * (len(members) > len(colours))
    return vega.spec(*axes, points, vega.legend(entries + rest), height=vega.HEIGHT + 60)
