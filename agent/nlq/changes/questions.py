"""Reads "why did revenue fall last month?". As for any certified answer, no word of the question may be ignored.

The words that ask why, the direction and the dates are taken out. What is left must parse as one metric, with any
filters and dimensions, or else as a follow-up to the answer before.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, NamedTuple

from agent.nlq.changes.periods import Periods
from agent.nlq.dates import Part, When
from agent.nlq.grammar import UnreadableError, require
from agent.nlq.language import Language, language_of
from agent.nlq.lexicon import Lexicon, lexicon_of
from agent.nlq.questions import certify
from agent.nlq.segmenter import MAX_LENGTH, Scanner, Word
from agent.nlq.tokens import NAMES, TokenType
from catalog.info import DimensionInfo
from catalog.semantic import names
from catalog.semantic.calendar import DAY, Grain, Period, Span, start_of
from catalog.semantic.definitions import is_dated
from catalog.semantic.query import Compare, Filter, MetricQuery
from catalog.semantic.requests import restore_query, store_query
from catalog.text.normalize import FULL_STOPS, plain_forms, spell
from governance.access import Access
from governance.metrics.queries import MetricRunner, vocabulary_of

_DIRECTIONS = {"fell": -1, "rose": 1, "changed": 0}
_SHIFTS = (TokenType.EARLIER, TokenType.SAME_EARLIER, TokenType.OVER)
_DATE = "\0"  # stands for a date phrase while the words around it are read


@dataclass(frozen=True)
class Question:
    query: MetricQuery  # one metric, with any filters, and the dimensions that were named
    periods: Periods
    claimed: int  # -1 if it says that the metric fell, 1 that it rose, and otherwise 0
    prefer: Sequence[DimensionInfo] = ()  # the groups of the answer that it follows


class _Date(NamedTuple):
    role: TokenType
    meaning: Any  # a `When`, a `Part`, or the `Grain` that it looks back by
    against: bool  # the other period is compared with it


def read_question(
    access: Access,
    message: str,
    *,
    today: date,
    source: str = "",
    previous: Mapping[str, Any] | None = None,
    runner: MetricRunner | None = None,
) -> Question | None:
    """Return nothing unless it asks why one metric changed, and has one reading."""
    text, language = plain_forms(message).rstrip(FULL_STOPS), language_of(message)
    if len(text) > MAX_LENGTH or _DATE in text or re.search(language.why["denied"], text, re.IGNORECASE):
        return None
    asking = (
        re.subn(pattern, left, text, count=1, flags=re.IGNORECASE) for pattern, left in language.why["asks"].items()
    )
    if (asked := next((left for left, found in asking if found), None)) is None:
        return None
    earlier = restore_query(previous, vocabulary_of(access), today) if previous and "list" not in previous else None
    reader = _Reader(access, language, lexicon_of(access, source), today, source, earlier, runner)
    found = []
    for claimed, word, rest in _without_direction(asked, language):
        with suppress(UnreadableError):
            needs_time = not word or re.search(language.why["level"], word, re.IGNORECASE)
            found.append(reader.read(rest, claimed, needs_time=bool(needs_time)))
    return found[0] if len(found) == 1 else None


def _without_direction(text: str, language: Language) -> Iterator[tuple[int | None, str, str]]:
    """Yield the sign, its word and the rest. It may be part of a name, as in "high priority", so each is tried."""
    matches = [
        (sign, match)
        for direction, sign in _DIRECTIONS.items()
        for match in re.finditer(language.why["direction"].format(language.why[direction]), text, re.IGNORECASE)
    ]
    yield from ((sign, match[0], f"{text[: match.start()]} {text[match.end() :]}") for sign, match in matches[:4])
    if not matches:
        yield None, "", text


@dataclass(frozen=True)
class _Reader:
    access: Access
    language: Language
    lexicon: Lexicon
    today: date
    source: str
    previous: MetricQuery | None
    runner: MetricRunner | None

    def read(self, text: str, claimed: int | None, *, needs_time: bool) -> Question:
        """`needs_time` is for "why is it low?", which without dates may be about a comparison with other groups."""
        text, dates = self._without_dates(text)
        text = re.sub(self.language.why["idle"], " ", text, flags=re.IGNORECASE).strip(" ,")
        query, previous = self._subject(text), self.previous
        require(len(query.metrics) == 1 and is_dated(query.metrics[0], query.source))
        require(_is_plain(query) and not (query.period or query.compare or query.rank))
        if not (previous and previous.metrics == query.metrics and _is_plain(previous)):
            previous = None
        # "Higher in Asia than in Europe" is no change, and neither is a bare "why?" after a ranking.
        require(not any(each.dimension in query.dimensions for each in query.dimension_filters))
        require(not needs_time or dates or (previous and previous.dated and not previous.rank))
        require(claimed is not None or not (text or dates))
        if scope := query.scope:
            kind = query.metrics[0].kind
            assert kind
            require(len(scope.entities) == 1 and not scope.unknown)
            query = replace(
                query, scope=None, filters=(Filter(names.entity_dimension(kind), (scope.entities[0].key,)),)
            )
        periods = self._periods(dates, query, previous)
        after, before, sign = periods.after, periods.before, claimed or 0
        if (
            isinstance(after, Period)
            and isinstance(before, Period)
            and (after.end or date.max) <= (before.start or date.min)
        ):
            periods, sign = Periods(before, after), -sign  # "lower in 2023 than in 2024"
        return Question(replace(query, grain=None), periods, sign, previous.dimensions if previous else ())

    def _subject(self, text: str) -> MetricQuery:
        """A question that names the metric of the answer before and nothing else is about that answer's rows."""
        previous, kept = self.previous, None
        if previous and _is_plain(previous):
            kept = MetricQuery(previous.source, previous.metrics, filters=previous.filters, scope=previous.scope)
        if kept and not text:
            return kept
        if query := self._certified(text):
            is_same = kept and kept.metrics == query.metrics and not (query.filters or query.scope)
            whole = Scanner(text, self.lexicon, self.today).said(
                TokenType.TOTAL_OF, TokenType.SUM_OF, TokenType.SUM, TokenType.EVERY
            )
            return replace(query, filters=kept.filters, scope=kept.scope) if kept and is_same and not whole else query
        query = kept and (self._certified(text, kept) or self._certified(self.language.why["only"].format(text), kept))
        if not query:
            raise UnreadableError
        return query

    def _certified(self, text: str, previous: MetricQuery | None = None) -> MetricQuery | None:
        stored = store_query(previous) if previous else None
        found = certify(self.access, text, today=self.today, source=self.source, previous=stored, runner=self.runner)
        return found.query if found and isinstance(found.query, MetricQuery) else None

    def _without_dates(self, text: str) -> tuple[str, list[_Date]]:
        scanner = Scanner(text, self.lexicon, self.today)
        words = [word for found in scanner.words.values() for word in found]
        named = [word for word in words if word.token.role in NAMES]
        taken: list[Word] = []
        for word in sorted(words, key=lambda each: (each.start - each.end, each.token.role is TokenType.PERIOD)):
            inside = any(each.start <= word.start and word.end <= each.end for each in named)
            crosses = any(each.start < word.end and word.start < each.end for each in taken)
            if word.token.role in (TokenType.PERIOD, TokenType.PART, *_SHIFTS) and not (inside or crosses):
                taken.append(word)
        taken.sort(key=lambda each: each.start)
        # The scanner's text has no capitals and fewer spaces. This is where each beginning of ours ends in it.
        lengths = [len(spell(text[:place]).text) for place in range(len(text) + 1)]
        for word in reversed(taken):
            start = next(place for place, length in enumerate(lengths) if length > word.start) - 1
            end = next(place for place, length in enumerate(lengths) if length >= word.end)
            text = f"{text[:start]}{_DATE}{text[end:]}"
        dates = []
        for word in taken:
            head, _mark, tail = text.partition(_DATE)
            text, against = re.subn(self.language.why["against"], " ", f"{head}\1{tail}", flags=re.IGNORECASE)
            text = re.sub(self.language.why["during"], " ", text, flags=re.IGNORECASE)
            dates.append(_Date(word.token.role, word.token.meaning, bool(against)))
        return text, dates

    def _periods(self, dates: list[_Date], query: MetricQuery, previous: MetricQuery | None) -> Periods:
        require(len(dates) <= 2 and not any(each.role is TokenType.PERIOD and each.meaning.open for each in dates))
        calendar, grain = query.source.calendar, query.grain
        shown = _periods_shown(previous) if previous and not grain else Periods(grain=grain)
        others = [each for each in dates if each.against or each.role in (TokenType.SAME_EARLIER, TokenType.OVER)]
        own = [each for each in dates if each not in others]
        require(len(others) < 2 and not (grain and own))
        if len(own) == 2:  # "Q1 sales in 2024"
            part, year = sorted(own, key=lambda each: each.role is not TokenType.PART)
            require(part.role is TokenType.PART and year.role is TokenType.PERIOD)
            number = year.meaning.period.start.year
            require(year.meaning.period == Part(1, 12).of(number))
            return Periods(part.meaning.of(number))
        if not own:
            return self._against(others[0], shown, query) if others else shown
        (word,) = own
        if word.role is TokenType.EARLIER:
            start = start_of(self.today, word.meaning, calendar)
            periods = Periods(Period((-word.meaning.span).after(start), start))
        elif word.role is TokenType.PART:
            periods = Periods(word.meaning, until=_year_end(previous))
        elif not others and (ends := word.meaning.ends) and ends[0].end - ends[0].start > DAY:
            return Periods(ends[1], ends[0])  # "from 2023 to 2024"
        else:
            periods = Periods(word.meaning.period, word.meaning.to_date and word.meaning.to_date.span)
        return self._against(others[0], periods, query) if others else periods

    def _against(self, word: _Date, periods: Periods, query: MetricQuery) -> Periods:
        """Beside another period, "last year" is the same days a year before it."""
        is_said = bool(periods.after or periods.grain)
        when: When | None = word.meaning if word.role is TokenType.PERIOD else None
        unit: Grain | None = word.meaning if word.role in _SHIFTS else when and when.last
        if unit and is_said:
            return replace(periods, before=unit.span)
        if unit and when:  # "lower than last month" is about this month
            return Periods(Period(when.period.end, when.period.moved(unit.span).end), unit.span)
        if unit:
            return replace(periods, before=unit.span, grain=unit)
        require(is_said)
        if when and isinstance(periods.after, Part):  # "from January 2024 to March"
            assert when.period.end
            first = when.period.end
            return Periods(periods.after.of(first.year + (periods.after.first < first.month)), when.period)
        return replace(periods, before=when.period if when else word.meaning)


def _is_plain(query: MetricQuery) -> bool:
    """Whether its figures are those of the metric itself, over all the rows that its filters keep."""
    return not (query.thresholds or query.calculations or query.counted or (query.rank and query.rank.limit))


def _periods_shown(previous: MetricQuery) -> Periods:
    """Those of an answer: what it compared or, of a series, its last period, as its sentence states."""
    period, compare = previous.period, previous.compare
    before: Period | Span | None = compare if isinstance(compare, Period) else None
    if compare is Compare.PREVIOUS_YEAR:
        before = Span(days=364) if previous.grain is Grain.WEEK else Grain.YEAR.span
    if not previous.grain and period and period.start and period.end:
        return Periods(period, before)
    if isinstance(before, Period):
        before = Span.between(before.start, period.start) if before.start and period and period.start else None
    return Periods(None, before, previous.grain, period.last if period else None)


def _year_end(previous: MetricQuery | None) -> date | None:
    """After "monthly sales in 2023", "March" is that of 2023. After October 2023, so is "November"."""
    period = previous and previous.period
    if not (period and period.last):
        return None
    return date(period.last.year, 12, 31) if period.start and period.start.year == period.last.year else period.last
