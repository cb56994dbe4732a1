"""Decimals in SQLite, which has only floats: what keeps 0.1 + 0.2 from being 0.30000000000000004."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

# The declared type of a column whose floats stand for decimals. Unlike NUMERIC it keeps 10.00 a float, so / 4 is 2.5.
DECIMAL_REAL = "DECIMAL REAL"
LARGEST_ROUNDED = 1e12  # beyond it, 15 digits would not reach the cents
_WINDOW = re.compile(r"\bover\b", re.IGNORECASE)


def _digits(value: float) -> str:
    return format(value, ".15g") if abs(value) < LARGEST_ROUNDED else repr(value)


class _Sum:
    """As SQLite's own, but it adds the decimals that the floats stand for."""

    def __init__(self) -> None:
        self.total: Any = None

    def step(self, value: Any) -> None:
        if value is not None:
            number = value if type(value) is int else Decimal(_digits(float(value)))
            self.total = number if self.total is None else self.total + number

    def finalize(self) -> Any:
        return float(self.total) if isinstance(self.total, Decimal) else self.total


def add_exactly(connection: sqlite3.Connection, sql: str) -> None:
    # A function of ours cannot be used over a window: Python's callbacks for that crash on an empty frame.
    if not _WINDOW.search(sql):
        connection.create_aggregate("sum", 1, _Sum)


def rounded(rows: Iterable[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    """Drop the digits past the 15th, which are the float's and not the decimal's."""
    for row in rows:
        yield tuple(float(_digits(value)) if type(value) is float else value for value in row)
