"""Reads a chart out of a message, with no model: "revenue by region as a pie", or "as a pie" after an answer."""

from django.utils.translation import gettext as _

from agent.journal.charts import drawing_of, last_result, show_as
from agent.journal.writer import Journal
from agent.markdown import as_text
from agent.models import Turn
from agent.nlq.charts import chart_request
from agent.tool_registry import ToolContext
from catalog.errors import Invalid
from governance.charts.spec import Chart, ChartType


def note_chart(journal: Journal) -> None:
    """Whichever route answers the rest of the question, its results get the chart."""
    asked = None if journal.turn.command else chart_request(journal.turn.message)
    if asked and asked.question:
        journal.chart, journal.question = asked.chart.json_value(), asked.question


def answer_with_chart(context: ToolContext, journal: Journal) -> bool:
    asked = chart_request(journal.turn.message)
    if not asked or asked.question:
        return False
    try:
        result, chart = last_result(journal, context.access), asked.chart
    except Invalid as error:
        journal.text(error.message)
        journal.conclude(Turn.Confidence.MEDIUM)
        return True
    if not chart.type and drawing_of(result, chart).type is ChartType.TABLE:
        chart = Chart(type=ChartType.BAR)
    unfit, earlier = drawing_of(result, chart).unfit, result.turn
    show_as(journal, result, Chart.parse(result.chart) if unfit else chart)
    journal.text(as_text(unfit) or _("This is the same result, drawn as you asked."))
    # It is the same answer, so it keeps its badge, and the next message can still refine its question.
    same = {name: getattr(earlier, name) for name in ("route", "reading", "suggestions", "tools")}
    journal.conclude(Turn.Confidence(earlier.confidence), **same)
    return True
