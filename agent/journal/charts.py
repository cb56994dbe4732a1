"""Gives an answer the chart that was asked for."""

from django.utils.translation import gettext as _

from agent.journal.writer import Journal
from agent.models import Result, Turn
from catalog.errors import Invalid, Refused
from governance.access import Access
from governance.charts.drawing import Drawing, draw
from governance.charts.spec import Chart


def last_result(journal: Journal, access: Access) -> Result:
    """Return the turn's last query result, or else that of the answer just before it."""
    turn = journal.turn
    journal.show_deferred()
    if own := [each for each in journal.results if each.sql]:
        return own[-1]
    earlier = Turn.objects.filter(thread=turn.thread_id, created_at__lte=turn.created_at).exclude(pk=turn.pk)
    last = earlier.exclude(message="").last()  # a notice has no message
    if not (last and (result := last.results.exclude(sql="").last())):
        raise Invalid(_("There is no result to draw. Ask a question about the data first."), code="no_result")
    if not (access.matches(result.fingerprint) and access.matches(last.fingerprint)):
        raise Refused(_("Your access has changed since this result was stored. Run it again."), code="result_withheld")
    return result


def drawing_of(result: Result, chart: Chart) -> Drawing:
    return draw({name: getattr(result, name) for name in ("columns", "rows", "truncated", "sql")}, chart)


def show_as(journal: Journal, result: Result, chart: Chart) -> None:
    """An earlier answer keeps its own chart, and its rows are shown again. No query runs."""
    if result in journal.results:
        result.chart = chart.json_value()
        journal.defer_write(lambda: Result.objects.filter(pk=result.pk).update(chart=result.chart))
        return
    kept = ("source", "sql", "template", "columns", "rows", "truncated", "level", "personal", "fingerprint")
    copy = Result(turn=journal.turn, **{name: getattr(result, name) for name in kept}, chart=chart.json_value())
    copy.query = result.query if result.sql == result.template else None  # a placeholder is no value to drill into
    copy.title = result.title or result.turn.message
    journal.add(copy)
    journal.depend_on(result.turn.fingerprint)  # its caveats may quote its other results
    journal.caveats(*result.turn.caveats)
