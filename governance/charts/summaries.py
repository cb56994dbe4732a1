"""The charts without axes: a figure with its change and a sparkline, a donut, and a pivot table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from math import tau

from django.utils.translation import gettext as _

from governance.charts import vega
from governance.charts.choice import Plan, Shape
from governance.charts.fields import Field
from governance.charts.grid import COLOURS, GREY, Cell, Grid, Series, total
from governance.charts.vega import Json, decoration, marks, own, signal

MIN_LABELLED_SHARE = 0.03


@dataclass(frozen=True)
class Figure:
    measure: Field
    caption: str
    value: Decimal | None
    change: str = ""
    trend: Sequence[Json] = ()


def figures_of_row(shape: Shape, plan: Plan) -> Iterator[Figure]:
    for measure in plan.y:
        value, earlier = measure.amounts[0], _earlier(shape, measure)
        change = _against_earlier(measure, value, earlier.amounts[0]) if earlier else ""
        yield Figure(measure, measure.name, value, change)


def figures_over_time(shape: Shape, grid: Grid) -> Iterator[Figure]:
    """The latest period. An unfinished one is not set against a whole one, unless the query compared like with like."""
    last = len(grid.places) - 1
    for series in grid.series:
        measure, cell, earlier = series.measure, series.cells[last], _earlier(shape, series.measure)
        if earlier and cell.row is not None:
            change = _against_earlier(measure, cell.value, earlier.amounts[cell.row])
        elif last and (before := series.cells[last - 1].value) is not None:
            than = {"period": grid.places[last - 1].tick, "amount": measure.text(before)}
            if grid.places[last].unfinished or cell.value is None:
                change = "%(period)s: %(amount)s" % than  # noqa: UP031
            else:
                change = _("%(change)s vs %(period)s") % (than | {"change": _change(measure, cell.value, before)})
        else:
            change = ""
        caption = f"{measure.name} · {grid.places[last].label}"
        yield Figure(measure, caption, cell.value, change, list(_sparkline(grid, series)))


def _earlier(shape: Shape, measure: Field) -> Field | None:
    """A comparison adds one such column for each metric, in the same order."""
    metrics, earlier = ([each for each in shape.fields if each.column.role == role] for role in ("metric", "earlier"))
    return dict(zip(metrics, earlier, strict=False)).get(measure)


def _against_earlier(measure: Field, value: Decimal | None, before: Decimal | None) -> str:
    if value is None or before is None:
        return ""
    return _("%(change)s from %(amount)s") % {"change": _change(measure, value, before), "amount": measure.text(before)}


def _change(measure: Field, value: Decimal, before: Decimal) -> str:
    """It has no colour, because a rise is not good news for every metric."""
    arrow, size = "▲ " if value > before else "▼ " if value < before else "", abs(value - before)
    if measure.format.style == "percent":
        return arrow + _("%(points)s pp") % {"points": _in_hundredths(size)}
    return arrow + (f"{_in_hundredths(size / abs(before))}%" if before else measure.text(size))


def _in_hundredths(share: Decimal) -> str:
    """With one decimal, or as many as it takes for a small change not to read as none."""
    hundredths = 100 * share
    if 0 < hundredths < Decimal("0.0001"):
        return "<0.0001"
    first_digit = -Decimal(f"{hundredths:.0e}").adjusted() if hundredths else 0
    return f"{hundredths:,.{max(1, first_digit)}f}"


def _sparkline(grid: Grid, series: Series) -> Iterator[Json]:
    """Its stretches, in shares of its width and height."""
    points = [(grid.places[place], float(cell.value)) for place, cell in series.cells.items() if cell.value is not None]
    if len(points) < 3:
        return
    first, length = points[0][0].at, points[-1][0].at - points[0][0].at or 1
    low, high = min(value for _place, value in points), max(value for _place, value in points)
    for pair in pairwise(points):
        x, x2 = ((place.at - first) / length for place, _value in pair)
        y, y2 = ((value - low) / (high - low) if high > low else 0.5 for _place, value in pair)
        yield {"x": x, "x2": x2, "y": y, "y2": y2, "unfinished": any(place.unfinished for place, _value in pair)}


def figure(figures: Sequence[Figure]) -> Json:
    """Side by side. An amount is rounded only where it would otherwise be too small to read."""
    texts, stretches = [], []
    for place, each in enumerate(figures):
        exact = each.measure.text(each.value)
        short = exact if each.value is None else min(exact, each.measure.short(each.value, 4), key=len)
        texts.append({"place": place, "caption": each.caption, "change": each.change, "exact": exact, "short": short})
        texts[-1]["tip"] = vega.tip(each.caption, [(each.change, exact, "")])
        stretches += [stretch | {"place": place} for stretch in each.trend]
    exact_em, short_em = (max(vega.text_width(str(each[key])) for each in texts) / 10.5 for key in ("exact", "short"))
    changes = any(each.change for each in figures)
    used = 66 + 20 * changes
    sizes = [
        {"name": "column", "update": f"(width + 20) / {len(figures)}"},
        {"name": "exact", "update": f"(column - 20) / {exact_em} >= 22"},
        {"name": "size", "update": f"min(34, (column - 20) / (exact ? {exact_em} : {short_em}))"},
        {"name": "trend", "update": f"clamp(height - {used + 12}, 0, 70)" if stretches else "0"},
        {"name": "top", "update": f"max(0, (height - {used + 12} - trend) / 2)"},
    ]
    left = {"x": signal("column * datum.place"), "limit": signal("column - 16"), "baseline": "top"}
    large = {"fontSize": signal("size"), "fontWeight": 600, "text": signal("exact ? datum.exact : datum.short")}
    lines = [
        vega.mark("text", "texts", **left, y=signal("top + 2"), text=own("caption"), fontSize=13, opacity=0.72),
        vega.mark("text", "texts", **left, y=signal("top + 24"), **large, tooltip=own("tip")),
        vega.mark("text", "texts", **left, y=signal("top + 66"), text=own("change"), fontSize=13),
    ]
    ends = {x: signal(f"column * datum.place + 2 + (column - 24) * datum.{x}") for x in ("x", "x2")}
    ends |= {y: signal(f"top + {used + 10} + trend * (1 - datum.{y})") for y in ("y", "y2")}
    dashes = signal("datum.unfinished ? [2, 4] : [1, 0]")
    trend = marks("rule", "trend", stretches, **ends, stroke=COLOURS[0], strokeWidth=2, strokeCap="round")
    trend["marks"][0]["encode"]["update"]["strokeDash"] = dashes
    part = {"signals": sizes, "data": [{"name": "texts", "values": texts}], "marks": lines}
    drawn = vega.spec(part, decoration(trend), height=used + (70 if stretches else 8))
    return drawn | {"autosize": {"type": "none", "contains": "padding"}}


def donut(grid: Grid) -> Json:
    (series,) = grid.series
    measure, whole, reached, slices = series.measure, total(series.cells.values()) or Decimal(1), 0.0, []
    for number, cell in series.cells.items():
        place, share = grid.places[number], float((cell.value or 0) / whole)
        colour, text = GREY if place.other else COLOURS[number], f"{measure.text(cell.value)} ({share:.1%})"
        slices.append(
            {"from": tau * reached, "to": tau * (reached + share), "colour": colour, "row": cell.row}
            | {"share": f"{share:.0%}" * (share >= MIN_LABELLED_SHARE), "unfinished": place.unfinished}
            | {"said": f"{place.label}: {text}", "tip": vega.tip(place.label, [(series.name, text, colour)])}
        )
        reached += share
    middle = {"x": signal("width / 2"), "y": signal("height / 2")}
    centred = middle | {"align": "center", "baseline": "middle"}
    ring = marks(
        "arc",
        "slices",
        slices,
        **middle,
        startAngle=own("from"),
        endAngle=own("to"),
        padAngle=0.012,
        outerRadius=signal("radius"),
        innerRadius=signal("radius * 0.62"),
        fill=own("colour"),
        fillOpacity=signal("datum.unfinished ? 0.3 : 1"),
        opacity=signal(vega.FOCUS),
        tooltip=own("tip"),
        description=own("said"),
        ariaRoleDescription="slice",
    )
    outside = {"radius": signal("radius + 16"), "theta": signal("(datum.from + datum.to) / 2")}
    shares = decoration({"marks": [vega.mark("text", "slices", **centred, **outside, text=own("share"))]})
    sums = [{"text": min(measure.text(whole), measure.short(whole, 4), key=len)}] * bool(measure.additive)
    size = signal("clamp(radius / 4.6, 9, 22)")
    return vega.spec(
        {"signals": [{"name": "radius", "update": "max(10, min(width, height) / 2 - 26)"}]},
        ring,
        shares,
        marks("text", "whole", sums, **centred, text=own("text"), fontSize=size, fontWeight=600),
        vega.legend([(grid.places[number].label, str(each["colour"])) for number, each in enumerate(slices)]),
        height=vega.HEIGHT + 40,
    )


def pivot(plan: Plan, grid: Grid) -> Json:
    """Rows of cells, each with its text, its `heat` from 0 to 1, and the result's `row`. Totals are sums."""
    measure = plan.y[0]
    most = max(abs(float(cell.value or 0)) for series in grid.series for cell in series.cells.values()) or 1

    def shown(cell: Cell) -> Json:
        return {"text": measure.text(cell.value), "heat": round(abs(float(cell.value or 0)) / most, 2), "row": cell.row}

    def line(label: str, cells: list[Cell], *, sums: bool = False) -> Json:
        drawn = [{"text": measure.text(cell.value)} if sums else shown(cell) for cell in cells]
        return {"label": label, "cells": drawn + [{"text": measure.text(total(cells))}] * grid.adds_up}

    rows = [
        line(place.label, [series.cells.get(number, Cell(None)) for series in grid.series])
        for number, place in enumerate(grid.places)
    ]
    sums = [Cell(total(series.cells.values())) for series in grid.series]
    return {
        "corner": " · ".join(each.name for each in plan.x),
        "columns": [series.name for series in grid.series] + [_("Total")] * grid.adds_up,
        "rows": rows,
        "totals": line(_("Total"), sums, sums=True) if grid.adds_up else None,
    }
