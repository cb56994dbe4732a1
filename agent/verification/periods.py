"""The periods that label a result's rows, however they are stored, and the ways to say them."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import pairwise, product, starmap
from typing import NamedTuple

from catalog.text.normalize import MONTH_NAME, MONTHS, SHORT_MONTHS

YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")

_YEAR = r"(?:fy ?)?(?P<year>(?:1[89]|2[01])\d\d)"
_MONTH = r"(?P<month>0?[1-9]|1[0-2])"
_FORMS = [
    rf"{_YEAR}[-/.년] ?{_MONTH}월?(?:[-/. ](?P<day>\d\d?)일?)?(?:[t ]\d\d:.*)?",
    rf"{_YEAR}(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d)?",
    rf"{_YEAR}(?:\.0+|년)?",
    rf"(?:{_YEAR}[-년]? ?)?(?:q(?=\d$)|(?=\d분기))(?P<quarter>[1-4])(?:분기)?",
    rf"{_MONTH}월",
    rf"(?:{_YEAR}-?w|week ?|(?=\d+주차$))(?P<week>[0-5]?\d)(?:주차)?",
    rf"(?P<name>{MONTH_NAME})(?: {_YEAR})?",
]
_PERIODS = list(map(re.compile, _FORMS))
_WORD = r"(?:^|[\W_])(?:{})(?:$|_(?:no|num|number|of_year)$)"
_MONTH_COLUMN = re.compile(_WORD.format("month|mon|mm|mo|m") + "|^(?:주문|판매|매출|기준)?월$")
_QUARTER_COLUMN = re.compile(_WORD.format("quarter|qtr|q") + "|분기$")
_WEEK_COLUMN = re.compile(r"(?:iso_?)?(?:week|wk)(?:_(?:no|num|number|of_year))?|주차?")
_NTH = {"first": "첫", "second": "둘", "third": "셋", "fourth": "넷", "fifth": "다섯", "sixth": "여섯"}
_TIME_COLUMN = re.compile(_WORD.format("year|yr|yy|yyyy|fy|y|ym|yyyymm|month|period|date|day|dt") + "|[년연][도월]?$")


class Period(NamedTuple):
    """0 stands for a part that is not given."""

    year: int = 0
    quarter: int = 0
    month: int = 0
    day: int = 0
    week: int = 0

    def within(self, other: "Period") -> "Period":
        """With the parts that another column gives."""
        return Period(*(own or given for own, given in zip(self, other, strict=True)))

    def names(self) -> Iterator[str]:
        year, quarter, month, day, week = self
        if week:
            yield from (f"week {week}", f"w{week}", f"{week}주차")
        if year:
            yield from (str(year), f"{year}년", f"{year % 100:02}년", f"fy{year}", f"fy{year % 100:02}")
        if quarter:
            ordinal = list(_NTH)[quarter - 1]
            yield from (f"q{quarter}", f"{quarter}분기", f"{ordinal} quarter")
            yield from ("상반기", "h1", "first half") if quarter <= 2 else ("하반기", "h2", "second half")
        if month:
            name = MONTHS[month - 1]
            yield from (name, name[:3], f"{month}월", *([f"{year}-{month:02}"] if year else []))
            if day:
                yield from (f"{year}-{month:02}-{day:02}", f"{month}월 {day}일", f"{day} {name}")
                yield from (f"{name} {day}", f"{name[:3]} {day}", f"{name} {_ordinal(day)}")
        yield from self.numerals()

    def numerals(self) -> Iterator[str]:
        """Spellings that only a known date tells from a figure."""
        year, _quarter, month, day, _week = self
        if year:
            yield from (f"{year % 100:02}년", *([f"{year}.{month:02}", f"{year}/{month:02}"] if month else []))
        if day:
            yield from (f"{month:02}-{day:02}", f"{month:02}/{day:02}", f"{month}/{day}")
            yield from (f"{day}일", f"the {_ordinal(day)}")


def period_of(cell: object, column: str = "", *, first: bool = False) -> Period | None:
    """A bare number is a period only by its column's name, or as a year in the first column."""
    text = str(cell).strip().lower()
    if re.fullmatch(r"\d+(?:\.\d+)?", text):
        whole = re.sub(r"\.0+$", "", text)
        if len(whole) <= 2 and _WEEK_COLUMN.fullmatch(column):
            text = f"week {whole}"
        elif len(whole) <= 2:
            text = f"{whole}월" if _MONTH_COLUMN.search(column) else f"q{whole}" * bool(_QUARTER_COLUMN.search(column))
        elif not (_TIME_COLUMN.search(column) or (first and len(whole) == 4)):
            return None
    if len(text) > 40 or not (found := next(filter(None, (form.fullmatch(text) for form in _PERIODS)), None)):
        return None
    parts = found.groupdict()
    year, quarter, month, day, week = (int(parts.get(name) or 0) for name in Period._fields)
    if name := parts.get("name"):
        month = SHORT_MONTHS.index(name[:3]) + 1
    return Period(year, quarter or (month + 2) // 3, month, day, week)


def ordinal_names(periods: Sequence[Period]) -> Iterator[tuple[str, int]]:
    """Yield names such as "second week", which count from a result's earliest period, each with a row that it names."""
    ordered = sorted(set(filter(any, periods)))
    if len(ordered) < 2:
        return
    if ordered[0].week or all(starmap(_a_week_apart, pairwise(ordered))):
        unit, korean = "week", "주"
    elif len({each.day for each in ordered}) > 1:
        unit, korean = "day", "날"
    elif len({each.month for each in ordered}) > 1:
        unit, korean = "month", "달"
    elif len({each.year for each in ordered}) == len(ordered):
        unit, korean = "year", "해"
    else:
        return
    for period, (word, nth) in zip(ordered, _NTH.items(), strict=False):
        rows = [at for at, each in enumerate(periods) if each == period]
        yield from product((f"{word} {unit}", f"{nth}째 {korean}"), rows)


def _a_week_apart(first: Period, later: Period) -> bool:
    try:
        return (date(later.year, later.month, later.day) - date(first.year, first.month, first.day)).days == 7
    except ValueError:  # not whole dates
        return False


def _ordinal(day: int) -> str:
    return f"{day}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(day if day < 20 else day % 10, 'th') }"
