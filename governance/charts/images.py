"""Draws a chart as a PNG with no browser, for e-mail and Slack."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from governance.charts.drawing import draw
from governance.charts.fields import printable
from governance.charts.spec import Chart, ChartType

PADDING = 16


def png(
    result: Mapping[str, Any], chart: Chart | Mapping[str, Any] | None = None, *, title: str = "", width: int = 640
) -> bytes | None:
    """In the active language, with two pixels to a point. Return None for a result that reads best as text."""
    drawing = draw(result, chart)
    if not drawing.vega or (drawing.type is ChartType.FIGURE and len(result["rows"]) == 1):
        return None
    spec: dict[str, Any] = drawing.vega | {"width": width, "background": "white", "padding": PADDING}
    spec["height"] += 2 * PADDING
    if (title or drawing.notes) and drawing.type is not ChartType.FIGURE:  # a figure has its own caption
        spec["title"] = {"text": printable(title), "subtitle": drawing.notes, "limit": width - 2 * PADDING}
        spec["height"] += 30 + 16 * len(drawing.notes)
    image: bytes = _converter().vega_to_png(spec, scale=2, allowed_base_urls=[])
    return image


@cache
def _converter() -> ModuleType:
    import vl_convert  # it holds a JavaScript engine, which only a process that draws should load

    # Servers seldom have a font with Hangul.
    vl_convert.register_font_directory(str(Path(__file__).with_name("fonts")))
    return vl_convert
