"""Says which days' rows count for each period of a result, given a measure's offsets and window and a comparison.

Most measures count each row once, for a day that follows from the row's own date. The others are joined to a calendar,
in which each day has the range of days that count for it.
"""

from collections.abc import Iterator
from datetime import date
from functools import reduce

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.semantic.calendar import ALL_TIME, DAY, ONE_DAY, Grain, Period, Span, end_of, start_of, start_sql
from catalog.semantic.planner import Branch, Plan, whole_groups
from catalog.semantic.select import Cte, Select, Statement

MAX_CALENDAR_ROWS = 40_000


def calendar(statement: Statement, first: date, end: date, step: Span) -> Select:
    """The days from `first`, a step apart, that come before `end`: made in the query, so the source needs no table."""
    if step.months:
        count = -(-((end.year - first.year) * 12 + end.month - first.month + (end.day > first.day)) // step.months)
    else:
        count = -(-(end - first).days // step.days)
    if count > MAX_CALENDAR_ROWS:
        message = _("This query needs a calendar of %(count)d rows, and the limit is %(most)d. Give closer dates.")
        raise Invalid(message % {"count": count, "most": MAX_CALENDAR_ROWS}, code="query_too_large")
    numbers, dates = statement.numbers(count), statement.dates
    add = dates.add_months if step.months else dates.add_days
    return Select(
        {"day": add.format(dates.literal.format(first), f"{step.months or step.days} * {numbers['n']}")}, numbers.name
    )


class Timeline:
    def __init__(self, statement: Statement, plan: Plan, branch: Branch) -> None:
        self.statement, self.dates, self.calendar = statement, statement.dates, statement.source.calendar
        self.query, self.timing = query, timing = plan.query, plan.timing
        self.shifts, self.window = branch.lead.shifts, branch.lead.window
        self.spans = [each for each in self.shifts if isinstance(each, Span)]
        self.starts = [each for each in self.shifts if isinstance(each, Grain)]
        # When periods are each other's shares, their whole is one figure for them all.
        self.grain = None if branch.whole and query.grain not in whole_groups(query) else query.grain
        self.lag = timing.lag if branch.earlier else Span()
        self.period = timing.earlier if branch.earlier and timing.earlier else timing.period
        if self.shifts and timing.as_of and not query.compare:  # or a month to date meets a whole one
            self.period = self.period.until(timing.as_of + DAY)

    @property
    def needs_calendar(self) -> bool:
        """Whether a row can count for several periods. A month before 30 and 31 March is one and the same day."""
        by_day_across_months = self.grain is Grain.DAY and any(each.months for each in self.spans)
        return bool(self.grain and (self.window or self.starts or by_day_across_months))

    def bucket(self, day: str, *spans: Span) -> str:
        """The period of the result that a day counts for, once these spans are added."""
        assert self.grain
        spans = tuple(each for each in (*spans, self.lag) if each != Span())
        if self.grain.span.months and all(each.months for each in spans):
            return start_sql(day, self.grain, self.calendar, self.dates, sum(each.months for each in spans))
        day = self._later(self.dates.start_of["day"].format(day), spans) if spans else day
        return start_sql(day, self.grain, self.calendar, self.dates)

    def skip_leap_day(self, day: str) -> list[str]:
        """29 February has no day in the next year, and must not be added to the 28th."""
        if not (self.lag.months and self.grain is Grain.DAY):
            return []
        return [f"{self._later(day, (self.lag, -self.lag))} = {day}"]

    def _later(self, day: str, spans: tuple[Span, ...]) -> str:
        return reduce(lambda sql, span: span.sql(sql, self.dates), spans, day)

    # Without a calendar.

    def own_days(self) -> Period:
        """The days whose rows are read."""
        if not (self.window or self.starts):
            return reduce(lambda period, span: period.moved(-span, self.grain), self.spans, self.period)
        # There is one figure, as of one day.
        day = self._last_day_so_far() if self.window else self.period.start
        if not day and not (self.shifts or self._has_first_day):
            return ALL_TIME
        return self.days_read(day or self.timing.today, day or self.timing.today)

    def counted_for(self, day: str) -> str:
        """The day that a row of this day counts for."""
        return self._later(day, tuple(reversed(self.spans)))

    # With one.

    def days_asked(self) -> tuple[date, date]:
        """The calendar's first and last day. An open period is closed where the data has no more to give."""
        assert self.grain
        extent, today = self.timing.extent, self.timing.today
        first = self.period.start or start_of(extent.first or today, self.grain, self.calendar)
        if self.query.period and (last := self._last_day_so_far()):
            return first, last
        end = end_of(self._reach(extent.last or today), self.grain, self.calendar)
        return first, min(end - DAY, self._present, self.period.last or date.max)

    def days_read(self, first: date, last: date) -> Period:
        """The days whose rows count for any of these."""
        start, end, window = self._shifted(first), self._shifted(last) + DAY, self.window
        if not window:
            return Period(start, self._first_period.after(end - DAY) if self._first_period else end)
        if window.span:
            back = (-window.span).after_end if window.value == "end" else (-window.span).after
            return Period(back(start) + DAY, end)
        return Period(start_of(start, window.since, self.calendar) if window.since else None, end)

    def days(self, first: date, last: date) -> Cte:
        """A row for each "day" that is needed, with the "first" and "last" day that count for it."""
        days = self.statement.add("days", calendar(self.statement, first, last + DAY, ONE_DAY))
        where = [*self.skip_leap_day(days["day"]), *self._stands_for_period(days["day"], first, last)]
        select = Select({"day": days["day"], "last": days["day"]}, days.name, where)
        for shift in self.shifts:
            select.columns["last"] = self._shifted_sql(select.columns["last"], shift)
            if isinstance(shift, Span) and shift.months and (self.window or len(self.shifts) > 1):
                shifted = self.statement.add("shifted_days", select)  # or the next step repeats all this SQL
                select = Select(shifted.columns(select.columns), shifted.name)
        select.columns |= self._range_around(select.columns["last"])
        return self.statement.add("calendar", select)

    def counts_for(self, days: Cte, day: str) -> str:
        """The condition that joins rows of this day to the calendar."""
        if self._first_period or self._has_first_day:
            return f"{day} BETWEEN {days['first']} AND {days['last']}"
        return f"{day} {'<=' if self.window else '='} {days['last']}"

    @property
    def picks_among_days(self) -> bool:
        """Whether a period's figure is the first, the last or the average of its days' figures."""
        return bool(self.window and self.window.value != "end" and self.grain not in (None, Grain.DAY))

    @property
    def _has_first_day(self) -> bool:
        return bool(self.window and (self.window.span or self.window.since))

    @property
    def _at_period_ends(self) -> bool:
        return bool(self.window) and self.grain is not Grain.DAY and not self.picks_among_days

    @property
    def _first_period(self) -> Span | None:
        """By month, the start of a year is its first month, as by day it is its first day."""
        if not (self.grain and self.starts) or self.window or self.grain is Grain.DAY:
            return None
        nests = all(each is self.grain or 0 < self.grain.span.months <= each.span.months for each in self.starts)
        return self.grain.span if nests else None

    @property
    def _present(self) -> date:
        return max(self.timing.today, self.timing.extent.last or date.min)

    def _last_day_so_far(self) -> date | None:
        last = self.period.last
        return min(last, self._present) if last and self.timing.as_of else last

    def _reach(self, day: date) -> date:
        """A day after which this day's rows count for none."""
        steps = list(self.shifts)
        if self.window:
            step = self.window.span or self.window.since
            if not step or self._at_period_ends:
                return day
            steps.append(step)
        for step in reversed(steps):
            day = end_of(day, step, self.calendar) - DAY if isinstance(step, Grain) else step.after_end(day)
        return day

    def _shifted(self, day: date) -> date:
        for shift in self.shifts:
            if isinstance(shift, Grain):
                day = start_of(day, shift, self.calendar)
            else:
                day = (-shift).after_end(day) if self._at_period_ends else (-shift).after(day)
        return day

    def _shifted_sql(self, day: str, shift: Span | Grain) -> str:
        if isinstance(shift, Grain):
            return start_sql(day, shift, self.calendar, self.dates)
        return (-shift).after_end_sql(day, self.dates) if self._at_period_ends else (-shift).sql(day, self.dates)

    def _range_around(self, day: str) -> dict[str, str]:
        window = self.window
        if window and window.span:
            back = (-window.span).after_end_sql if window.value == "end" else (-window.span).sql
            return {"first": ONE_DAY.sql(back(day, self.dates), self.dates)}
        if window and window.since:
            return {"first": start_sql(day, window.since, self.calendar, self.dates)}
        if span := self._first_period:
            return {"first": day, "last": (-ONE_DAY).sql(span.sql(day, self.dates), self.dates)}
        return {}

    def _stands_for_period(self, day: str, first: date, last: date) -> Iterator[str]:
        """A running figure needs only each period's last day, and `at_start_of` only its first."""
        if self._at_period_ends:
            neighbour, edge = ONE_DAY, last
        elif self.grain is not Grain.DAY and not self.window:
            neighbour, edge = -ONE_DAY, first
        else:
            return
        yield f"({self.bucket(day)} <> {self.bucket(day, neighbour)} OR {day} = {self.dates.literal.format(edge)})"
