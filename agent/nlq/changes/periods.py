"""Finds the two periods of a change from what was said of them, and from how far the data goes."""

from dataclasses import dataclass
from datetime import date

from django.utils.translation import gettext as _

from agent.nlq.dates import Part
from catalog.errors import Invalid
from catalog.info import Calendar
from catalog.semantic.calendar import DAY, FIRST_DAY, LAST_DAY, Grain, Period, Span, end_of, start_of


@dataclass(frozen=True)
class Periods:
    """As far as they were said. A `Part` is a month, quarter or half with no year."""

    after: Period | Part | None = None
    before: Period | Part | Span | None = None  # a `Span` is how much earlier it is
    # With no `after`, the last such period that has data. With neither, the last whole month.
    grain: Grain | None = None
    until: date | None = None  # the last day of the answer that the question follows

    def resolve(self, today: date, data_ends: date | None, calendar: Calendar) -> tuple[Period, Period]:
        """Return the earlier and the later."""
        latest = min(filter(None, (today, data_ends, self.until)))
        after, before = self.after, self.before
        if isinstance(after, Part):
            after = _latest(after, latest)
        elif after is None and self.grain:
            after = Period(start_of(latest, self.grain, calendar), end_of(latest, self.grain, calendar))
            after, before = after.until(self.until and self.until + DAY), before or self.grain.span
        elif after is None:
            end = start_of(min(latest + DAY, today), Grain.MONTH, calendar)
            after = Period((-Grain.MONTH.span).after(end), end)
        start, end = ends_of(after)
        if isinstance(before, Part):
            before = _latest(before, start - DAY)
        elif not isinstance(before, Period):
            before = after.moved(-(before or _length(after, start, end)))
        if ends_of(before)[1] > start:
            message = _("The first period must end before the second begins, so that no day is in both.")
            raise Invalid(message, code="invalid_period")
        return before, after


def _latest(part: Part, day: date) -> Period:
    return part.of(day.year - (part.first > day.month))


def _length(period: Period, start: date, end: date) -> Span:
    if period.relative.endswith(" to date"):
        return Grain(period.relative.removesuffix(" to date").replace(" ", "_")).span
    return Span.between(start, end)


def ends_of(period: Period) -> tuple[date, date]:
    if not (period.start and period.end and FIRST_DAY <= period.start < period.end <= LAST_DAY + DAY):
        raise _impossible()
    return period.start, period.end


def period_of(first: date | None, last: date | None) -> Period | None:
    """From a caller's two dates, both included."""
    if not (first or last):
        return None
    if not (first and last):
        raise Invalid(_("Give a period both its first and its last day."), code="invalid_period")
    if last > LAST_DAY:
        raise _impossible()
    return Period(first, last + DAY)


def day_count(period: Period) -> int:
    start, end = ends_of(period)
    return (end - start).days


def _impossible() -> Invalid:
    message = _("A period's last day must not be before its first, and its years must be from 1000 to 8999.")
    return Invalid(message, code="invalid_period")
