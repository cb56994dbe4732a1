"""Days, periods and the workspace's calendar: the same arithmetic in Python and in SQL."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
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

    @classmethod
    def between(cls, start: date, end: date, *, in_days: bool = False) -> "Span":
        """In months if both are the first of one."""
        if start.day == end.day == 1 and not in_days:
            return cls(months=(end.year - start.year) * 12 + end.month - start.month)
        return cls(days=(end - start).days)

    def __mul__(self, times: int) -> "Span":
        return Span(self.months * times, self.days * times)

    def __neg__(self) -> "Span":
        return self * -1

    def after(self, day: date) -> date:
        return day + relativedelta(months=self.months, days=self.days)

    def after_end(self, last: date) -> date:
        """Move the last day of a period. The end of a month goes to the end of a month."""
        return self.after(last + DAY) - DAY if (last + DAY).day == 1 else self.after(last)

    def after_end_sql(self, last: str, dates: DateSql) -> str:
        if not self.months:
            return self.sql(last, dates)
        following = ONE_DAY.sql(last, dates)
        month_end = (-ONE_DAY).sql(self.sql_from_first(following, dates), dates)
        ends_month = f"{dates.start_of['month'].format(following)} = {following}"
        return f"CASE WHEN {ends_month} THEN {month_end} ELSE {self.sql(last, dates)} END"

    def sql_from_first(self, first: str, dates: DateSql) -> str:
        """As `sql`, for the first day of a month."""
        if self.months and dates.add_whole_months:
            return dates.add_whole_months.format(first, self.months)
        return self.sql(first, dates)

    def sql(self, day: str, dates: DateSql) -> str:
        if self.months:
            return dates.add_months.format(day, self.months)
        return dates.add_days.format(day, self.days) if self.days else day


ONE_DAY = Span(days=1)
_SPANS = {"day": ONE_DAY, "week": Span(days=7), "month": Span(1), "quarter": Span(3), "year": Span(12)}


@dataclass(frozen=True)
class Period:
    """Half-open: `end` is the first day left out. Either side may be open."""

    start: date | None
    end: date | None
    relative: str = field(default="", compare=False)  # the words that it was made from, such as "last month"

    @property
    def last(self) -> date | None:
        return self.end and self.end - DAY

    def moved(self, span: Span, grain: Grain | None = None) -> "Period":
        """Whole months stay whole, however long each is."""
        start = self.start and span.after(self.start)
        if start and span.months and grain and grain.span.days and (-span).after(start) != self.start:
            start += DAY  # from 30 March: 29 February would count for 29 March, which was not asked about
        return Period(start, self.last and span.after_end(self.last) + DAY)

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


def start_sql(day: str, grain: Grain, calendar: Calendar, dates: DateSql, months_later: int = 0) -> str:
    """`day` may be a timestamp. `months_later` moves it first, and is for a grain of whole months."""
    lag = _lag(grain, calendar)
    if months := months_later - lag.months:
        day = Span(months).sql_from_first(dates.start_of["month"].format(day), dates)
    elif lag.days:
        day = (-lag).sql(dates.start_of["day"].format(day), dates)
    return lag.sql_from_first(dates.start_of[grain.unit].format(day), dates)


_UNIT = "(day|week|month|quarter|year|fiscal quarter|fiscal year)"
_MONTHS = "january february march april may june july august september october november december"
# The first month and the length in months of each.
PARTS_OF_YEAR = {
    **{name: (first, 1) for first, name in enumerate(_MONTHS.split(), 1)},
    **{f"q{n + 1}": (3 * n + 1, 3) for n in range(4)},
    **{f"h{n + 1}": (6 * n + 1, 6) for n in range(2)},
}


def _point(phrase: str, today: date, calendar: Calendar) -> Period | None:
    """Read "last week", "2 months ago", "q1 this year", "march 5 last year" or, as an end of a range, a date."""
    phrase = {"today": "this day", "yesterday": "last day"}.get(phrase, phrase)
    if found := re.fullmatch(rf"(this|last) {_UNIT}|([1-9][0-9]{{0,2}}) {_UNIT}s? ago", phrase):
        grain = Grain((found[2] or found[4]).replace(" ", "_"))
        start = (grain.span * -int(found[3] or found[1] == "last")).after(start_of(today, grain, calendar))
        return Period(start, grain.span.after(start))
    found = re.fullmatch(r"(\w+) (?:([1-9]|[12][0-9]|3[01]) )?((?:this|last) year|[0-9]+ years? ago)", phrase)
    if found and found[1] in PARTS_OF_YEAR and (year := _point(found[3], today, calendar)) and year.start:
        first, months = PARTS_OF_YEAR[found[1]]
        start = year.start + relativedelta(month=first, day=int(found[2] or 1))  # 29 February may be the 28th
        return Period(start, (ONE_DAY if found[2] else Span(months)).after(start))
    with suppress(ValueError):
        if FIRST_DAY <= (day := date.fromisoformat(phrase)) <= LAST_DAY:
            return Period(day, day + DAY)
    return None


def relative_period(text: str, today: date, calendar: Calendar) -> Period:
    """Read a period that moves with time, as a saved query needs."""
    phrase = " ".join(text.lower().replace("_", " ").split())
    head, _space, rest = phrase.partition(" ")
    # A date alone does not move.
    if re.search("[a-z]{3}", phrase) and (point := _point(phrase, today, calendar)):
        return replace(point, relative=phrase)
    if head == "until" and (last := _point(rest, today, calendar)):
        return Period(None, last.end, phrase)
    if head == "since" and (first := _point(rest, today, calendar)) and first.start:
        return Period(first.start, max(first.start, today) + DAY, phrase)
    first, last = (_point(each, today, calendar) for each in phrase.partition(" to ")[::2])
    if first and last and first.start and last.end and first.start < last.end:
        return Period(first.start, last.end, phrase)
    if found := re.fullmatch(rf"{_UNIT} to date", phrase):
        return Period(start_of(today, Grain(found[1].replace(" ", "_")), calendar), today + DAY, phrase)
    if found := re.fullmatch(rf"last ([1-9][0-9]{{0,2}}) (full )?{_UNIT}s?", phrase):
        grain = Grain(found[3].replace(" ", "_"))
        span = grain.span * -int(found[1])
        if found[2]:
            return Period(span.after(end := start_of(today, grain, calendar)), end, phrase)
        return Period(span.after_end(today) + DAY, today + DAY, phrase)
    message = _(
        "%(text)s is not a period. Write one such as yesterday, this month, last fiscal year, last 7 days,"
        " last 3 full months or year to date."
    )
    raise Invalid(message % {"text": text[:100]}, code="invalid_period")
