"""From a result and a saved chart to what a page shows."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from django.utils.translation import gettext as _

from governance.charts import plots, summaries
from governance.charts.choice import Plan, Shape, plan_chart
from governance.charts.fields import Column, Rows, printable
from governance.charts.grid import arrange
from governance.charts.spec import Chart, ChartType, Unfit
from governance.charts.vega import Json


@dataclass(frozen=True)
class Drawing:
    type: ChartType
    vega: Json | None = None
    pivot: Json | None = None
    notes: list[str] = field(default_factory=list)  # what a reader must know of the picture
    unfit: str = ""  # why the chart that was asked for gave way to the automatic one
    columns: list[Json] = field(default_factory=list)  # each one's name and role, for the editor
    chosen: Json = field(default_factory=dict)  # the positions of the columns in `x`, `series` and `y`


def draw(result: Rows | Mapping[str, Any], chart: Chart | Mapping[str, Any] | None = None) -> Drawing:
    """In the active language. A saved chart outlives changes to its query, so one that does not fit is no error."""
    shape, asked, unfit = Shape(Rows.model_validate(result)), Chart.parse(chart), ""
    drawing = Drawing(ChartType.TABLE)
    for attempt in dict.fromkeys([asked, Chart(type=asked.type), Chart()]) if shape.count else ():
        try:
            drawing = _draw(shape, plan_chart(shape, attempt))
            break
        except Unfit as error:
            unfit = unfit or printable(error.message) * (attempt != Chart())
    roles = {**dict.fromkeys(shape.labels, "dimension"), **dict.fromkeys(shape.measures, "measure")}
    columns = [{"name": each.name, "role": "time" if each.is_time else roles.get(each)} for each in shape.fields]
    return replace(drawing, unfit=unfit, columns=columns)


def vega_json(columns: list[Column], rows: Sequence[Sequence[object]], chart: Chart) -> str:
    """For a template that charts Steward's own records. It is empty if there is nothing to draw."""
    spec = draw(Rows(columns=columns, rows=list(map(list, rows))), chart).vega
    return json.dumps(spec) if spec else ""


def _draw(shape: Shape, plan: Plan) -> Drawing:
    kind, spec, table, notes = plan.type, None, None, []
    if kind is ChartType.TABLE:
        return Drawing(kind)
    if kind is ChartType.SCATTER:
        spec = plots.scatter(shape, plan)
    elif kind is ChartType.WATERFALL and shape.is_change:
        spec = plots.waterfall(*plots.steps_of_change(shape, plan))
    elif kind is ChartType.WATERFALL and shape.is_comparison and plan.x and plan.y[0] in shape.metrics:
        spec = plots.waterfall(*plots.steps_of_comparison(shape, plan))
    elif kind is ChartType.FIGURE and not plan.x:
        spec = summaries.figure(list(summaries.figures_of_row(shape, plan)))
    else:
        grid = arrange(plan)
        notes = grid.notes
        if kind is ChartType.FIGURE:
            spec = summaries.figure(list(summaries.figures_over_time(shape, grid)))
        elif kind is ChartType.PIVOT:
            table = summaries.pivot(plan, grid)
        elif kind is ChartType.DONUT:
            spec = summaries.donut(grid)
        else:
            spec = plots.waterfall(grid) if kind is ChartType.WATERFALL else plots.cartesian(plan, grid)
            if plan.time and any(place.unfinished for place in grid.places):
                period = plan.time.label(plan.time.unfinished, brief=True)
                notes.append(_("%(period)s is incomplete, and is drawn dashed.") % {"period": period})
    if shape.truncated:
        notes.append(_("Only the first %(count)d rows are drawn.") % {"count": shape.count})
    if spec:
        names = ", ".join(each.name for each in plan.y)
        spec["description"] = _("Chart of %(column)s") % {"column": names}
    x, y = ([each.position for each in fields] for fields in (plan.x, plan.y))
    return Drawing(kind, spec, table, notes, chosen={"x": x, "y": y, "series": plan.series and plan.series.position})
