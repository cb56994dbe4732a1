"""Date phrases, read by each language's templates into exact periods."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from itertools import chain
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from agent.nlq.language import LANGUAGES, Language, expand
from catalog.info import Calendar
from catalog.semantic.calendar import DAY, Grain, Period, start_of
from catalog.text.normalize import spell

Fields = Mapping[str, str]  # what a template's placeholders matched

LENGTH = {
    Grain.DAY: relativedelta(days=1),
    Grain.WEEK: relativedelta(weeks=1),
    Grain.MONTH: relativedelta(months=1),
    Grain.QUARTER: relativedelta(months=3),
    Grain.YEAR: relativedelta(years=1),
}
_MONTHS_IN = {"month": 1, "quarter": 3, "half": 6}
_INITIALS = {grain[0]: grain for grain in LENGTH}


class When(NamedTuple):
    period: Period
    ends: tuple[Period, ...] = ()  # of a range, whose change is that from the first to the last
    open: bool = False  # it runs on to today, or back to the beginning
    last: Grain | None = None  # if it was called "last month" or the like
    to_date: Grain | None = None  # if it was called "month to date" or the like


class Part(NamedTuple):
    """A month, quarter or half of a year that is not named."""

    first: int
    months: int

    def of(self, year: int) -> Period:
        start = date(year, self.first, 1)
        return Period(start, start + relativedelta(months=self.months))


def consecutive(periods: Iterable[Period]) -> tuple[Period, Grain] | None:
    """Return the span and the unit of periods that are whole units and leave no gap: 2023 and 2024."""
    bounds = sorted((period.start, period.end) for period in periods if period.start)
    for grain, length in LENGTH.items():
        first = start_of(bounds[0][0], grain, Calendar(week_start=bounds[0][0].isoweekday()))
        if bounds == [(first + length * n, first + length * (n + 1)) for n in range(len(bounds))]:
            return Period(first, bounds[-1][1]), grain
    return None


def _spellings(*patterns: str) -> list[str]:
    return [spell(word).text for word in expand(patterns)]


def _any_of(*words: str) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"


class Templates:
    """One language's date templates, compiled."""

    def __init__(self, language: Language) -> None:
        dates = language.dates
        self.relative = {
            word: (Grain(grain), back)
            for grain, patterns in dates["relative"].items()
            for back, pattern in enumerate(patterns)
            for word in _spellings(pattern)
        }
        self.units = {word: Grain(grain) for grain, words in dates["units"].items() for word in _spellings(*words)}
        named = {
            field: {
                word: n for n, pattern in enumerate(dates["names"].get(field, []), 1) for word in _spellings(pattern)
            }
            for field in _MONTHS_IN
        }
        named["n"] = {word: n for pattern, n in language.numbers["words"].items() for word in _spellings(pattern)}
        self.numbers = {word: n for words in named.values() for word, n in words.items()}
        years = [word for word, (grain, _) in self.relative.items() if grain is Grain.YEAR]
        self.placeholders = {
            "year": rf"(?P<year>(?:19|20)\d\d(?!\d)|{_any_of(*years)})",
            "fiscal": f"(?P<fiscal>{_any_of(*_spellings(*dates['fiscal']))})",
            "yy": r"(?P<year>[0-37-9]\d)",
            "month": f"(?P<month>{_any_of(*named['month'])})",
            "m": r"(?P<month>\d\d?)",
            "mm": r"(?P<month>\d\d)",
            "day": r"(?P<day>\d\d?)(?!\d)",
            "quarter": rf"(?P<quarter>[1-4](?!\d)|{_any_of(*named['quarter'])})",
            "half": rf"(?P<half>[12](?!\d)|{_any_of(*named['half'])})",
            "n": rf"(?P<n>[1-9]\d{{0,2}}|{_any_of(*named['n'])})",
            "unit": f"(?P<unit>{_any_of(*self.units)})",
            "initial": "(?P<unit>[wmqy])",
            "relative": f"(?P<relative>{_any_of(*self.relative)})",
        }
        self.points = self._compile(*dates["calendar"], "{relative}")
        self.rolling = self._compile(*dates["rolling"])
        self.to_date = self._compile(*dates["to_date"])
        self.ranges = [self._compile(*template.split("{}")) for template in expand(dates["ranges"])]
        self.open = {
            side: [self._compile(*template.split("{}")) for template in expand(dates[side])]
            for side in ("since", "after", "until", "before")
        }

    def _compile(self, *templates: str) -> list[re.Pattern[str]]:
        return [re.compile(template.replace(" ", " ?").format_map(self.placeholders)) for template in templates]

    def period(self, fields: Fields, today: date, calendar: Calendar) -> Period | None:
        """Return nothing for a date that is incomplete or impossible."""
        if "relative" in fields:
            grain, back = self.relative[fields["relative"]]
            start = start_of(today, grain, calendar) - LENGTH[Grain(grain.unit)] * back
            return Period(start, grain.span.after(start))
        if "year" not in fields or ("day" in fields and "month" not in fields):
            return None
        year = today.year - self.relative[fields["year"]][1] if fields["year"] in self.relative else int(fields["year"])
        if year < 100:
            year += 1900 if year >= 70 else 2000
        if "fiscal" in fields and calendar.fiscal_year_start != 1:
            return None  # some name a fiscal year after its start, and others after its end
        field = next((field for field in _MONTHS_IN if field in fields), None)
        months, nth = (_MONTHS_IN[field], self.number(fields[field])) if field else (12, 1)
        try:
            start = date(year, (nth - 1) * months + 1, int(fields.get("day", 1)))
        except ValueError:
            return None
        return Period(start, start + (DAY if "day" in fields else relativedelta(months=months)))

    def part(self, fields: Fields) -> Part | None:
        ((field, nth), *others) = fields.items()
        if others or field not in _MONTHS_IN:
            return None
        first = (self.number(nth) - 1) * _MONTHS_IN[field] + 1
        return Part(first, _MONTHS_IN[field]) if 1 <= first <= 12 else None

    def number(self, word: str) -> int:
        return self.numbers.get(word) or int(word)


