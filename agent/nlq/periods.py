"""Reads the dates of a question as a whole: one period, a run of them, or two that are compared."""

from dataclasses import dataclass, replace
from datetime import date

from agent.nlq.dates import Part, When, consecutive
from agent.nlq.grammar import COMPARISONS, TOTALS, Slots, UnreadableError, require
from agent.nlq.tokens import Token, TokenType
from catalog.info import Calendar
from catalog.semantic.calendar import Grain, Period, Span, start_of
from catalog.semantic.names import MONTH_OF_YEAR
from catalog.semantic.query import Compare, Filter, MetricQuery

_POINTS = (TokenType.PERIOD, TokenType.PART, TokenType.EARLIER, TokenType.SAME_EARLIER, TokenType.OVER)
_RELATIVE = (TokenType.EARLIER, TokenType.SAME_EARLIER, TokenType.OVER)


@dataclass(frozen=True)
class Dates:
    period: Period | None = None
    compare: Compare | Period | None = None
    grain: Grain | None = None  # that the dates call for: "2023 and 2024" has a row for each year
    month: Filter | None = None  # of any year


def read_dates(slots: Slots, today: date, calendar: Calendar, previous: MetricQuery | None) -> Dates:
    """`previous` is the query that the question refines. Raise `UnreadableError` unless the dates say one thing."""
    points = [token for phrase in slots.times for token in phrase if token.role in _POINTS]
    grain = slots.grain or (previous.grain if previous else None)
    before = previous.period if previous else None
    compares = slots.has(*COMPARISONS, TokenType.CHANGE, TokenType.OVER)
    named = [each for each in points if each.role not in _RELATIVE]
    relative = {each.meaning: each for each in points if each.role in _RELATIVE}
    require(len(relative) < 2 and not (named and slots.has(TokenType.ALL_TIME, TokenType.NOW)))
    if [each.role for each in points] == [TokenType.PART] and (grain is Grain.YEAR or slots.has(TokenType.ALL_YEARS)):
        part = points[0].meaning
        require(not compares)
        return Dates(month=Filter(MONTH_OF_YEAR, tuple(sorted(str(part.first + n) for n in range(part.months)))))
    require(not (named and slots.has(TokenType.ALL_YEARS)))
    periods = _periods(slots, named, before)
    lasts = [each.meaning for each in named if each.role is TokenType.PERIOD and each.meaning.last]
    if compares and len(lasts) == 1 and (len(periods) == 2 or (before and _is_compared_with(slots))):
        # Beside 2020, "last year" may be 2019.
        other = next((each for each in periods if each != lasts[0].period), before)
        require(other and other.start and other.start >= lasts[0].period.end)
        if lasts[0].last is Grain.YEAR and other and _unit(other, calendar) is not Grain.YEAR:
            return Dates(other, Compare.PREVIOUS_YEAR)
    if relative:
        (word,) = relative.values()
        require(len(periods) < 2)
        if compares and (periods or before or grain or word.role is TokenType.OVER):
            return _with_earlier(word, periods[0] if periods else None, before, grain, calendar)
        require(not periods and not compares)
        return Dates(_earlier(word, before, today, calendar))
    if len(periods) > 1:
        return _listed(slots, periods, today, calendar)
    if periods and _is_compared_with(slots):
        # "Monthly sales vs last year", or as a follow-up "compared with 2023".
        if not before or slots.metrics:
            raise UnreadableError
        return _compared(before, periods[0])
    period = periods[0] if periods else None
    if slots.has(TokenType.CHANGE):
        require(not slots.has(TokenType.DIFFERENCE) or (grain and not slots.sides))  # it may be between two countries
        whole = period or before
        require(grain or (whole and _unit(whole, calendar)))
        require(not (named and named[0].role is TokenType.PERIOD and named[0].meaning.open))  # "growth since 2020"
        return Dates(period, Compare.PREVIOUS_PERIOD)
    return Dates(period)


def _is_compared_with(slots: Slots) -> bool:
    (phrase, *_others) = slots.times
    return phrase[0].role is TokenType.VERSUS or phrase[-1].role is TokenType.AGAINST or _is_followed_by_compare(slots)


def _is_followed_by_compare(slots: Slots) -> bool:
    """ "월별 매출 작년 비교" leaves a side unsaid, unless the question lists other sides."""
    return slots.has(TokenType.COMPARE) and slots.dates_last


