"""Turns an answer into a tile. It takes the question and its query, and never the answer's text or rows."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from agent.models import Result, Turn
from agent.nlq.dates import DateReader, When
from catalog.errors import Invalid, NotFound
from catalog.info import Calendar
from catalog.semantic.calendar import Grain, Period, relative_period
from catalog.semantic.query import MetricQuery, RecordQuery
from catalog.text.normalize import spell
from governance.access import Access, access_of
from governance.actors import Actor
from governance.workbench.boards import questions
from governance.workbench.boards.running import rename_columns
from governance.workbench.models.boards import TITLE_CHARS

TURNS_READ = 20  # of a thread, for the words of a period that a follow-up has kept
# A phrase is read again on a day in another year, quarter, month and week, to see whether and how it moves.
LATER = timedelta(days=500)


def tile_of(actor: Actor, result_id: UUID, chart: dict[str, Any] | None = None) -> dict[str, Any]:
    """Return the arguments of `boards.services.new_tile`. `chart` replaces the answer's own."""
    access = access_of(actor)
    result = Result.objects.filter(pk=result_id, turn__user=actor.user.pk).defer("rows").select_related("turn").first()
    if result is None or not access.matches(result.fingerprint):
        raise NotFound(_("This answer is no longer available. Ask the question again."))
    if not result.sql:
        raise Invalid(_("This table does not come from a query, so it cannot be pinned or shared."))
    places = {column["name"]: f"#{place}" for place, column in enumerate(result.columns)}
    chart = getattr(result, "chart", None) if chart is None else chart
    contents = {"title": result.turn.message[:TITLE_CHARS], "chart": rename_columns(chart, places)}
    if query := _query_of(access, result):
        return contents | {"query": query}
    return contents | {"source": result.source, "sql": result.sql}


def _query_of(access: Access, result: Result) -> MetricQuery | RecordQuery | None:
    turn = result.turn
    asked_on = timezone.localdate(turn.created_at)
    given = {"counted": False} | result.query if result.query and "list" in result.query else result.query
    if "source" in turn.reading and turn.results.count() == 1:
        # The result's own query is cut to the days that had data, and lacks a count or a scope.
        ranks_periods = given and "grain" in given and "bottom" in given
        given = given if ranks_periods else turn.reading | ({"fill": True} if given and "fill" in given else {})
    query = questions.restored(access, given, asked_on) if given else None
    if isinstance(query, RecordQuery) and query.activity:
        return replace(query, activity=_moving(query.activity, turn, asked_on))
    return _moving(query, turn, asked_on) if isinstance(query, MetricQuery) else query


def _moving(query: MetricQuery, turn: Turn, asked_on: date) -> MetricQuery:
    """The parser and a model both answer "last month" with its dates. A tile has to keep the words."""
    earlier = turn.thread.turns.filter(created_at__lte=turn.created_at).order_by("-created_at")
    messages = list(earlier.values_list("message", flat=True)[:TURNS_READ])
    calendar = query.source.calendar

    def as_said(period: Period) -> Period:
        meanings = (pair for message in messages for pair in _periods_in(message, asked_on, calendar))
        later = next((later for now, later in meanings if now == period), period)
        if period.relative or later == period:
            return period
        for phrase in _phrases(period):
            if [relative_period(phrase, day, calendar) for day in (asked_on, asked_on + LATER)] == [period, later]:
                return replace(period, relative=phrase)
        return Period(period.start, None) if later.start == period.start else period  # "since 2024"

    period = query.period and as_said(query.period)
    compare = as_said(query.compare) if isinstance(query.compare, Period) else query.compare
    return replace(query, period=period, compare=compare)


def _periods_in(message: str, day: date, calendar: Calendar) -> Iterator[tuple[Period, Period]]:
    """Each period that it names, as it is meant on that day and as it would be meant later."""
    text = spell(message).text
    now, later = DateReader(text, day, calendar), DateReader(text, day + LATER, calendar)
    for start in range(len(text)):
        moved = {end: meaning.period for end, meaning in later.at(start) if isinstance(meaning, When)}
        yield from ((each.period, moved[end]) for end, each in now.at(start) if isinstance(each, When) and end in moved)


def _phrases(period: Period) -> Iterator[str]:
    """Those that could stand for a period of this length."""
    days = (period.end - period.start).days if period.start and period.end else 0
    yield from ("today", "yesterday")
    for grain in Grain:
        unit = grain.value.replace("_", " ")
        yield from (f"this {unit}", f"last {unit}", f"{unit} to date")
        if 0 < (count := round(days / (grain.span.days + 30.44 * grain.span.months))) < 1000:
            yield from (f"last {count} {unit}s", f"last {count} full {unit}s")
