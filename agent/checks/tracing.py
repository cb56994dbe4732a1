"""Decides whether each figure in a sentence follows from what the model was given."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from itertools import combinations

from agent.checks.figures import Figure, figures_in, plain
from agent.checks.tables import Table
from agent.models import Result

Row = Mapping[int, Decimal]

_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
# A threshold or limit that the query used may be repeated in words. Its other numbers, as in ROUND(x, 2), may not.
_CONDITION = re.compile(r"(?:[<>=]|\b(?:between|and|limit|interval)\b|'now',)\s*'?-?(\d+(?:\.\d+)?)(?![\d-])", re.I)


class Facts:
    """What a turn's figures may come from. It grows as the turn goes on."""

    def __init__(self, today: date, value_names: Mapping[str, Sequence[str]]) -> None:
        self._value_names = value_names
        self._unread: list[Result | str] = []
        self._tables: list[Table] = []
        self._quotable: list[Figure] = []
        self._years = {today.year - 1, today.year}

    def add(self, *given: Result | str) -> None:
        """Take results, and texts that may be quoted: questions, curated text and the output of other tools."""
        self._unread += given

    def support(self, sentence: str) -> bool:
        text = plain(sentence)
        figures = list(figures_in(text))
        if not figures:
            return True
        self._read()
        # The 13 of "Brand#13" is part of a name.
        for label in {label for table in self._tables for label in table.texts if label in text}:
            if re.search(r"\d", label):
                text = re.sub(rf"(?<![\d.,]){re.escape(label)}(?![\d%]|[.,]\d)", " ", text)
        named = [(table, table.named_rows(plain(sentence), figures)) for table in self._tables]
        return all(self._given(figure) or _derived(figure, named) for figure in figures_in(text))

    def _read(self) -> None:
        for given in self._unread:
            if isinstance(given, str):
                texts, self._quotable = [given], [*self._quotable, *figures_in(plain(given))]
            else:
                self._tables.append(Table(given, self._value_names))
                texts = [given.sql, *self._tables[-1].texts]
                self._quotable += [Figure(Decimal(number), Decimal(0)) for number in _CONDITION.findall(given.sql)]
            self._years.update(int(year) for text in texts for year in _YEAR.findall(text))
        self._unread = []

    def _given(self, figure: Figure) -> bool:
        if any(figure.value == known.value and figure.percent == known.percent for known in self._quotable):
            return True
        if figure.percent:
            rates = (row[place] for table in self._tables for row in table.rows for place in table.rates & row.keys())
            return any(figure.states(rate) or figure.states(rate * 100) for rate in rates)
        if figure.value in self._years or any(figure.value == len(table.rows) for table in self._tables):
            return True
        if figure.rank:
            return any(figure.value <= len(table.rows) for table in self._tables)
        cells = (cell for table in self._tables for row in (*table.rows, table.totals) for cell in row.values())
        return any(map(figure.states, cells))


def _derived(figure: Figure, named: Sequence[tuple[Table, Sequence[Row]]]) -> bool:
    """Whether it is a difference, ratio, share or sum of cells in the rows that the sentence names."""
    pairs = [pair for _table, rows in named for pair in _comparable(rows)]
    for (_one, some), (_other, others) in combinations(named, 2):
        pairs += [(a, b) for row in some for other in others for a in row.values() for b in other.values()]
    parts = [part for table, rows in named for part in _parts(table, rows)]
    ratios = [a / b for x, y in pairs for a, b in ((x, y), (y, x)) if b]
    if not figure.percent:
        counts = [Decimal(len(rows)) for _table, rows in named if rows]
        return any(map(figure.states, [*(a - b for a, b in pairs), *ratios, *(part for part, _ in parts), *counts]))
    shares = [part / total for part, total in parts if total]
    points = [
        (row[place] - other[place]) * scale
        for table, rows in named
        for row, other in combinations(rows, 2)
        for place in table.rates & row.keys() & other.keys()
        for scale in (1, Decimal("0.01"))
    ]
    return any(figure.states(x * 100) for x in [*ratios, *(ratio - 1 for ratio in ratios), *shares, *points])


def _comparable(rows: Iterable[Row]) -> Iterator[tuple[Decimal, Decimal]]:
    """Two cells of one row, or of one column."""
    rows = list(rows)
    for row in rows:
        yield from combinations(row.values(), 2)
    for row, other in combinations(rows, 2):
        yield from ((row[place], other[place]) for place in row.keys() & other.keys())


def _parts(table: Table, rows: Sequence[Row]) -> Iterator[tuple[Decimal, Decimal | None]]:
    """Each named cell, and all of a column's together, with the column's total if the result is complete."""
    for place in {place for row in rows for place in row}:
        cells = [row[place] for row in rows if place in row]
        total = table.totals.get(place) if len(table.rows) > 1 and place not in table.rates else None
        yield from ((part, total) for part in [*cells, sum(cells, Decimal(0))])
