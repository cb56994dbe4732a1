"""Reads days out of the text and numbers in which companies store them.

A column has one or more layouts, which `find_layouts` works out from its values. A layout says where the parts of a
date stand, as `YYYY?MM?DD*` does: `?` is a character that is no digit, `NNN` a month's name, and `*` whatever follows.
The other layouts are `ISO`, `ZONED` and the keys of `COUNTERS`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from catalog.engines import ENGINES
from catalog.engines.base import quote_text
from catalog.errors import Invalid
from catalog.info import ColumnInfo, SourceInfo
from catalog.semantic.calendar import FIRST_DAY, Grain, Period
from catalog.sql.types import DATED, NUMERIC, Kind
from catalog.text.normalize import SHORT_MONTHS

ISO = "iso"  # every value begins YYYY-MM-DD and has no zone, so the text sorts as its days do
ZONED = "zoned"  # ISO text that ends in Z or an offset
UNCHECKED = ("YYYY?MM?DD*", "YYYYMMDD")  # until the column has been checked
NO_LAYOUT = ("none",)  # it has been checked, and some of its values cannot be read
MAX_LAYOUTS = 40


UNREADABLE = _(
    "%(column)s holds values that cannot be read as dates. Correct them in the source or choose another"
    " column. If years have two digits, set the date format."
)


class UnreadableDates(Invalid):
    code = "unreadable_dates"

    def __init__(self, template: StrOrPromise, column: str) -> None:
        super().__init__(template % {"column": column})
        self.template = template  # for storing the message in every language


class Counter(NamedTuple):
    """A number that counts from an origin. The ranges hold about the years 1973 to 2128, and do not overlap."""

    least: int
    most: int
    per_second: int = 0
    origin: date | None = None  # of one that counts days
    at_origin: float = 0  # its value as that day begins


COUNTERS = {
    "spreadsheet_days": Counter(20_000, 90_000, origin=date(1899, 12, 30)),
    "julian_days": Counter(2_435_000, 2_505_000, origin=date(1970, 1, 1), at_origin=2_440_587.5),
    **{
        f"epoch_{unit}": Counter(10**8 * scale, 5 * 10**9 * scale, scale)
        for unit, scale in {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}.items()
    },
}

# Each part of a layout, as a regular expression and as a GLOB pattern. SQLite's DATE refuses what the latter lets by.
_PARTS = {
    "YYYY": ("[1-9][0-9]{3}", "[1-9][0-9][0-9][0-9]"),
    "YY": ("[0-9]{2}", "[0-9][0-9]"),
    "MM": ("(0[1-9]|1[0-2])", "[01][0-9]"),
    "DD": ("(0[1-9]|[12][0-9]|3[01])", "[0-3][0-9]"),
    "NNN": ("[A-Za-z]{3}", "[A-Za-z][A-Za-z][A-Za-z]"),
    "M": ("[1-9]", "[1-9]"),
    "D": ("[1-9]", "[1-9]"),
    "?": ("[^0-9]", "[^0-9]"),
    "-": ("-", "-"),
    "*": ("", "*"),
}
_PART = re.compile("|".join(map(re.escape, _PARTS)))
_HAS_ZONE = (":.*[ZUG+-]", "*:*[ZUG+-]*")  # Z, UTC, GMT or an offset
_YEAR_ONE = ("^0001-01-01", "0001-01-01*")  # what .NET and Go write for no date
_MAY_BE_DATE = ("[1-8]", "*[1-8]*")  # unlike '', 'n/a', '0000-00-00' and 99999999, which stand for no date
_DIGITS = ("^[0-9]+([.][0-9]*)?$", "[0-9][0-9][0-9][0-9][0-9]*")


@dataclass(frozen=True)
class DateColumn:
    """SQL over a column that holds dates in any form."""

    sql: str
    column: ColumnInfo
    source: SourceInfo

    @property
    def typed(self) -> bool:
        return self.column.kind in DATED and ENGINES[self.source.engine].dates.typed

    @property
    def layouts(self) -> Sequence[str]:
        if self.typed:
            return ()
        if self.column.date_layouts == NO_LAYOUT:
            raise UnreadableDates(UNREADABLE, self.column.name)
        return self.column.date_layouts or UNCHECKED

    @property
    def finest(self) -> Grain:
        """A column of months cannot tell days."""
        if self.column.grain:
            return Grain(self.column.grain)
        coarse = [each for each in self.layouts if each.isupper() and "D" not in each]
        if not coarse:
            return Grain.DAY
        return Grain.MONTH if all("M" in each or "N" in each for each in coarse) else Grain.YEAR

    @property
    def moment(self) -> str:
        """What to sort by to get the order of time, within a day too where that is known."""
        return self.sql if self.typed or list(self.layouts) == [ISO] or self._epoch else self.day

    @property
    def local(self) -> str:
        """A date, or a timestamp on the workspace's clock."""
        dates = ENGINES[self.source.engine].dates
        if not self.typed:
            return self._parsed()
        zoned = self.column.kind is Kind.TIMESTAMPTZ and dates.local
        return dates.local.format(self.sql, quote_text(settings.TIME_ZONE)) if zoned else self.sql

    @property
    def day(self) -> str:
        return ENGINES[self.source.engine].dates.start_of["day"].format(self.local) if self.typed else self.local

    def extreme(self, function: str) -> str:
        """Its first or last day as a result's cell, given MIN or MAX. Where it can, an index finds that."""
        shown = ENGINES[self.source.engine].dates.shown
        if self.typed:
            return shown.format(replace(self, sql=f"{function}({self.sql})").day)
        if list(self.layouts) == [ISO]:
            return shown.format(
                replace(self, sql=f"{function}(CASE WHEN {self._fits('YYYY-MM-DD*')} THEN {self.sql} END)").day
            )
        return shown.format(f"{function}({self.day})")

    def within(self, period: Period) -> Iterator[str]:
        """Compare the column as it is stored wherever that is exact, so that an index or a partition on it serves."""
        dates, zone = ENGINES[self.source.engine].dates, ZoneInfo(settings.TIME_ZONE)
        start, end, column = period.start, period.end, self.sql
        if not (start or end):
            return
        literal: Callable[[date], str]
        if self.typed and self.column.kind is Kind.TIMESTAMPTZ and dates.instant:
            literal = lambda day: dates.instant.format(datetime.combine(day, time(), zone))  # noqa: E731
        elif epoch := self._epoch:
            literal = lambda day: str(int(datetime.combine(day, time(), zone).timestamp()) * epoch.per_second)  # noqa: E731
            yield f"{column} BETWEEN {epoch.least} AND {epoch.most}"
        elif list(self.layouts) == [ISO]:
            literal, start = lambda day: f"'{day}'", start or FIRST_DAY
        elif list(self.layouts) == ["YYYYMMDD"] and self.column.kind is not Kind.OTHER:
            mark = "" if self.column.kind in NUMERIC else "'"
            literal, start, end = lambda day: f"{mark}{day:%Y%m%d}{mark}", start or FIRST_DAY, end or date.max
        else:
            literal, column = dates.literal.format, self.local
        yield from (f"{column} {test} {literal(day)}" for test, day in ((">=", start), ("<", end)) if day)

    @property
    def unreadable(self) -> str:
        """A condition that holds for a value that no layout reads, or "" if there can be none."""
        if self.typed:
            return ""
        text, length = self._text, ENGINES[self.source.engine].spelling.length
        is_iso, has_zone, day = self._fits("YYYY-MM-DD*"), self._like(_HAS_ZONE), self._parsed(checked=True)
        if list(self.layouts) == [ISO]:
            # A CASE, because some engines fail on reading other text as a date.
            return f"{length.format(text)} > 0 AND CASE WHEN {is_iso} AND NOT {has_zone} THEN {day} END IS NULL"
        unread_zone = f"{has_zone} AND NOT {is_iso}" if ZONED in self.layouts else has_zone
        dated = f"{length.format(text)} > 3 AND {self._like(_MAY_BE_DATE)} AND NOT {self._like(_YEAR_ONE)}"
        return f"{dated} AND ({day} IS NULL OR {unread_zone})"

    @property
    def _epoch(self) -> Counter | None:
        counter = COUNTERS.get(self.layouts[0]) if len(self.layouts) == 1 else None
        return counter if counter and counter.per_second and self.column.kind in NUMERIC else None

    @property
    def _text(self) -> str:
        if self.column.kind is Kind.TEXT or self.column.kind in DATED:
            return self.sql
        return ENGINES[self.source.engine].spelling.text(self.sql, self.column.kind)

    def _like(self, patterns: tuple[str, str], text: str = "") -> str:
        dates = ENGINES[self.source.engine].dates
        return f"({dates.matches.format(text or self._text, quote_text(patterns[dates.globs]))})"

    def _fits(self, layout: str) -> str:
        parts = _PART.findall(layout)
        regex, glob = ("".join(_PARTS[part][kind] for part in parts) for kind in (0, 1))
        globs = ENGINES[self.source.engine].dates.globs
        if parts[-1] != "*":
            return self._like((f"^{regex} *$", glob), f"RTRIM({self._text})" if globs else "")
        if parts[-2] not in ("D", "YY"):
            return self._like((f"^{regex}", glob))
        # No digit may follow, or 2024 would pass for the year 20. GLOB cannot say "or the end", so a space is added.
        return self._like((f"^{regex}([^0-9]|$)", f"{glob[:-1]}[^0-9]*"), f"{self._text} || ' '" if globs else "")

    def _parsed(self, *, checked: bool = False) -> str:
        dates, text, zone = ENGINES[self.source.engine].dates, self._text, quote_text(settings.TIME_ZONE)
        from_iso = (checked and dates.checked_iso) or dates.from_iso
        if list(self.layouts) == [ISO]:
            return from_iso.format(f"NULLIF(SUBSTR({text}, 1, 10), '')")
        cases = []
        if ZONED in self.layouts:
            day = dates.from_zoned.format(f"REPLACE(REPLACE({text}, ' UTC', 'Z'), ' +', '+')", zone)
            cases.append(f"WHEN {self._like(_HAS_ZONE)} AND {self._fits('YYYY-MM-DD*')} THEN {day}")
        number = self.sql
        if self.column.kind not in NUMERIC:
            number = f"CASE WHEN {self._like(_DIGITS)} THEN CAST({text} AS DECIMAL(25, 6)) END"
        # The longest first, or 'YYYY?MM?D*' would take the 12th for the 1st.
        for layout in sorted(set(self.layouts) - {ZONED}, key=lambda each: (each in COUNTERS, -len(each), each)):
            if (counter := COUNTERS.get(layout)) is None:
                cases.append(f"WHEN {self._fits(layout)} THEN {from_iso.format(self._iso_text(layout))}")
                continue
            if counter.origin:
                elapsed = f"{number} - {counter.at_origin}" if counter.at_origin else number
                days = f"CAST(FLOOR({elapsed}) AS INTEGER)"
                day = dates.add_days.format(dates.literal.format(counter.origin), days)
            else:
                # Trino rounds a quotient to as many decimal places as the divisor has.
                divisor = f"{counter.per_second:.{len(str(counter.per_second))}f}"
                day = dates.from_epoch.format(f"FLOOR({number} / {divisor})", zone)
            cases.append(f"WHEN {number} BETWEEN {counter.least} AND {counter.most} THEN {day}")
        return f"CASE {' '.join(cases)} END"

    def _iso_text(self, layout: str) -> str:
        pieces: dict[str, list[str]] = {"Y": [], "M": ["'01'"], "D": ["'01'"]}
        for part in _PART.finditer(layout):
            cut = f"SUBSTR({self._text}, {part.start() + 1}, {len(part[0])})"
            if part[0] == "NNN":
                months = " ".join(f"WHEN '{name}' THEN '{number:02}'" for number, name in enumerate(SHORT_MONTHS, 1))
                pieces["M"] = [f"CASE LOWER({cut}) {months} END"]
            elif part[0] == "YY":
                pieces["Y"] = [f"CASE WHEN {cut} < '70' THEN '20' ELSE '19' END", cut]
            elif part[0][0] in pieces:
                pieces[part[0][0]] = ["'0'", cut] if len(part[0]) == 1 else [cut]
        return ENGINES[self.source.engine].spelling.concat([*pieces["Y"], "'-'", *pieces["M"], "'-'", *pieces["D"]])


