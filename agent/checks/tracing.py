"""Decides whether each figure in a sentence follows from what the model was given."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from decimal import Decimal
from itertools import combinations

from agent.checks.figures import Figure, figures_in, plain, spelt_out
from agent.checks.tables import Named, Row, Table
from agent.models import Result

_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
# A threshold or limit that the query used may be repeated in words. Its other numbers, as in ROUND(x, 2), may not.
_CONDITION = re.compile(r"(?:[<>=]|\b(?:between|and|limit|interval)\b|'now',)\s*'?-?(\d+(?:\.\d+)?)(?![\d-])", re.I)
_MEAN = re.compile(r"\b(?:averag|mean\b|avg\b)|평균")
_OVERALL = re.compile(r"\b(?:overall|across all|in total|in all)\b|전체(?!의|에서)")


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
        whole = text = spelt_out(plain(sentence))
        if not any(figures_in(text)):
            return True
        self._read()
        # The 13 of "Brand#13" is part of a name.
        labels = {label for table in self._tables for label in table.texts if label in text}
        for label in sorted(labels, key=len, reverse=True):
            if re.search(r"\d", label):
                text = re.sub(rf"(?<![\d.,]){re.escape(label)}(?![\d%]|[.,]\d)", " ", text)
        figures = list(figures_in(text))
        named = [table.named(whole, figures) for table in self._tables]
        return all(self._given(figure) or _derived(figure, named, whole) for figure in figures)

    def _read(self) -> None:
        for given in self._unread:
            if isinstance(given, str):
                texts, self._quotable = [given], [*self._quotable, *figures_in(spelt_out(plain(given)))]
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
        if any(table.ranks(figure) for table in self._tables):
            return True
        cells = (cell for table in self._tables for row in (*table.rows, table.totals) for cell in row.values())
        return any(map(figure.states, cells))


def _derived(figure: Figure, named: Sequence[Named], sentence: str) -> bool:
    """Whether it is a difference, ratio, share, sum or mean of cells in the rows that the sentence names."""
    pairs = [pair for each in named for pair in _comparable(each.rows)]
    for some, others in combinations((each.rows for each in named), 2):
        pairs += [(a, b) for row in some for other in others for a in row.values() for b in other.values()]
    if _OVERALL.search(sentence):
        for table in (each.table for each in named):
            pairs += combinations((total for place, total in table.totals.items() if place not in table.rates), 2)
    parts = [part for each in named for rows in [*zip(each.rows), *each.groups] for part in _parts(each.table, rows)]
    ratios = [a / b for x, y in pairs for a, b in ((x, y), (y, x)) if b]
    if not figure.percent:
        counts = [Decimal(len(each.rows)) for each in named if each.rows]
        means = [mean for each in named for mean in each.table.means] if _MEAN.search(sentence) else []
        sums = [part for part, _total in parts]
        return any(map(figure.states, [*(a - b for a, b in pairs), *ratios, *sums, *counts, *means]))
    shares = [part / total for part, total in parts if total]
    # An amount beside a far smaller count is no ground for "100% more".
    changes = [ratio - 1 for ratio in ratios if not 0 < ratio < Decimal("0.01")]
    points = [
        (row[place] - other[place]) * scale
        for table, rows, _groups in named
        for row, other in combinations(rows, 2)
        for place in table.rates & row.keys() & other.keys()
        for scale in (1, Decimal("0.01"))
    ]
    return any(figure.states(x * 100) for x in [*ratios, *changes, *shares, *points])


def _comparable(rows: Iterable[Row]) -> Iterator[tuple[Decimal, Decimal]]:
    """Two cells of one row, or of one column."""
    rows = list(rows)
    for row in rows:
        yield from combinations(row.values(), 2)
    for row, other in combinations(rows, 2):
        yield from ((row[place], other[place]) for place in row.keys() & other.keys())


def _parts(table: Table, rows: Sequence[Row]) -> Iterator[tuple[Decimal, Decimal | None]]:
    """Each column's sum over these rows, with its total if the result is complete."""
    for place in {place for row in rows for place in row}:
        cells = [row[place] for row in rows if place in row]
        total = table.totals.get(place) if len(table.rows) > 1 and place not in table.rates else None
        yield sum(cells, Decimal(0)), total
