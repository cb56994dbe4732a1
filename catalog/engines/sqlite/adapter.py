"""SQLite files, opened read-only for each query."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import sqlglot
from django.conf import settings
from django.utils.translation import gettext as _
from sqlglot import exp
from sqlglot.errors import SqlglotError

from catalog.cancellation import Cancellation
from catalog.engines.base import (
    MAX_FETCHED_BYTES,
    Builtin,
    Cursor,
    ForeignKey,
    FoundColumn,
    FoundTable,
    GuardedQuery,
    Limits,
    PlanStep,
    ResultColumn,
    Schema,
    Spelling,
)
from catalog.engines.files import FileEngine
from catalog.engines.sqlite.dialect import DATES, DIALECT
from catalog.engines.sqlite.functions import MANUAL
from catalog.engines.workers import DISK, over_budget
from catalog.errors import DataError, QueryFailed
from catalog.sql.types import Kind

# The first part found in a declared type decides, as it does for SQLite's own affinities.
DECLARED_KINDS = {
    "INT": Kind.INTEGER,
    "CHAR": Kind.TEXT,
    "CLOB": Kind.TEXT,
    "TEXT": Kind.TEXT,
    "BLOB": Kind.BYTES,
    "REAL": Kind.FLOAT,
    "FLOA": Kind.FLOAT,
    "DOUB": Kind.FLOAT,
    "BOOL": Kind.BOOLEAN,
    "DATETIME": Kind.TIMESTAMP,
    "TIMESTAMP": Kind.TIMESTAMP,
    "DATE": Kind.DATE,
    "TIME": Kind.TIME,
    "JSON": Kind.JSON,
    "DEC": Kind.DECIMAL,
    "NUM": Kind.DECIMAL,
}
VALUE_KINDS = {int: Kind.INTEGER, float: Kind.FLOAT, str: Kind.TEXT, bytes: Kind.BYTES}
FILE_ERRORS = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_IOERR}
TABLE_STEP = re.compile(r"(SCAN|SEARCH|BLOOM FILTER ON) (?:main\.)?(.+?)(?: USING (.+?))?(?: \(.*\))?(?: LEFT-JOIN)?")


class SQLite(FileEngine):
    schemes = ("sqlite",)
    label = "SQLite"
    dialect = DIALECT
    manual = MANUAL
    dates = DATES
    # In a comparison with a number, SQLite converts only text that is wholly a number.
    spelling = Spelling(
        trim="TRIM({}, CHAR(32, 9, 10, 13, 160, 12288))",
        not_a_number="CAST({0} AS NUMERIC) <> {0}",
        lower="UNICODE_LOWER(CAST({} AS BLOB))",
    )
    highlighting = {"base": "SQLite"}
    holds_pattern = "{value} GLOB '*' || {pattern} || '*'"
    row_address = "rowid"
    prompt_notes = (
        "Dates are text: use date(), strftime('%Y-%m', x) and julianday(); there is no date_trunc, EXTRACT or INTERVAL."
        " Dividing integers drops the remainder, so multiply by 1.0 first. There is no ILIKE: LIKE ignores ASCII case."
    )

    def check(self) -> None:
        with self._open():
            pass

    def inspect(self) -> Schema:
        tables = []
        with self._open() as connection:
            listed = connection.execute(
                "SELECT name, t.type = 'view', rootpage, sql"
                " FROM pragma_table_list AS t JOIN sqlite_schema AS s USING (name) WHERE s.type <> 'trigger'"
                " AND schema = 'main' AND t.type <> 'shadow' AND substr(name, 1, 7) <> 'sqlite_' ORDER BY name"
            )
            for name, is_view, page, sql in listed.fetchall():
                with suppress(sqlite3.OperationalError):  # a view on a dropped table, or a module that we lack
                    columns = _columns(connection, name)
                    # A rename keeps the first page, but so does a new table that is given a dropped one's.
                    identity = " ".join([str(page), *(column.name for column in columns)]) if page else ""
                    found = FoundTable(
                        "main", name, bool(is_view), identity=identity, definition=sql if is_view else ""
                    )
                    found.columns.extend(columns)
                    found.generated.update(_generated(connection, name, sql))
                    tables.append(found)
            named = {table.name.lower(): table for table in tables}
            for table in tables:
                table.foreign_keys.extend(_foreign_keys(connection, table, named))
        return Schema("main", tables)

    def builtins(self) -> list[Builtin]:
        kinds = {"a": "aggregate", "w": "window", "s": "scalar"}
        with closing(sqlite3.connect(":memory:")) as connection:  # a file holds no functions
            _define_unicode_lower(connection)
            listed = connection.execute("SELECT DISTINCT name, type, narg FROM pragma_function_list").fetchall()
        return [Builtin(name, kinds[kind], "..." if n < 0 else ", ".join(["value"] * n)) for name, kind, n in listed]

    @contextmanager
    def execute(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Iterator[Cursor]:
        with self._running(query.sql, limits) as cursor:
            names = [name for name, *_rest in cursor.description or ()]
            types: list[set[type]] = [set() for _name in names]
            rows = _noting_types(cursor, types)
            yield Cursor(rows, lambda: list(map(ResultColumn, names, map(_value_kind, types))))

    def plan(self, query: GuardedQuery, limits: Limits) -> list[PlanStep]:
        depths, steps = {0: -1}, []
        with self._running(f"EXPLAIN QUERY PLAN {query.sql}", limits) as cursor:
            for step, parent, _cost, detail in cursor:
                depths[step] = depths[parent] + 1
                steps.append(_step(depths[step], detail))
        return steps

    @contextmanager
    def _running(self, sql: str, limits: Limits) -> Iterator[sqlite3.Cursor]:
        with self._open(patience=min(limits.timeout / 2, 5)) as connection:
            connection.execute(f"PRAGMA hard_heap_limit = {settings.STEWARD_QUERY_MEMORY_MB * 2**20}")
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_FETCHED_BYTES)
            _define_unicode_lower(connection)
            connection.set_authorizer(_authorize)
            try:
                # Until its cursor is closed, a half-read query keeps the file locked against its owner's writer.
                with closing(connection.execute(sql)) as cursor:
                    yield cursor
            except (sqlite3.Error, UnicodeError) as error:
                extended = getattr(error, "sqlite_errorcode", 0)
                code = extended & 0xFF
                if extended in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE):  # it writes only temporary files
                    raise over_budget(DISK) from None
                if code == sqlite3.SQLITE_TOOBIG:
                    message = _("A value in the query is larger than the limit of %(limit)d MB. Build smaller values.")
                    raise QueryFailed(message % {"limit": MAX_FETCHED_BYTES // 2**20}, code="memory_limit") from None
                if code in FILE_ERRORS:
                    raise self._unavailable(error) from None
                raise (DataError if _compiles(connection, sql) else QueryFailed)(str(error)) from None

    @contextmanager
    def _open(self, patience: float = 5) -> Iterator[sqlite3.Connection]:
        self._find_file()
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True, timeout=patience)) as connection:
                connection.text_factory = lambda data: data.decode(errors="replace")
                connection.execute("SELECT 1 FROM sqlite_master LIMIT 0")  # opening alone reads nothing
                yield connection
        except sqlite3.Error as error:
            raise self._unavailable(error) from None


def _define_unicode_lower(connection: sqlite3.Connection) -> None:
    """SQLite's LOWER knows only ASCII. It is not replaced, because the file's indexes and views may depend on it.

    Text can be given as a blob, since Python fails the query for an argument that is not valid UTF-8.
    """
    (encoding,) = connection.execute("PRAGMA encoding").fetchone()

    def lower(value: str | bytes | float | None) -> str | None:
        text = value.decode(encoding, "replace") if isinstance(value, bytes) else value
        return None if text is None else str(text).lower()

    connection.create_function("unicode_lower", 1, lower, deterministic=True)


def _step(depth: int, detail: str) -> PlanStep:
    if detail == "SCAN CONSTANT ROW" or not (found := TABLE_STEP.fullmatch(detail)):
        return PlanStep(depth, detail)
    operation, table, using = found.groups("")
    return PlanStep(depth, operation, table, re.sub(r"^(COVERING )?INDEX ", "", using))


def _compiles(connection: sqlite3.Connection, sql: str) -> bool:
    try:
        connection.execute(f"EXPLAIN {sql}")
    except sqlite3.Error:
        return False
    return True


def _authorize(action: int, first: str | None, second: str | None, *_context: str | None) -> int:
    match action:
        case sqlite3.SQLITE_SELECT | sqlite3.SQLITE_RECURSIVE:
            allowed = True
        case sqlite3.SQLITE_FUNCTION:
            allowed = second not in ("load_extension", "fts3_tokenizer")
        # SQLite asks for the next two, and for that ROWID, when it sets up json_each or a full-text table.
        case sqlite3.SQLITE_UPDATE:
            allowed = first == "sqlite_master"
        case sqlite3.SQLITE_PRAGMA:
            allowed = first in ("data_version", "page_size") and second is None
        case sqlite3.SQLITE_READ:
            allowed = not str(first).startswith(("sqlite_", "pragma_", "dbstat")) or second == "ROWID"
        case _:
            allowed = False
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _noting_types(rows: Iterable[tuple[Any, ...]], types: list[set[type]]) -> Iterator[tuple[Any, ...]]:
    for row in rows:
        yield row
        for seen, value in zip(types, row, strict=True):
            seen.add(type(value))


def _value_kind(types: set[type]) -> Kind:
    kinds = {VALUE_KINDS[each] for each in types if each in VALUE_KINDS}
    if kinds == {Kind.INTEGER, Kind.FLOAT}:
        return Kind.FLOAT
    return kinds.pop() if len(kinds) == 1 else Kind.OTHER


def _columns(connection: sqlite3.Connection, table: str) -> list[FoundColumn]:
    found = connection.execute('SELECT name, type, "notnull", pk FROM pragma_table_xinfo(?) WHERE hidden <> 1', [table])
    return [
        FoundColumn(name, declared, _declared_kind(declared), nullable=not (required or key), primary_key=bool(key))
        for name, declared, required, key in found
    ]


def _generated(connection: sqlite3.Connection, table: str, sql: str) -> dict[str, str]:
    """SQLite keeps their SQL only within the table's. If that cannot be parsed, the whole of it stands in."""
    listed = connection.execute("SELECT name FROM pragma_table_xinfo(?) WHERE hidden > 1", [table])
    generated = {name: sql for (name,) in listed}
    if generated:
        with suppress(SqlglotError):
            declared = sqlglot.parse_one(sql, "sqlite").find_all(exp.ColumnDef)
            generated |= {each.name: each.sql("sqlite") for each in declared if each.name in generated}
    return generated


def _declared_kind(declared: str) -> Kind:
    return next((kind for part, kind in DECLARED_KINDS.items() if part in declared.upper()), Kind.OTHER)


def _foreign_keys(
    connection: sqlite3.Connection, table: FoundTable, named: dict[str, FoundTable]
) -> Iterator[ForeignKey]:
    """SQLite keeps a key as it was typed: in any letter case, without the target's columns, or leading nowhere."""
    keys = connection.execute('SELECT DISTINCT id, "table" FROM pragma_foreign_key_list(?)', [table.name]).fetchall()
    for key, name in keys:
        if target := named.get(name.lower()):
            pairs = connection.execute(
                'SELECT k."from", c.name FROM pragma_foreign_key_list(?) AS k LEFT JOIN pragma_table_xinfo(?) AS c'
                ' ON c.name = k."to" COLLATE NOCASE OR (k."to" IS NULL AND c.pk = k.seq + 1)'
                " WHERE k.id = ? ORDER BY k.seq",
                [table.name, target.name, key],
            )
            columns, target_columns = zip(*pairs, strict=True)
            if all(target_columns):
                yield ForeignKey(columns, (target.schema, target.name), target_columns)
