"""The days that a report covers, in the workspace's time zone."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Invalid

USUAL_DAYS = 30
MAX_DAYS = 366
YEARS = range(2000, 3000)


def midnight(day: date) -> datetime:
    """The moment at which the day begins."""
    return timezone.make_aware(datetime.combine(day, time()))


@dataclass(frozen=True)
class Period:
    since: date
    until: date  # included

    @classmethod
    def of(cls, since: date | None = None, until: date | None = None) -> "Period":
        """It ends today and is 30 days long, unless told otherwise."""
        until = until or timezone.localdate()
        if any(day.year not in YEARS for day in (since or until, until)):
            raise Invalid(_("Give days between the years 2000 and 2999."), code="invalid_period")
        since = since or until - timedelta(USUAL_DAYS - 1)
        if since > until:
            raise Invalid(_("The period ends before it begins. Check its two days."), code="invalid_period")
        if (until - since).days >= MAX_DAYS:
            message = _("A period can have at most %(limit)d days. Choose a shorter one.")
            raise Invalid(message % {"limit": MAX_DAYS}, code="invalid_period")
        return cls(since, until)

    @property
    def days(self) -> list[date]:
        return [self.since + timedelta(offset) for offset in range((self.until - self.since).days + 1)]

    def holds(self, field: str) -> Q:
        """For a field of moments. It is a plain range, so that an index can serve it."""
        return Q(**{f"{field}__gte": midnight(self.since), f"{field}__lt": midnight(self.until + timedelta(1))})

    def __str__(self) -> str:
        return f"{self.since}_{self.until}"