def _periods(slots: Slots, named: list[Token], before: Period | None) -> list[Period]:
    """A month or quarter with no year takes the year that is said beside it, or else the one before."""
    whens: list[When] = [each.meaning for each in named if each.role is TokenType.PERIOD]
    if len(named) == 1 and whens and whens[0].ends and slots.has(TokenType.CHANGE) and not slots.grain:
        return list(whens[0].ends)  # "from 2024 to 2025"
    if len(whens) == len(named):
        return [each.period for each in whens]
    known: list[Period | None] = [each.period for each in whens] or [before]
    years = {day.year if day else None for each in known for day in ((each.start, each.last) if each else (None,))}
    year = years.pop()
    require(year and not years)
    assert year
    whole = Part(1, 12).of(year)
    periods = [each.meaning.of(year) if each.role is TokenType.PART else each.meaning.period for each in named]
    if before and before.start and not whens and before != whole:  # after December, "January" may be the next one
        edges = [(before.end, each.start) for each in periods] + [(each.end, before.start) for each in periods]
        require(
            _unit(before, Calendar()) is None or named[0].meaning.months > 3 or (whole.end, whole.start) not in edges
        )
    if whole in periods:  # "Q1 sales in 2024"
        require(len(slots.times) == 2)
        slots.times = [phrase for phrase in slots.times if any(each.role is TokenType.PART for each in phrase)]
    return [each for each in periods if each != whole]


def _unit(period: Period, calendar: Calendar) -> Grain | None:
    """Return the grain of which it is exactly one period."""
    start = period.start
    fitting = (
        g for g in Grain if start and start_of(start, g, calendar) == start and g.span.after(start) == period.end
    )
    return next(fitting, None)


def _earlier(word: Token, before: Period | None, today: date, calendar: Calendar) -> Period:
    unit: Grain = word.meaning
    if not before:
        require(word.role is TokenType.EARLIER)
        start = start_of(today, unit, calendar)
        return Period((-unit.span).after(start), start)
    own = _unit(before, calendar)
    # After March, "the previous year" may be all of it.
    require((own and own.span == unit.span) or (word.role is TokenType.SAME_EARLIER and before.start))
    return before.moved(-unit.span)


def _with_earlier(
    word: Token, period: Period | None, before: Period | None, grain: Grain | None, calendar: Calendar
) -> Dates:
    unit: Grain = word.meaning
    whole = period or before
    own = whole and _unit(whole, calendar)
    if unit is Grain.YEAR:
        long = not (whole and whole.start and whole.end) or unit.span.after(whole.start) < whole.end
        return Dates(period, Compare.PREVIOUS_YEAR, unit if long and not grain else None)
    require(grain in (None, unit))
    if not grain and own is not unit:
        require(word.role is TokenType.OVER and not (own and _days(own.span) < _days(unit.span)))
        return Dates(period, Compare.PREVIOUS_PERIOD, unit)
    return Dates(period, Compare.PREVIOUS_PERIOD)


def _days(span: Span) -> int:
    return span.days + 30 * span.months


def _listed(slots: Slots, periods: list[Period], today: date, calendar: Calendar) -> Dates:
    compares = slots.has(*COMPARISONS, TokenType.CHANGE)
    require(len(slots.times) == 1 or (compares and len(slots.conditions) < 2 and len(slots.metrics) < 2))
    require(compares or not any(each.role in (TokenType.TO, TokenType.BETWEEN) for each in slots.times[0]))
    require(compares or not slots.has(*TOTALS))  # a total may be of each, or of them all
    require(all(each.start and each.end for each in periods))
    periods = sorted(periods, key=lambda each: each.start or date.min)
    run = consecutive(periods)
    if run and _unit(periods[0], calendar) and not (slots.has(TokenType.CHANGE, TokenType.AGAINST) or slots.share):
        # "This month vs last month" must not set a few days against a whole month.
        later = periods[-1]
        if (
            compares
            and not slots.grain
            and len(periods) == 2
            and (later.start or today) <= today < (later.end or today)
        ):
            return Dates(later, Compare.PREVIOUS_PERIOD)
        return Dates(run[0], grain=run[1])
    require(compares and len(periods) == 2)
    return _compared(periods[1], periods[0])


def _compared(period: Period, other: Period) -> Dates:
    """The two must be equally long. The earlier is what the later is compared with."""
    if not (period.start and period.end and other.start and other.end):
        raise UnreadableError
    if period.start < other.start:
        return _compared(other, period)
    lengths = (period.end - period.start).days, (other.end - other.start).days
    whole_months = {day.day for day in (period.start, period.end, other.start, other.end)} == {1}
    require(other.end <= period.start and abs(lengths[0] - lengths[1]) <= 3 * whole_months)
    return Dates(period, replace(other, relative=""))
