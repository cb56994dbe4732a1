"""A result as the check sees it: its numbers, and which of its rows a sentence names."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from agent.checks.figures import Figure, ends_in, plain
from agent.models import Result
from catalog.kinds import NUMERIC, Kind
from catalog.search.names import NameIndex
from fewshot.dating import MONTHS

MOST_NAMED = 6  # with more rows than this, arithmetic between them could justify almost any number
_RATE = re.compile(r"%|pct|percent|rate|ratio|share|growth|margin|discount|율|률|비중|퍼센트", re.IGNORECASE)
_DATE = re.compile(r"(\d{4})-(\d\d)(?:-(\d\d))?(?:[T ].*)?")
_DAY = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d")
_YEAR_BEFORE = re.compile(
    r"\byoy\b|year.o\w+.year|(?:previous|prior|last) year|year (?:before|earlier)|[전작]년|지난해"
)
_PERIOD = "(?:day|week|month|quarter)"
_PERIOD_BEFORE = re.compile(
    rf"\b(?:mom|wow|qoq|{_PERIOD}.o\w+.{_PERIOD}|(?:previous|prior|last) {_PERIOD}|{_PERIOD} (?:before|earlier))\b"
    r"|전 ?(?:일|날|주|월|달|분기)|지난 ?(?:주|달|분기)|직전"
)

Row = Mapping[int, Decimal]


class Named(NamedTuple):
    """What one sentence names of a table."""

    table: "Table"
    rows: Sequence[Row]  # few enough to be compared with each other
    groups: Sequence[Sequence[Row]]  # of any size, and only to be added up


class Table:
    def __init__(self, result: Result, value_names: Mapping[str, Sequence[str]]) -> None:
        kinds = [Kind(column["type"]) for column in result.columns]
        self.complete = not result.truncated
        self.rows = [
            {place: number for place, cell in enumerate(row) if (number := _number(cell, kinds[place])) is not None}
            for row in result.rows
        ]
        columns = {place: [row[place] for row in self.rows if place in row] for place in range(len(kinds))}
        self.totals = {place: sum(cells, Decimal(0)) for place, cells in columns.items() if cells and self.complete}
        self.means = [total / len(columns[place]) for place, total in self.totals.items()]
        # Only these can be stated as percentages as they are: a count of 40 is no ground for "40%".
        self.rates = {
            place
            for place, cells in columns.items()
            if _RATE.search(result.columns[place]["name"])
            or ("/" in result.sql and "100" in result.sql and (kinds[place] != Kind.INTEGER or len(kinds) == 1))
            or (kinds[place] != Kind.INTEGER and all(abs(cell) <= 1 for cell in cells))
        }
        labels = [
            (str(cell), at)
            for at, row in enumerate(result.rows)
            for place, cell in enumerate(row)
            if _labels(cell, place, kinds[place])
        ]
        self._dates = {found[0][:10]: at for label, at in labels if (found := _DATE.fullmatch(label))}
        days = {*self._dates, *_DAY.findall(result.sql)}
        # Their digits are no figures.
        self.texts = [plain(label) for label, at in labels if label in result.rows[at]]
        self.texts += {name for day in days for name in _short_dates(day)}
        self._names = NameIndex((name, at) for label, at in labels for name in _names(label, value_names))

    def named(self, sentence: str, figures: Sequence[Figure]) -> Named:
        """A sentence names a row by a label, a rank or one of its numbers. A lone row needs no naming."""
        if len(self.rows) == 1:
            return Named(self, self.rows, [self.rows])
        mentions = [each.items for each in self._names.mentions(sentence) if len(each.items) < len(self.rows)]
        hits = Counter(at for mention in mentions for at in mention)
        named = set(hits) if len(hits) <= MOST_NAMED else {at for at in hits if hits[at] == max(hits.values())}
        # "Q2 beat Q1" compares two sums, and not each month with every other.
        sums = []
        if len(mentions) > 1 and min(map(len, mentions)) > 1 and max(hits.values()) == 1 and self.complete:
            named, sums = set(), list(map(self._sums, mentions))
        ends = [count for count in ends_in(sentence) if 0 < abs(count) <= len(self.rows)]
        for figure in figures:
            if self.ranks(figure):
                named.update([] if figure.value in [Decimal(abs(count)) for count in ends] else [int(figure.value) - 1])
            elif not figure.percent:
                quoted = [at for at, row in enumerate(self.rows) if any(map(figure.states, row.values()))]
                named.update(quoted if len(quoted) == 1 else [])
        # Past the row cap, a group may have more rows than are here.
        groups = [[self.rows[at] for at in named]] if self.complete or len(named) <= MOST_NAMED else []
        groups += [self.rows[:n] if n > 0 else self.rows[n:] for n in ends if n > 0 or self.complete]
        if any(figure.states(total) for figure in figures if not figure.percent for total in self.totals.values()):
            groups.append(self.rows)
        named |= self._before(named, sentence)
        rows = [*sums, *(self.rows[at] for at in named)]
        return Named(self, rows if len(rows) <= MOST_NAMED else [], [*groups, sums])

    def _sums(self, rows: Sequence[int]) -> Row:
        places = self.totals.keys() - self.rates
        return {place: sum((self.rows[at].get(place, Decimal(0)) for at in rows), Decimal(0)) for place in places}

    def ranks(self, figure: Figure) -> bool:
        return figure.rank and 1 <= figure.value <= len(self.rows)

    def _before(self, named: set[int], sentence: str) -> set[int]:
        """The rows that "the month before" or "전년 대비" means."""
        days = [day for day, at in self._dates.items() if at in named]
        earlier = []
        if _YEAR_BEFORE.search(sentence):
            earlier += [f"{int(day[:4]) - 1}{day[4:]}" for day in days]
        if _PERIOD_BEFORE.search(sentence) and len(days) <= MOST_NAMED:
            earlier += [max((other for other in self._dates if other < day), default="") for day in days]
        return {self._dates[day] for day in earlier if day in self._dates}


def _number(cell: Any, kind: Kind) -> Decimal | None:
    if isinstance(cell, bool) or not (isinstance(cell, int | float) or (isinstance(cell, str) and kind in NUMERIC)):
        return None
    number = Decimal(str(cell))
    return number if number.is_finite() else None


def _labels(cell: object, place: int, kind: Kind) -> bool:
    """A first column of whole numbers, such as years, labels its rows too."""
    if isinstance(cell, str):
        return len(cell) <= 200 and kind not in NUMERIC
    return place == 0 and isinstance(cell, int) and cell > 1000


def _names(label: str, value_names: Mapping[str, Sequence[str]]) -> Iterator[str]:
    yield plain(label)
    yield from value_names.get(label, ())
    if (found := _DATE.fullmatch(label)) and 1 <= (month := int(found[2])) <= 12:
        year, day, name = found[1], int(found[3] or 1), MONTHS[month - 1]
        yield from (f"{year}-{month:02}", f"{year}-{month:02}-{day:02}", year, name, name[:3], f"{month}월")
        yield from (f"{month}월 {day}일", f"{name} {day}", f"{day} {name}", f"{name[:3]} {day}")
        yield from (f"q{(month + 2) // 3}", f"{(month + 2) // 3}분기", "상반기" if month <= 6 else "하반기")
        yield from _short_dates(label)


def _short_dates(label: str) -> Iterator[str]:
    """Spellings that only a known date tells from a figure."""
    if found := _DATE.fullmatch(label):
        year, month, day = found.groups()
        yield from (f"{year}.{month}", f"{year}/{month}", f"{year[2:]}년")
        if day:
            ending = {1: "st", 2: "nd", 3: "rd"}.get(int(day) if int(day) < 20 else int(day) % 10, "th")
            yield from (f"{month}-{day}", f"{month}/{day}", f"{int(month)}/{int(day)}")
            yield from (f"{int(day)}일", f"the {int(day)}{ending}")
