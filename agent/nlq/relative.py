"""Gives a query's dates back the words that they came from, so that a stored "last month" moves with time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import chain

from agent.nlq.changes.periods import Periods
from agent.nlq.dates import DateReader, Part, When
from agent.nlq.lexicon import Lexicon
from agent.nlq.segmenter import Scanner
from agent.nlq.tokens import TokenType
from catalog.errors import Invalid
from catalog.info import Calendar
from catalog.semantic.calendar import DAY, PARTS_OF_YEAR, Grain, Period, Span, relative_period, start_of
from catalog.semantic.query import Compare, MetricQuery, RecordQuery
from catalog.text.normalize import spell

# A phrase is read again on a day in another year, quarter, month and week, to see whether and how it moves.
LATER = timedelta(days=500)


def with_relative_dates(
    query: MetricQuery | RecordQuery, messages: Sequence[str], asked_on: date, lexicon: Lexicon
) -> MetricQuery | RecordQuery:
    """`messages` led to the query, the latest first. The parser and a model both answer them with fixed dates."""
    wording = _Wording(messages, asked_on, query.source.calendar, lexicon)
    if isinstance(query, MetricQuery):
        return wording.moving(query)
    return replace(query, activity=query.activity and wording.moving(query.activity))


@dataclass(frozen=True)
class _Wording:
    messages: Sequence[str]
    day: date
    calendar: Calendar
    lexicon: Lexicon

    def moving(self, query: MetricQuery) -> MetricQuery:
        period, other = query.period, query.compare
        if not period:
            return query
        said = self._as_said(period)
        if not isinstance(other, Period):
            return replace(query, period=said or period)
        other_said = self._as_said(other)
        if (said and other_said) or not any(each and each.relative for each in (said, other_said)):
            return replace(query, period=said or period, compare=other_said or other)
        # "Why did sales fall last month?" names one of its two periods. The other has to move with it.
        said = said or self._counted_back(period)
        if said and not query.grain:
            for compare, lag in ((Compare.PREVIOUS_PERIOD, None), (Compare.PREVIOUS_YEAR, Span(12))):
                with suppress(Invalid):
                    if Periods(said, lag).resolve(self.day, None, self.calendar)[0] == other:
                        return replace(query, period=said, compare=compare)
        other_said = other_said or self._counted_back(other)
        if said and other_said:
            return replace(query, period=said, compare=other_said)
        return replace(query, period=replace(period, relative=""), compare=replace(other, relative=""))

    def _as_said(self, period: Period) -> Period | None:
        """Return nothing if no message names it."""
        if period.relative:
            return period
        steps_back, parts = False, set[Part]()
        for message in self.messages:
            named, own_parts = self._read(message)
            parts |= own_parts
            # "March", beside or after "last year".
            years = [(now, later) for now, later in named if _is_year(now)]
            within = [
                (each.of(a.start.year), each.of(b.start.year))
                for a, b in years
                for each in parts
                if a.start and b.start
            ]
            starts = [later.start for now, later in named if now.start == period.start]
            ends = [later.end for now, later in named if now.end == period.end]
            exact = [later for now, later in chain(named, within) if now == period]
            if exact or (starts and ends):  # "last year and this year" is one period
                return self._worded(period, exact[0] if exact else Period(starts[0], ends[0]))
            scanner = Scanner(message, self.lexicon, self.day)
            steps_back = steps_back or bool(scanner.said(TokenType.EARLIER, TokenType.SAME_EARLIER))
            if steps_back and (named or own_parts):  # "the month before" moves if the month that it follows does
                return self._counted_back(period) if any(now != later for now, later in named) else period
        return self._counted_back(period) if steps_back else None

    def _read(self, message: str) -> tuple[list[tuple[Period, Period]], set[Part]]:
        """Each period that it names, as meant on the day and as meant later, and the months that have no year."""
        text, named, parts = spell(message).text, [], set()
        now, later = (DateReader(text, day, self.calendar) for day in (self.day, self.day + LATER))
        for start in range(len(text)):
            moved = {end: meaning.period for end, meaning in later.at(start) if isinstance(meaning, When)}
            for end, meaning in now.at(start):
                if isinstance(meaning, Part):
                    parts.add(meaning)
                elif end in moved:
                    named.append((meaning.period, moved[end]))
        return named, parts

    def _worded(self, period: Period, later: Period) -> Period:
        """With the phrase that means `period` on the day, and `later` later."""
        if later == period:
            return period
        if period.start and later.start == period.start and later.end == self.day + LATER + DAY:
            return Period(period.start, None)  # "since 2024"
        for phrase in self._phrases(period):
            if self._meaning(phrase, self.day) == period and self._meaning(phrase, self.day + LATER) == later:
                return replace(period, relative=phrase)
        return period

    def _counted_back(self, period: Period) -> Period | None:
        """As so many weeks or months ago, if it is one whole week or month."""
        phrases = self._units_at(period.start) if period.start else ()
        return next((replace(period, relative=p) for p in phrases if self._meaning(p, self.day) == period), None)

    def _meaning(self, phrase: str, day: date) -> Period | None:
        with suppress(Invalid):
            return relative_period(phrase, day, self.calendar)
        return None

    def _phrases(self, period: Period) -> Iterator[str]:
        """Those that could stand for it, the plainest first."""
        firsts, lasts = (list(self._points_at(day)) if day else [] for day in (period.start, period.last))
        yield from firsts
        days = (period.end - period.start).days if period.start and period.end else 0
        for grain in Grain:
            unit = grain.value.replace("_", " ")
            yield f"{unit} to date"
            if count := round(days / (grain.span.days + 30.44 * grain.span.months)):
                yield from (f"last {count} {unit}s", f"last {count} full {unit}s")
        yield from (f"since {first}" for first in firsts)
        yield from (f"until {last}" for last in lasts)
        yield from (f"{first} to {last}" for first in firsts for last in lasts)

    def _points_at(self, day: date) -> Iterator[str]:
        """Each way to name a period that this day is in."""
        yield from self._units_at(day)
        year = _ago("year", self.day.year - day.year)
        parts = [name for name, (first, months) in PARTS_OF_YEAR.items() if first <= day.month < first + months]
        yield from (f"{part} {year}" for part in [*parts, f"{parts[0]} {day.day}"])
        yield day.isoformat()

    def _units_at(self, day: date) -> Iterator[str]:
        for grain in Grain:
            start, current = (start_of(each, grain, self.calendar) for each in (day, self.day))
            gap = Span.between(start, current, in_days=bool(grain.span.days))
            yield _ago(grain.value.replace("_", " "), (gap.days + gap.months) // (grain.span.days + grain.span.months))


def _is_year(period: Period) -> bool:
    return bool(period.start and period == Part(1, 12).of(period.start.year))


def _ago(unit: str, count: int) -> str:
    nearest = ("today", "yesterday") if unit == "day" else (f"this {unit}", f"last {unit}")
    return nearest[count] if count in (0, 1) else f"{count} {unit}s ago"
