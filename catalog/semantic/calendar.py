"""Days, periods and the workspace's calendar: the same arithmetic in Python and in SQL."""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from enum import StrEnum

from dateutil.relativedelta import relativedelta
from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.info import Calendar
from catalog.sql.dates import DateSql

DAY = timedelta(days=1)
# Far enough from the ends of `date` for any offset to be added.
FIRST_DAY, LAST_DAY = date(1000, 1, 1), date(8999, 12, 31)


class Grain(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"
    FISCAL_QUARTER = "fiscal_quarter"
    FISCAL_YEAR = "fiscal_year"

    @property
    def unit(self) -> str:
        return self.removeprefix("fiscal_")

    @property
    def span(self) -> "Span":
        return _SPANS[self.unit]


@dataclass(frozen=True)
class Span:
    """A length of time. Only one of the two is ever set, as months and days do not commute."""

    months: int = 0
    days: int = 0

    @classmethod
    def read(cls, text: str) -> "Span":
        if found := re.fullmatch(r"([1-9][0-9]{0,3}) *(day|week|month|quarter|year)s?", text.strip().lower()):
            span = _SPANS[found[2]] * int(found[1])
            if span.months <= 1200:
                return span
        raise Invalid(_("%(text)s is not a length of time, such as '7 days' or '1 year'.") % {"text": text})

    def __mul__(self, times: int) -> "Span":
        return Span(self.months * times, self.days * times)

    def __neg__(self) -> "Span":
        return self * -1

    def after(self, day: date) -> date:
        return day + relativedelta(months=self.months, days=self.days)

    def sql(self, day: str, dates: DateSql) -> str:
        if self.months:
            return dates.add_months.format(day, self.months)
        return dates.add_days.format(day, self.days) if self.days else day


_SPANS = {"day": Span(days=1), "week": Span(days=7), "month": Span(1), "quarter": Span(3), "year": Span(12)}


@dataclass(frozen=True)
class Period:
    """Half-open: `end` is the first day left out. Either side may be open."""

    start: date | None
    end: date | None
    relative: str = field(default="", compare=False)  # the words that it was made from, such as "last month"

    @property
    def last(self) -> date | None:
        return self.end and self.end - DAY

    def moved(self, span: Span) -> "Period":
        """Whole months stay whole, however long each is."""
        end = self.end and (span.after(self.end) if self.end.day == 1 else span.after(self.end - DAY) + DAY)
        return Period(self.start and span.after(self.start), end)

    def until(self, end: date | None) -> "Period":
        return Period(self.start, min(filter(None, (self.end, end)), default=None))


ALL_TIME = Period(None, None)


def _lag(grain: Grain, calendar: Calendar) -> Span:
    """How much later than the standard one such a period starts."""
    if grain is Grain.WEEK:
        return Span(days=calendar.week_start - 1)
    return Span((calendar.fiscal_year_start - 1) % grain.span.months) if grain != grain.unit else Span()


def start_of(day: date, grain: Grain, calendar: Calendar) -> date:
    lag, months = _lag(grain, calendar), grain.span.months
    day = (-lag).after(day)
    if months:
        return lag.after(date(day.year, (day.month - 1) // months * months + 1, 1))
    return lag.after(day - DAY * day.weekday()) if grain is Grain.WEEK else day


def end_of(day: date, grain: Grain, calendar: Calendar) -> date:
    """Return the first day of the next period."""
    return grain.span.after(start_of(day, grain, calendar))


def start_sql(day: str, grain: Grain, calendar: Calendar, dates: DateSql) -> str:
    """`day` may be a timestamp."""
    lag = _lag(grain, calendar)
    if lag != Span():
        day = (-lag).sql(dates.start_of["month" if lag.months else "day"].format(day), dates)
    return lag.sql(dates.start_of[grain.unit].format(day), dates)


_UNIT = "(day|week|month|quarter|year|fiscal quarter|fiscal year)"


def relative_period(text: str, today: date, calendar: Calendar) -> Period:
    """Read a period that moves with time, as a saved query needs."""
    words = " ".join(text.lower().replace("_", " ").split())
    phrase = {"today": "this day", "yesterday": "last day"}.get(words, words)
    if found := re.fullmatch(rf"(this|last) {_UNIT}|{_UNIT} to date", phrase):
        grain = Grain((found[2] or found[3]).replace(" ", "_"))
        start = start_of(today, grain, calendar)
        if found[1] == "last":
            return Period((-grain.span).after(start), start, words)
        return Period(start, grain.span.after(start) if found[1] else today + DAY, words)
    if found := re.fullmatch(rf"last ([1-9][0-9]{{0,2}}) (full )?{_UNIT}s?", phrase):
        grain = Grain(found[3].replace(" ", "_"))
        span = grain.span * -int(found[1])
        if found[2]:
            return Period(span.after(end := start_of(today, grain, calendar)), end, words)
        return Period(span.after(today) + DAY, today + DAY, words)
    message = _(
        "%(text)s is not a period. Write one such as yesterday, this month, last fiscal year, last 7 days,"
        " last 3 full months or year to date."
    )
    raise Invalid(message % {"text": text[:100]}, code="invalid_period")
