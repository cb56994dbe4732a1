"""The quality page: each table's score, and one table's trend and rules."""

from collections import Counter
from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from catalog.info import Format
from governance.access import access_of
from governance.actors import Actor
from governance.charts.drawing import vega_json
from governance.charts.fields import Column
from governance.charts.spec import Chart, ChartType
from governance.models import Role
from governance.workbench import pipelines, quality
from governance.workbench.models.quality import Status
from governance.workbench.quality.checks import PIPELINE
from governance.workbench.quality.selectors import Point
from portal.http.context import requested_page
from portal.pages.outcomes import page, reporting

TABLES_PER_PAGE = 25
SPARK_WIDTH, SPARK_HEIGHT = 96, 20


@page
def scores(request: HttpRequest, actor: Actor) -> HttpResponse:
    source, table = request.GET.get("catalog", ""), request.GET.get("table", "")
    sources = list(access_of(actor).sources)
    # A steward may run the checks of a source in which they are granted nothing.
    reports = quality.reports_for(actor, source, table) if source in ("", *sources) else []
    listed = requested_page(request, reports, TABLES_PER_PAGE)
    quality.add_trends(listed)
    counts = Counter(report.status for report in reports)
    runs = [each for each in pipelines.list_pipelines(actor, PIPELINE) if source in ("", each.subject.name)]
    context = {
        "catalog": source,
        "table": table,
        "page": listed,
        "rows": [(report, _sparkline(report)) for report in listed],
        "counts": [(status, counts[status]) for status in Status if counts[status]],
        "pipelines": runs,
        "running": any(each.last_run and each.last_run.unfinished for each in runs),
        "curates": actor.has_role(Role.STEWARD),
    }
    if table and len(reports) == 1:
        trend = _trend(reports[0].trend)
        return render(request, "pages/quality_table.html", context | {"report": reports[0], "trend": trend})
    return render(request, "pages/quality.html", context)


def _sparkline(report: quality.TableReport) -> str:
    """The points of an SVG line, from the table's lowest score up to 100."""
    percents = [point.percent for point in report.trend]
    if len(percents) < 2:
        return ""
    across, down = SPARK_WIDTH / (len(percents) - 1), SPARK_HEIGHT / max(100 - min(percents), 1)
    return " ".join(f"{at * across:.1f},{(100 - percent) * down:.1f}" for at, percent in enumerate(percents))


@require_POST
@page
def run(request: HttpRequest, actor: Actor) -> HttpResponse:
    with reporting(request):
        quality.run_checks(actor, request.POST.get("source", ""))
    return redirect(reverse("quality", query=request.GET))


urlpatterns = [path("quality", scores, name="quality"), path("quality/run", run, name="quality_run")]


def _trend(scores: Sequence[Point]) -> str:
    by_time = {f"{timezone.localtime(at):%Y-%m-%d %H:%M:%S}": percent for at, percent in scores}
    score = Column(name=_("Score"), type="float", role="metric", format=Format(unit="%"))
    columns = [Column(name="", type="timestamp", role="time"), score]
    return vega_json(columns, list(by_time.items()), Chart(type=ChartType.LINE, zero=False)) if len(scores) > 1 else ""
