"""A result as the check sees it: its numbers, and which of its rows a sentence names."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from agent.checks.figures import MONTHS, Figure, plain
from agent.models import Result
from catalog.kinds import NUMERIC, Kind
from catalog.search.names import NameIndex

MOST_NAMED = 6  # with more rows than this, arithmetic between them could justify almost any number
_RATE = re.compile(r"%|pct|percent|rate|ratio|share|growth|margin|discount|율|률|비중|퍼센트", re.IGNORECASE)
_DATE = re.compile(r"(\d{4})-(\d\d)(?:-(\d\d))?(?:[T ].*)?")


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
        # Only these can be stated as percentages as they are: a count of 40 is no ground for "40%".
        self.rates = {
            place
            for place, cells in columns.items()
            if _RATE.search(result.columns[place]["name"])
            or ("/" in result.sql and "100" in result.sql and (kinds[place] != Kind.INTEGER or len(kinds) == 1))
            or (kinds[place] != Kind.INTEGER and all(abs(cell) <= 1 for cell in cells))
        }
        labels = [
            (cell, at) for at, row in enumerate(result.rows) for place, cell in enumerate(row) if _labels(cell, place)
        ]
        self.texts = [plain(str(cell)) for cell, _at in labels if isinstance(cell, str)]
        self._names = NameIndex((name, at) for cell, at in labels for name in _names(str(cell), value_names))

    def named_rows(self, sentence: str, figures: Sequence[Figure]) -> list[dict[int, Decimal]]:
        """A sentence names a row by a label of it, or by quoting one of its numbers. A lone row needs no naming."""
        if len(self.rows) == 1:
            return self.rows
        hits = Counter(at for mention in self._names.mentions(sentence) for at in mention.items)
        named = set(hits) if len(hits) <= MOST_NAMED else {at for at in hits if hits[at] == max(hits.values())}
        for figure in figures:
            quoted = [at for at, row in enumerate(self.rows) if any(map(figure.states, row.values()))]
            if len(quoted) == 1 and not figure.percent and not figure.rank:
                named.update(quoted)
        return [self.rows[at] for at in named] if len(named) <= MOST_NAMED else []


def _number(cell: Any, kind: Kind) -> Decimal | None:
    if isinstance(cell, bool) or not (isinstance(cell, int | float) or (isinstance(cell, str) and kind in NUMERIC)):
        return None
    number = Decimal(str(cell))
    return number if number.is_finite() else None


def _labels(cell: object, place: int) -> bool:
    """A first column of whole numbers, such as years, labels its rows too."""
    return (isinstance(cell, str) and len(cell) <= 200) or (place == 0 and isinstance(cell, int) and cell > 1000)


def _names(label: str, value_names: Mapping[str, Sequence[str]]) -> Iterator[str]:
    yield plain(label)
    yield from value_names.get(label, ())
    if (found := _DATE.fullmatch(label)) and 1 <= (month := int(found[2])) <= 12:
        year, day, name = found[1], int(found[3] or 1), MONTHS[month - 1]
        yield from (f"{year}-{month:02}", f"{year}-{month:02}-{day:02}", year, name, name[:3], f"{month}월")
        yield from (f"{month}월 {day}일", f"{name} {day}", f"{day} {name}", f"{name[:3]} {day}")
        if day == 1 and month % 3 == 1:
            yield from (f"q{month // 3 + 1}", f"{month // 3 + 1}분기")
