"""The parts that every Vega spec is made of.

Names and values are only ever data or a scale's range, never part of an expression, so they stay text. Text and lines
are drawn in `currentColor`, so a chart follows the page's theme without being drawn again.
"""

from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

from governance.charts.fields import Field

Json = dict[str, Any]
INK = "currentColor"
HEIGHT = 260
_FONT = {"signal": "font"}
_LABELS = {"labelFont": _FONT, "labelFontSize": 11.5, "labelColor": INK, "labelOpacity": 0.72}
_CONFIG = {
    "axis": {
        **_LABELS,
        "domain": False,
        "ticks": False,
        "labelPadding": 8,
        "gridColor": INK,
        "gridOpacity": 0.1,
        "titleFont": _FONT,
        "titleColor": INK,
        "titleOpacity": 0.72,
        "titleFontWeight": 500,
        "titlePadding": 8,
        "titleLimit": 240,
        "aria": False,
    },
    "legend": {**_LABELS, "orient": "bottom", "direction": "horizontal", "offset": 12, "symbolSize": 70},
    "text": {"font": _FONT, "fontSize": 11.5, "fill": INK},
    "title": {"font": _FONT, "subtitleFont": _FONT, "fontSize": 15, "anchor": "start", "frame": "bounds", "offset": 14},
}
_SIGNALS = [
    {"name": "font", "value": "Pretendard"},
    {"name": "room", "init": "width"},  # the whole picture's, while `width` shrinks to make room for the axes
    {"name": "gutter", "value": 0},  # kept free on the right, for the amounts beside flat bars
    {"name": "focus", "value": None},  # the colour that the pointer is on in the legend
]
FOCUS = "(!focus || focus == datum.colour ? 1 : 0.15)"


def spec(*parts: Json, height: int = HEIGHT) -> Json:
    """Join parts, which have some of the lists `signals`, `data`, `scales`, `axes`, `legends` and `marks`."""
    whole: Json = {
        "width": 640,
        "height": height,
        "padding": 4,
        "autosize": {"type": "fit", "contains": "padding"},
        "config": _CONFIG,
        "signals": _SIGNALS,
    }
    for part in parts:
        for name, items in part.items():
            whole[name] = [*whole.get(name, []), *items]
    return whole | {"signals": list({each["name"]: each for each in whole["signals"]}.values())}  # a part's own wins


def signal(expression: str) -> Json:
    return {"signal": expression}


def own(name: str, scale: str = "") -> Json:
    """A property of the mark's datum."""
    return {"field": name, **({"scale": scale} if scale else {})}


def mark(kind: str, source: str, **channels: Any) -> Json:
    """A channel that is no rule of Vega's is a constant."""
    update = {name: value if isinstance(value, dict | list) else {"value": value} for name, value in channels.items()}
    return {"type": kind, "from": {"data": source}, "encode": {"update": update}}


def marks(kind: str, name: str, values: Sequence[Json], **channels: Any) -> Json:
    """One mark for each of the values."""
    return {"data": [{"name": name, "values": values}], "marks": [mark(kind, name, **channels)]}


def decoration(part: Json) -> Json:
    """Make a part's marks invisible to the pointer and to screen readers."""
    return part | {"marks": [each | {"interactive": False, "aria": False} for each in part["marks"]]}


def linear(name: str, low: float, high: float, extent: object) -> Json:
    return {"name": name, "type": "linear", "domain": [low, high], "range": extent, "zero": False}


def axis(scale: str, orient: str, ticks: dict[float, str], **options: Any) -> Json:
    texts = {"name": f"{scale}_text", "type": "ordinal", "domain": list(ticks), "range": list(ticks.values())}
    labels = {"labels": {"update": {"text": own("value", texts["name"])}}}  # type: ignore[arg-type]
    drawn = {"scale": scale, "orient": orient, "values": list(ticks), "encode": labels}
    return {"scales": [texts], "axes": [drawn | options]}


def amount_axis(scale: str, orient: str, measure: Field, ticks: Sequence[Decimal], **options: Any) -> Json:
    """The ticks are worded here, so that they have the metric's format and Korean's 만 and 억."""
    part = axis(scale, orient, {float(each): measure.short(each, 12) for each in ticks}, labelOverlap=True, **options)
    flat = orient in ("top", "bottom")
    extent = [0, signal("max(10, width - gutter)")] if flat else "height"
    part["scales"].append(linear(scale, float(ticks[0]), float(ticks[-1]), extent))
    part["axes"][0] = {"grid": True, "labelSeparation": 6, "labelFlush": flat} | part["axes"][0]
    return part


def round_ticks(values: Iterable[Decimal], *, zero: bool = True, whole: bool = False) -> list[Decimal]:
    """Return about five round numbers that span the values."""
    spanned = [*values, *[Decimal(0)] * zero] or [Decimal(0)]
    low, high = min(spanned), max(spanned)
    if high - low <= abs(high).scaleb(-10):  # closer than a label could tell
        low, high = (low - abs(low) / 100, high) if high else (low, Decimal(1))  # 100% gets no 101%
    least = max((high - low) / 5, Decimal(whole))
    step = next(size for factor in (1, 2, 5, 10) if (size := Decimal(factor).scaleb(least.adjusted())) >= least)
    first, last = (low / step).to_integral_value(ROUND_FLOOR), (high / step).to_integral_value(ROUND_CEILING)
    return [step * count for count in range(int(first), int(last) + 1)]


def legend(entries: Sequence[tuple[str, str]]) -> Json:
    """Each entry is a name and a colour. A single one needs no legend."""
    if len(entries) < 2:
        return {}
    places = list(range(len(entries)))
    scales = [
        {"name": name, "type": "ordinal", "domain": places, "range": [entry[part] for entry in entries]}
        for part, name in enumerate(["legend_text", "legend_colour"])
    ]
    widest = min(160, max(text_width(name) for name, _colour in entries))
    drawn = {
        "fill": "legend_colour",
        "labelLimit": 160,
        "columns": signal(f"clamp(floor((room - 60) / {widest + 28}), 1, {len(entries)})"),
        "encode": {
            "labels": {"name": "entry", "interactive": True, "update": {"text": own("value", "legend_text")}},
            "symbols": {"name": "swatch", "interactive": True},
        },
    }
    pointing = [
        {"events": "@entry:pointerover, @swatch:pointerover", "update": "scale('legend_colour', datum.value)"},
        {"events": "@entry:pointerout, @swatch:pointerout", "update": "null"},
    ]
    return {"scales": scales, "legends": [drawn], "signals": [{"name": "focus", "value": None, "on": pointing}]}


def text_width(text: str) -> int:
    """Roughly, in pixels at the size of a label."""
    return round(sum(11.5 if letter >= "\u1100" else 6.5 for letter in text))


def tip(title: str, lines: Iterable[tuple[str, str, str]]) -> Json:
    """A tooltip. Each line is a name, an amount and a colour."""
    return {"title": title, "lines": [list(each) for each in lines]}
