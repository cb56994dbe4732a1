"""Gives a query's dates back the words that they came from, so that a stored "last month" moves with time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta

from agent.nlq.dates import DateReader, When
from catalog.info import Calendar
from catalog.semantic.calendar import Grain, Period, relative_period
from catalog.semantic.query import MetricQuery, RecordQuery
from catalog.text.normalize import spell

# A phrase is read again on a day in another year, quarter, month and week, to see whether and how it moves.
LATER = timedelta(days=500)


def with_relative_dates(
    query: MetricQuery | RecordQuery, messages: Sequence[str], asked_on: date
) -> MetricQuery | RecordQuery:
    """`messages` led to the query, the latest first. The parser and a model both answer them with fixed dates."""
    if isinstance(query, MetricQuery):
        return _moving(query, messages, asked_on)
    return replace(query, activity=query.activity and _moving(query.activity, messages, asked_on))


def _moving(query: MetricQuery, messages: Sequence[str], asked_on: date) -> MetricQuery:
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
