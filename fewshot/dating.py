"""Whether SQL that answers a question today still answers it tomorrow."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from dateutil.relativedelta import relativedelta

_RELATIVE = re.compile(
    r"\b(?:today|tonight|yesterday|tomorrow|now|this|last|next|past|previous|recent\w*|current\w*|latest|ago|so far"
    r"|to date|[ymq]td)\b|오늘|어제|그제|그저께|내일|지금|현재|"
    r"이번|지난|저번|다음|최근|요즘|올해|금[년월주일]|작년|[전당][년월주일]|내년|이달"
)
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTHS = [name[:3] for name in MONTHS]
_YEAR = r"(?<![\d.])((?:19|20)\d\d)"
_IN_SQL = re.compile(rf"{_YEAR}(?:[-/]?(\d\d)(?:[-/]?(\d\d))?)?(?!\d)")
_NUMERIC = re.compile(rf"{_YEAR}(?:(?:[-./]|년) ?(\d\d?)(?![\d분])(?:(?:[-./]|월) ?(\d\d?)(?!\d))?)?(?!\d)")
_WORDED = re.compile(rf"\b({'|'.join(_MONTHS)})[a-z]*\.? (?:(\d\d?)(?:st|nd|rd|th)?,? )?{_YEAR}")


def depends_on_today(question: str, sql: str) -> bool:
    """True if the question is relative to today, or the SQL has a date that the question did not spell out."""
    question = question.casefold()
    if _RELATIVE.search(question):
        return True
    spelled = {day.isoformat() for day in _bounds(question)}
    for parts in _IN_SQL.findall(sql):
        written = "-".join(filter(None, parts))
        if not any(day.startswith(written) for day in spelled):
            return True
    return False


def _bounds(question: str) -> Iterator[date]:
    """Yield the first day, the last day and the day after of each year, month or day that it names."""
    worded = [(year, str(_MONTHS.index(month) + 1), day) for month, day, year in _WORDED.findall(question)]
    for year, month, day in [*_NUMERIC.findall(question), *worded]:
        with suppress(ValueError):
            start = date(int(year), int(month or 1), int(day or 1))
            end = start + (relativedelta(days=1) if day else relativedelta(months=1 if month else 12))
            yield from (start, end - relativedelta(days=1), end)
