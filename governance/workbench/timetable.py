"""Reads a schedule, in the workspace's time zone."""

import re
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Invalid

MAX_CHARS = 100
_WORDS = {"매시간": "hourly", "매일": "daily", "매주": "weekly", "매월": "monthly"}
_DAYS = {"daily": "* * *", "weekly": "* * 1", "monthly": "1 * *"}
_PLAIN = re.compile(r"(daily|weekly|monthly)(?: (?:at )?([01]?[0-9]|2[0-3]):([0-5][0-9]))?")
USUAL_HOUR = 3


def tidy(typed: str) -> str:
    """Return the form that is stored: `hourly`, `daily 03:00` and the like, a cron line, or "" for none."""
    when = " ".join(_WORDS.get(word, word) for word in typed.casefold().split())
    if plain := _PLAIN.fullmatch(when):
        return f"{plain[1]} {int(plain[2] or USUAL_HOUR):02}:{plain[3] or '00'}"
    if when:
        next_after(when, timezone.now())
    return when


def next_after(when: str, moment: datetime) -> datetime:
    line = "0 * * * *" if when == "hourly" else when
    if plain := _PLAIN.fullmatch(when):
        line = f"{int(plain[3])} {int(plain[2])} {_DAYS[plain[1]]}"
    try:
        if len(line) > MAX_CHARS or len(line.split()) != 5:  # a sixth field would be seconds
            raise CronSimError
        return next(CronSim(line, moment.astimezone(timezone.get_default_timezone()))).astimezone(UTC)
    except (CronSimError, StopIteration):
        message = _(
            "That is no schedule. Write hourly, daily, weekly or monthly, with a time if you like (daily 06:30),"
            " or a cron line of five fields (0 6 * * 1-5)."
        )
        raise Invalid(message, code="invalid_schedule") from None


def describe(when: str) -> str:
    if plain := _PLAIN.fullmatch(when):
        sentences = {
            "daily": _("Every day at %(time)s"),
            "weekly": _("Every Monday at %(time)s"),
            "monthly": _("On the 1st of each month at %(time)s"),
        }
        return sentences[plain[1]] % {"time": f"{plain[2]}:{plain[3]}"}
    return {"": _("Only on request"), "hourly": _("Every hour")}.get(when, when)