_TEMPLATES = [Templates(language) for language in LANGUAGES.values()]
# Most places begin no date, which this one pattern tells sooner than all of them in turn.
_BEGINNING = re.compile(
    "|".join(
        re.sub(r"\?P<\w+>", "?:", pattern.pattern)
        for each in _TEMPLATES
        for pattern in chain(
            each.points, each.rolling, each.to_date, (parts[0] for parts in chain(each.ranges, *each.open.values()))
        )
        if pattern.pattern
    )
)


class DateReader:
    """Finds the date phrases of one spelled question. The ends of a range may be in any language."""

    def __init__(self, text: str, today: date, calendar: Calendar | None = None) -> None:
        self.text, self.today, self.calendar = text, today, calendar or Calendar()
        self._found: dict[int, list[tuple[int, Templates, Fields]]] = {}

    def at(self, start: int) -> Iterator[tuple[int, When | Part]]:
        """Yield the end and the meaning of each phrase that begins here."""
        if not _BEGINNING.match(self.text, start):
            return
        tomorrow = self.today + DAY
        for end, templates, fields in self._points(start):
            if period := templates.period(fields, self.today, self.calendar):
                unit, back = templates.relative.get("".join(fields.values()), (None, 0))
                yield end, When(period, last=unit if back == 1 else None)
            elif part := templates.part(fields):
                yield end, part
        for templates in _TEMPLATES:
            for match in self._matches(templates.rolling, start):
                length = LENGTH[Grain(templates.units[match["unit"]].unit)] * templates.number(
                    match.groupdict().get("n", "1")
                )
                yield match.end(), When(Period(self.today - length + DAY, tomorrow))
            for match in self._matches(templates.to_date, start):
                grain = templates.units.get(match["unit"]) or _INITIALS[match["unit"]]
                yield match.end(), When(Period(start_of(self.today, grain, self.calendar), tomorrow), to_date=grain)
            for before, between, after in templates.ranges:
                yield from self._ranges(start, before, between, after)
            for side, forms in templates.open.items():
                for before, after in forms:
                    yield from self._open(start, side, before, after)

    def _open(
        self, start: int, side: str, before: re.Pattern[str], after: re.Pattern[str]
    ) -> Iterator[tuple[int, When]]:
        for end, templates, fields in self._points_after(before, start):
            if (point := templates.period(fields, self.today, self.calendar)) and (
                closed := after.match(self.text, end)
            ):
                edge = point.start if side in ("since", "before") else point.end
                if side == "until" and point.start and fields.keys() & _MONTHS_IN:
                    # "올해 6월까지" counts from January, and "2024년 6월까지" may.
                    relative = fields["year"] in templates.relative
                    if relative or not (before.pattern or "day" in fields):
                        yield closed.end(), When(Period(date(point.start.year, 1, 1), edge))
                    if relative:
                        continue
                if side in ("until", "before"):
                    yield closed.end(), When(Period(None, edge), open=True)
                elif edge and edge <= self.today:
                    yield closed.end(), When(Period(edge, self.today + DAY), open=True)

    def _ranges(
        self, start: int, before: re.Pattern[str], between: re.Pattern[str], after: re.Pattern[str]
    ) -> Iterator[tuple[int, When]]:
        for middle, first_templates, first_fields in self._points_after(before, start):
            for end, last_templates, last_fields in self._points_after(between, middle):
                shares = first_templates is last_templates
                first = first_templates.period(
                    _completed(first_fields, last_fields if shares else {}), self.today, self.calendar
                )
                last = last_templates.period(
                    _completed(last_fields, first_fields if shares else {}), self.today, self.calendar
                )
                closed = after.match(self.text, end)
                if closed and first and last and first.start and last.start and first.start <= last.start:
                    yield closed.end(), When(Period(first.start, last.end), (first, last))

    def _points_after(self, words: re.Pattern[str], start: int) -> list[tuple[int, Templates, Fields]]:
        match = words.match(self.text, start)
        return self._points(match.end()) if match else []

    def _points(self, start: int) -> list[tuple[int, Templates, Fields]]:
        if start not in self._found:
            self._found[start] = [
                (match.end(), templates, match.groupdict())
                for templates in _TEMPLATES
                for match in self._matches(templates.points, start)
            ]
        return self._found[start]

    def _matches(self, patterns: list[re.Pattern[str]], start: int) -> list[re.Match[str]]:
        return [match for pattern in patterns if (match := pattern.match(self.text, start))]


def _completed(fields: Fields, other: Fields) -> Fields:
    """In "January to March 2024", one end borrows what it leaves unsaid from the other."""
    if fields.keys() <= {"year"} or other.keys() <= {"year"}:
        return fields
    borrowed = ("year", "month") if "day" in fields and "day" in other else ("year",)
    return {field: other[field] for field in borrowed if field in other} | dict(fields)