def find_layouts(name: str, unread: Callable[[tuple[str, ...]], Sequence[str]], order: str = "") -> tuple[str, ...]:
    """Return the layouts that read every value of a column, or raise `UnreadableDates`.

    `unread` gives some of the values that given layouts leave unread. `order` is a steward's word on the order of day,
    month and year, such as "dmy".
    """
    unread = cache(unread)
    if not unread((ISO,)):
        return (ISO,)
    readings = set()
    for attempt in [order] if order else ["dmy", "mdy"]:
        layouts, values = set[str](), unread((ISO,))
        while values and len(layouts) <= MAX_LAYOUTS:
            found = {layout for value in values for layout in _layouts_of(value.rstrip(), attempt, told=bool(order))}
            if layouts and found <= layouts:
                break
            layouts |= found or {UNCHECKED[0]}
            values = unread(tuple(sorted(layouts)))
        if not values:
            readings.add(tuple(sorted(layouts)))
    if not readings:
        raise UnreadableDates(UNREADABLE, name)
    if len(readings) > 1:
        message = _("The dates in %(column)s could have the day first or the month first. Set the date format.")
        raise UnreadableDates(message, name)
    (layouts_found,) = readings
    if len({"D" in each or not each.isupper() for each in layouts_found}) > 1:
        raise UnreadableDates(_("%(column)s mixes days with whole months or years."), name)
    return layouts_found


