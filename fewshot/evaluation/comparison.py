"""Compares an answer's result with its answer key's. It sees only rows, not SQL or column names."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _

from catalog.sql.types import NUMERIC

NOISE = Decimal("1e-6")  # relative: what single precision, or adding in another order, does to a float
NOTHING = Decimal("1e-12")  # what is left of a float that should be zero
FEWEST_PLACES = 2
MOST_ROUNDED_AWAY = Decimal("0.05")  # relative, so that 0.00 does not pass for 0.004

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,30}")
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:]{5,8}(\.[0-9]{1,6})?(Z|[+-][0-9:]+)?)?")


class Value(NamedTuple):
    """Values of any kinds sort together."""

    kind: str
    content: Any
    floating: bool = False


def read(cell: Any, *, numeric: bool, zone: tzinfo) -> Value:
    """`numeric` is about its column: decimals arrive as text."""
    match cell:
        case None:
            return Value("null", 0)
        case int():
            return Value("number", Decimal(cell))
        case float():
            return Value("number", Decimal(repr(cell)), floating=True)
        case str() if (_DECIMAL if numeric else _WHOLE).fullmatch(cell):  # a year is text to some functions
            return Value("number", Decimal(cell))
        case str():
            if _MOMENT.fullmatch(cell):
                with suppress(ValueError, OverflowError):
                    moment = datetime.fromisoformat(cell)
                    return Value("moment", moment.astimezone(zone).replace(tzinfo=None) if moment.tzinfo else moment)
            return Value("text", cell)
    return Value("document", json.dumps(cell, sort_keys=True))


def same(one: Value, other: Value) -> bool:
    return indistinct(one, other) or (one.kind == other.kind == "number" and _rounded(one.content, other.content))


def indistinct(one: Value, other: Value) -> bool:
    """Equal but for the noise of floating point. Whole numbers have none, however large they are."""
    if one.kind != other.kind:
        return False
    if one.content == other.content:
        return True
    if not (one.floating or other.floating):
        return False
    gap, size = abs(one.content - other.content), max(abs(one.content), abs(other.content))
    return bool(gap <= NOTHING or (gap <= NOISE * size and gap < Decimal("0.5")))


def _rounded(one: Decimal, other: Decimal) -> bool:
    places = max(FEWEST_PLACES, min(-int(each.as_tuple().exponent) for each in (one, other)))
    gap = abs(one - other)
    return gap <= Decimal("0.5").scaleb(-places) and gap <= MOST_ROUNDED_AWAY * max(abs(one), abs(other))


# Pairing columns is as hard as graph isomorphism. Real results need about one try for each pair of columns.
SPARE_CELLS = 2_000_000
# Room for an id, or the figure that a ranking is by. More would pass `SELECT *`, or one guess in each column.
MOST_EXTRA_COLUMNS = 2

Labels = tuple[list[int], list[int]]  # for each row of the key, and of the answer: equal labels, equal so far


class Difference(TextChoices):
    NONE = "same", _("The same result.")
    EXTRA_COLUMNS = "extra_columns", _("The same result, with more columns.")
    ORDER = "order", _("The same rows, in another order.")
    TOO_WIDE = "too_wide", _("The key's result, among too many other columns.")
    VALUES = "values", _("Other values.")
    ROW_COUNT = "row_count", _("Another number of rows.")
    MISSING_COLUMNS = "missing_columns", _("Fewer columns than the key.")
    TRUNCATED = "truncated", _("Too many rows to compare.")

    @property
    def right(self) -> bool:
        return self in (Difference.NONE, Difference.EXTRA_COLUMNS)


@dataclass(frozen=True)
class Table:
    kinds: Sequence[str]  # of its columns
    rows: Sequence[Sequence[Any]]
    truncated: bool = False
    sorted_by: Sequence[Sequence[Any]] | None = None  # if a key orders its rows, the values that it orders each by

    @property
    def empty(self) -> bool:
        return all(cell is None for row in self.rows for cell in row)


def compare(keys: Sequence[Table], answer: Table, zone: tzinfo = UTC) -> Difference:
    """Return how it differs from the nearest of the keys. A date is its midnight in `zone`."""
    return min((_compare(key, answer, zone) for key in keys), key=list(Difference).index)


def _compare(key: Table, answer: Table, zone: tzinfo) -> Difference:
    if key.truncated or answer.truncated:
        return Difference.TRUNCATED
    if len(answer.kinds) < len(key.kinds):
        return Difference.MISSING_COLUMNS
    if len(answer.rows) != len(key.rows):
        return Difference.ROW_COUNT
    pairing = _Pairing(_columns(key, zone), _columns(answer, zone))
    unordered = [0] * len(key.rows)
    ranks = list(_ranks(key.sorted_by, zone)) if key.sorted_by else unordered
    in_order = pairing.exists(ranks)
    if not in_order and not (any(ranks) and pairing.exists(unordered)):
        return Difference.VALUES
    if (extra := len(answer.kinds) - len(key.kinds)) > MOST_EXTRA_COLUMNS:
        return Difference.TOO_WIDE
    if not in_order:
        return Difference.ORDER
    return Difference.EXTRA_COLUMNS if extra else Difference.NONE


def _ranks(sorted_by: Sequence[Sequence[Any]], zone: tzinfo) -> Iterator[int]:
    """Rows that tie share a rank, and so may change places."""
    rank, previous = 0, None
    for cells in sorted_by:
        values = [read(cell, numeric=False, zone=zone) for cell in cells]
        rank += previous is not None and not all(map(indistinct, previous, values))
        previous = values
        yield rank


class _Column:
    def __init__(self, values: tuple[Value, ...]) -> None:
        self.order = sorted(range(len(values)), key=values.__getitem__)
        self.sorted = [values[row] for row in self.order]
        self.repeats = [False, *map(indistinct, self.sorted, self.sorted[1:])]


def _columns(table: Table, zone: tzinfo) -> Counter[tuple[Value, ...]]:
    return Counter(
        tuple(read(row[place], numeric=kind in NUMERIC, zone=zone) for row in table.rows)
        for place, kind in enumerate(table.kinds)
    )


def _label(key: _Column, answer: _Column) -> Labels:
    """For columns with the same values. Labels are exact, where values are only near each other."""
    labels, label = ([0] * len(key.order), [0] * len(key.order)), 0
    for place, (key_row, answer_row) in enumerate(zip(key.order, answer.order, strict=True)):
        label += not (key.repeats[place] or answer.repeats[place])
        labels[0][key_row] = labels[1][answer_row] = label
    return labels


class _Pairing:
    """Looks for a column of the answer for each of the key's, such that whole rows agree."""

    def __init__(self, key: Counter[tuple[Value, ...]], answer: Counter[tuple[Value, ...]]) -> None:
        self.offered = Counter({_Column(values): count for values, count in answer.items()})  # twins are tried once
        self.wanted = [
            (column, [each for each in self.offered if all(map(same, column.sorted, each.sorted))])
            for column in map(_Column, key.elements())
        ]
        self.wanted.sort(key=lambda pair: len(pair[1]))

    def exists(self, ranks: list[int]) -> bool:
        tries = 2 * len(self.wanted) * len(self.offered) + SPARE_CELLS // (len(ranks) + 20)
        free = self.offered.copy()
        path = [(iter(self.wanted[0][1]), (ranks, ranks))] if self.wanted else []
        taken: list[_Column] = []
        while path and len(taken) < len(self.wanted) and tries:
            candidates, so_far = path[-1]
            candidate = next((each for each in candidates if free[each]), None)
            if candidate is None:
                path.pop()
                if taken:
                    free[taken.pop()] += 1
                continue
            tries -= 1
            if refined := _refine(so_far, _label(self.wanted[len(taken)][0], candidate)):
                free[candidate] -= 1
                taken.append(candidate)
                if len(taken) < len(self.wanted):
                    path.append((iter(self.wanted[len(taken)][1]), refined))
        return len(taken) == len(self.wanted)


def _refine(so_far: Labels, column: Labels) -> Labels | None:
    """Tell rows apart by one more column. Return None if the two sides no longer hold the same rows."""
    labels: dict[tuple[int, int], int] = {}
    key, answer = (
        [labels.setdefault(pair, len(labels)) for pair in zip(*side, strict=True)]
        for side in zip(so_far, column, strict=True)
    )
    return (key, answer) if Counter(key) == Counter(answer) else None
