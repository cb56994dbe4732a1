"""The embedded store: one file. SQLite has no exact decimals and no time zones, and each column says what that cost."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from decimal import Decimal
from functools import partial
from typing import Any, Self

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.engines.sqlite_decimals import DECIMAL_REAL
from catalog.errors import Invalid
from catalog.kinds import Kind
from governance.workbench.marts.stores.base import STAGED, Store, as_json, unwritable

PATIENCE = 600  # seconds, while another mart is swapped in
HALF_A_CENT = Decimal("0.005")
MAX_PLACES = 10
LARGEST_EXACT = 2**53  # of the whole numbers that a float holds
_OFFSET = re.compile(r"[+-]\d\d:\d\d(:\d\d)?$")


class SQLiteStore(Store):
    engine = "sqlite"
    schema = "main"
    staged_type = ""
    types = dict.fromkeys(Kind, "TEXT") | {
        Kind.INTEGER: "INTEGER",
        Kind.DECIMAL: "NUMERIC",
        Kind.FLOAT: "REAL",
        Kind.BOOLEAN: "BOOLEAN",
        Kind.DATE: "DATE",
        Kind.TIME: "TIME",
        Kind.TIMESTAMP: "TIMESTAMP",
        Kind.TIMESTAMPTZ: "TIMESTAMP",
        Kind.BYTES: "BLOB",
        Kind.OTHER: "",
    }

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection)
        self._places: dict[str, int] = defaultdict(int)  # of the columns whose decimals have become floats
        self._decimals: set[str] = set()  # the columns that the source types so
        self._wide: set[str] = set()  # those with a whole number that a float would change
        connection.create_function("from_hex", 1, lambda text: text and bytes.fromhex(text[2:]))

    @classmethod
    @contextmanager
    def open(cls, url: str) -> Iterator[Self]:
        try:
            with closing(sqlite3.connect(url.removeprefix("sqlite:///"), PATIENCE, isolation_level=None)) as connection:
                connection.executescript("PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON")
                yield cls(connection)
        except sqlite3.Error as error:
            raise unwritable(getattr(error, "sqlite_errorname", type(error).__name__)) from None

    def stage(self, columns: Mapping[str, Sequence[Any]], kinds: Sequence[Kind]) -> None:
        written = []
        for (name, cells), kind in zip(columns.items(), kinds, strict=True):
            if kind is Kind.DECIMAL:
                self._decimals.add(name)
            write = self._writer(name, kind)
            written.append([None if cell is None else write(cell) for cell in cells] if write else cells)
        insert = f"INSERT INTO {STAGED} VALUES ({', '.join('?' * len(columns))})"
        self._run("BEGIN")
        self._connection.executemany(insert, zip(*written, strict=True))
        self.commit()

    def _writer(self, column: str, kind: Kind) -> Callable[[Any], Any] | None:
        writers: dict[Kind, Callable[[Any], Any]] = {
            Kind.DECIMAL: partial(self._number, column),
            Kind.FLOAT: lambda cell: self._number(column, cell) if isinstance(cell, str) else cell,
            Kind.TIMESTAMP: lambda cell: cell.replace("T", " "),  # as SQLite's own functions write it
            # With its offset, date() would give the day in UTC, and the source gives the workspace's.
            Kind.TIMESTAMPTZ: lambda cell: _OFFSET.sub("", cell).replace("T", " "),
            Kind.JSON: as_json,
            Kind.OTHER: lambda cell: as_json(cell) if isinstance(cell, list | dict) else cell,
        }
        return writers.get(kind)

    def _number(self, column: str, cell: str | int) -> int | float:
        exact = Decimal(cell)
        if exact.is_infinite():
            return float(exact)
        if exact.is_finite() and abs(exact) > LARGEST_EXACT:
            self._wide.add(column)
        if exact.is_finite() and exact == exact.to_integral_value() and abs(exact) < 2**63:
            return int(exact)
        if exact.is_nan() or abs(Decimal(repr(float(exact))) - exact) >= HALF_A_CENT:
            message = _(
                "The column %(column)s has a number that the embedded mart store cannot hold, as it keeps 15 digits."
                " Cast the column to text, or ask an admin to set STEWARD_MART_URL."
            )
            raise Invalid(message % {"column": column}, code="inexact_number")
        self._places[column] = max(self._places[column], len(str(cell).partition(".")[2]))
        return float(exact)

    def type_of(self, column: str, kind: Kind) -> str:
        return DECIMAL_REAL if column in self._decimals - self._wide else self.types[kind]

    def caveat(self, column: str, kind: Kind) -> str:
        if kind is Kind.TIMESTAMPTZ:
            return f"Local time in {settings.TIME_ZONE}, without its offset."
        if column in self._places:
            places = min(self._places[column], MAX_PLACES)
            return f"A decimal kept as a 15-digit float. Round differences and running sums to {places} places."
        return ""

    def lock(self, name: str) -> None:
        self._run("BEGIN IMMEDIATE")

    def names(self) -> list[str]:
        return [name for (name,) in self._run("SELECT name FROM main.sqlite_master WHERE type = 'table'")]

    def _stored_types(self, name: str) -> list[tuple[str, str]]:
        return list(self._connection.execute("SELECT name, type FROM pragma_table_info(?, 'main')", [name]))

    def _typed(self, column: str, kind: Kind) -> str:
        return f"from_hex({column})" if kind is Kind.BYTES else column