def looks_like_day(value: str) -> bool:
    layouts = _layouts_of(value.rstrip(), "dmy", told=False)
    return any(each == ZONED or (each.isupper() and "D" in each) for each in layouts)


def _layouts_of(value: str, order: str, *, told: bool) -> list[str]:
    if re.match(_YEAR_ONE[0], value) or not re.search(_MAY_BE_DATE[0], value):
        return []
    if re.search(_HAS_ZONE[0], value):
        return [ZONED]
    digits = re.fullmatch(r"([0-9]+)(\.[0-9]*)?", value)
    if digits and (layout := _digits_layout(digits[1], bool(digits[2]), order if told else "")):
        return [layout]
    gap, month = r"([^0-9:]{1,8}?)", f"(?i:({'|'.join(SHORT_MONTHS)}))"
    if named := re.match(rf"[0-9]{{4}}{gap}{month}([^0-9]*)([0-9])?", value):
        template = f"YYYY{'?' * len(named[1])}NNN{'?' * len(named[3])}" + "{D}*" * bool(named[4])
    elif named := re.match(rf"([^0-9]*?)([0-9]{{1,2}}{gap})?{month}([^0-9]*)([0-9]{{1,2}}[^0-9]+)?[0-9]{{4}}", value):
        before = "?" * len(named[1]) + ("{D}" + "?" * len(named[3]) if named[2] else "")
        after = "{D}" + "?" * len(named[6].lstrip("0123456789")) if named[6] else ""
        template = f"{before}NNN{'?' * len(named[5])}{after}YYYY*"
    elif named := re.match(rf"[0-9]{{1,2}}{gap}{month}([^0-9]+)[0-9]{{2}}(?![0-9])", value):
        if not told or order != "dmy":
            return []
        template = f"{{D}}{'?' * len(named[1])}NNN{'?' * len(named[3])}YY*"
    elif three := re.match(rf"( *)([0-9]{{1,4}}){gap}([0-9]{{1,2}}){gap}([0-9]{{1,4}})", value):
        year = "Y" * len(three[6])
        if len(three[2]) == 4 or (told and order == "ymd"):
            parts = ["Y" * max(2, len(three[2])), "{M}", "{D}"]
        elif len(year) == 4 or (told and len(year) == 2):
            parts = ["{M}", "{D}", year] if order == "mdy" else ["{D}", "{M}", year]
        else:
            return []
        template = (
            "?" * len(three[1]) + parts[0] + "?" * len(three[3]) + parts[1] + "?" * len(three[5]) + parts[2] + "*"
        )
    elif two := re.fullmatch(r"[0-9]{1,2}[-./ ][0-9]{4}", value):
        template = "{M}?YYYY"
    elif two := re.fullmatch(rf"[0-9]{{4}}{gap}[0-9]{{1,2}}([^0-9]*)", value):
        return (
            []
            if re.search("[A-Za-z분주]", value)
            else [f"YYYY{'?' * len(two[1])}{m}{'?' * len(two[2])}" for m in ("MM", "M")]
        )
    else:
        return []
    widths = {template.format(M=m, D=d) for m in ("MM", "M") for d in ("DD", "D")}
    return sorted(widths)


def _digits_layout(digits: str, fraction: bool, order: str) -> str:
    if order and len(digits) in (6, 8) and not fraction:
        parts = {"y": "Y" * (len(digits) - 4), "m": "MM", "d": "DD"}
        return "".join(parts[letter] for letter in order)
    # With hours, minutes, seconds or milliseconds. Numbers of other lengths, such as 13, count from 1970.
    day = re.match(r"((19|20|21)[0-9]{2}|2999|9999)(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])", digits)
    if day and len(digits) in (8, 10, 12, 14, 17):
        return "YYYYMMDD" + "*" * (len(digits) > 8 or fraction)
    if not fraction and re.fullmatch(r"(19|20|21)[0-9]{2}(0[1-9]|1[0-2])?", digits):
        return "YYYYMM"[: len(digits)]
    return next((name for name, counter in COUNTERS.items() if counter.least <= int(digits) <= counter.most), "")
