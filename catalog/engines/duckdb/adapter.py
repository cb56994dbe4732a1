"""DuckDB files, attached read-only to an empty in-memory database for as long as a query reads them.

Opening the file itself takes 25 ms and attaching it 1 ms. Either way it is locked against its owner's writer meanwhile.
"""

import csv
import json
import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines.base import (
    Builtin,
    Cursor,
    GuardedQuery,
    Limits,
    PlanStep,
    ResultColumn,
    Schema,
    Spelling,
    quote_name,
    quote_text,
)
from catalog.engines.duckdb.dialect import DATES, DIALECT
from catalog.engines.duckdb.functions import MANUAL
from catalog.engines.duckdb.introspection import read_builtins, read_schema
from catalog.engines.duckdb.types import fetched_as, kind_of, reader_for, subtype_of
from catalog.engines.files import FileEngine
from catalog.engines.workers import DISK, MEMORY, over_budget
from catalog.errors import DataError, QueryFailed

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",  # or it spills rows into the working folder
}
MB_A_THREAD = 125  # the least that DuckDB asks for


def _resources() -> dict[str, Any]:
    """DuckDB spills to disk at its own limit. The other half of the memory is for what that limit does not count."""
    memory = settings.STEWARD_QUERY_MEMORY_MB // 2
    threads = max(min(os.cpu_count() or 1, memory // MB_A_THREAD), 1)
    config = {"memory_limit": f"{memory}MiB", "threads": threads, "async_threads": threads}
    if folder := getattr(settings, "QUERY_FOLDER", ""):  # only a worker has one
        config["temp_directory"] = f"{folder}/{uuid.uuid4().hex}"
        config["max_temp_directory_size"] = f"{settings.STEWARD_QUERY_DISK_MB}MiB"
    return config


def confined_to(*files: Path) -> "DuckDBPyConnection":
    """An empty database that can reach these files and nothing else, and whose settings cannot change."""
    import duckdb

    connection = duckdb.connect(config=CONFIG | _resources())
    suffixes = ("", ".wal", ".wal.checkpoint", ".wal.recovery")
    paths = ", ".join(quote_text(f"{file}{suffix}") for file in files for suffix in suffixes)
    connection.execute(
        f"SET allowed_paths = [{paths}]; SET GLOBAL TimeZone = {quote_text(settings.TIME_ZONE)};"
        " SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


class ConfinedDatabase:
    """A confined database for one file."""

    def __init__(self, path: Path, inode: int) -> None:
        self.path, self.inode = path, inode
        self.cursors = 0
        self.catalog = self.search_path = ""
        self.connection = confined_to(path)

    def attach(self) -> None:
        """Use the name that the file has when opened directly, which its views may use, unless a schema has it."""
        name = self.path.name.partition(".")[0]
        self._attach_as(f"{name}_db" if name.lower() in ("", "main", "memory", "system", "temp") else name)
        listed = self.connection.execute(
            f"SELECT schema_name FROM duckdb_schemas() WHERE database_name = {quote_text(self.catalog)}"
        )
        schemas = [schema for (schema,) in listed.fetchall()]
        if self.catalog.lower() in map(str.lower, schemas):  # `sales.orders` would be read as `sales.main.orders`
            self.detach()
            self._attach_as(uuid.uuid4().hex)
        # Built-ins first, so that no macro in the file can stand in for one. A schema off the path is not found at all.
        own = (f"{quote_name(self.catalog)}.{quote_name(schema)}" for schema in dict.fromkeys(["main", *schemas]))
        self.search_path = ",".join(["system.main", *own])

    def detach(self) -> None:
        self.connection.execute(f"DETACH {quote_name(self.catalog)}")

    def _attach_as(self, catalog: str) -> None:
        self.catalog = catalog
        self.connection.execute(
            f"ATTACH {quote_text(str(self.path))} AS {quote_name(catalog)} (TYPE duckdb, READ_ONLY)"
        )


class DuckDB(FileEngine):
    schemes = ("duckdb",)
    label = "DuckDB"
    dialect = DIALECT
    manual = MANUAL
    dates = DATES
    spelling = Spelling(
        has_percentiles=True, trim="TRIM({}, ' ' || CHR(9) || CHR(10) || CHR(13) || CHR(160) || CHR(12288))"
    )
    enforces_foreign_keys = True
    highlighting = {
        "base": "PostgreSQL",
        "keywords": "qualify pivot unpivot asof positional anti semi exclude try_cast",
        "types": "hugeint tinyint ubigint uinteger struct map",
    }
    holds_pattern = "regexp_matches({value}, {pattern})"
    row_address = "rowid"
    prompt_notes = (
        "Use date_trunc('month', x), strftime(x, '%Y-%m'), date_diff('day', a, b) and x - INTERVAL 7 DAY."
        " / gives a fraction and // a whole number. ILIKE and QUALIFY work. Double quotes are for names only."
    )

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._lock = threading.Lock()
        self._database: ConfinedDatabase | None = None

    def check(self) -> None:
        with self._open():
            pass

    def inspect(self) -> Schema:
        with self._open() as (cursor, catalog):
            return read_schema(cursor, catalog)

    def builtins(self) -> list[Builtin]:
        import duckdb

        with duckdb.connect(config=CONFIG) as connection:  # without the file, and so without its macros
            return read_builtins(connection)

    @contextmanager
    def execute(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Iterator[Cursor]:
        with self._bound(query) as (cursor, relation):
            yield _fetch(cursor, relation, query.sql, limits)

    def plan(self, query: GuardedQuery, limits: Limits) -> list[PlanStep]:
        with self._bound(query) as (cursor, _relation):
            [(_name, plan)] = cursor.execute(f"EXPLAIN (FORMAT JSON) FROM ({query.sql}\n)").fetchall()
        return list(_steps(json.loads(plan)))

    @contextmanager
    def _bound(self, query: GuardedQuery) -> Iterator[tuple["DuckDBPyConnection", "DuckDBPyRelation"]]:
        import duckdb

        with self._open() as (cursor, _catalog):
            relation = None
            try:
                if [found.type for found in cursor.extract_statements(query.sql)] != [duckdb.StatementType.SELECT]:
                    raise QueryFailed(_("Only a single query can run. A PIVOT needs its values listed with IN."))
                relation = cursor.sql(query.sql)  # binds it without running it
                yield cursor, relation
            except duckdb.Error as error:
                # Later lines quote the rewritten query and suggest names from the whole file.
                complaint = str(error).partition("\n")[0]
                if isinstance(error, duckdb.OutOfMemoryException):
                    raise over_budget(DISK if "max_temp_directory_size" in str(error) else MEMORY) from None
                if isinstance(error, duckdb.IOException) and "Could not write" in complaint:
                    raise over_budget(DISK) from None
                if relation is None:
                    raise QueryFailed(complaint) from None
                raise DataError(complaint, kind=type(error).__name__) from None

    @contextmanager
    def _open(self) -> Iterator[tuple["DuckDBPyConnection", str]]:
        """Yield a cursor and the file's name in it.

        Queries at the same time share one attachment: closing a second would drop this process's lock on the file.
        """
        import duckdb

        inode, path = self._find_file().st_ino, self.path.resolve()
        with self._lock:
            database = self._database
            try:
                if database is None or (database.path, database.inode) != (path, inode):
                    database = self._database = ConfinedDatabase(path, inode)
                if not database.cursors:
                    database.attach()
                cursor = database.connection.cursor()
                cursor.execute(f"SET search_path = {quote_text(database.search_path)}")
            except duckdb.Error as error:
                self._database = None
                if isinstance(error, duckdb.OutOfMemoryException):
                    raise over_budget(MEMORY) from None
                cause = str(error).partition("\n")[0].replace(str(path), self.path.name).rstrip(".!")
                raise self._unavailable(
                    _("another program is writing to it") if "set lock" in cause else cause
                ) from None
            database.cursors += 1
        try:
            yield cursor, database.catalog
        finally:
            cursor.close()
            with self._lock:
                database.cursors -= 1
                try:
                    if not database.cursors:
                        database.detach()
                except duckdb.Error:  # an internal error has made the whole database unusable
                    database.connection.close()
                    self._database = None


def _fetch(cursor: "DuckDBPyConnection", relation: "DuckDBPyRelation", sql: str, limits: Limits) -> Cursor:
    types = relation.types
    columns = [ResultColumn(name, kind_of(type_)) for name, type_ in zip(relation.columns, types, strict=True)]
    casts = ", ".join(f"CAST(#{place} AS {fetched_as(type_)})" for place, type_ in enumerate(types, 1))
    found = cursor.execute(f"SELECT {casts} FROM ({sql}\n) LIMIT {limits.max_rows + 1:d}")
    readers = [reader_for(type_) for type_ in types]
    rows = ([read(value) for read, value in zip(readers, row, strict=True)] for row in iter(found.fetchone, None))
    return Cursor(rows, lambda: columns, lambda: dict(enumerate(map(subtype_of, types))))


def _steps(nodes: list[dict[str, Any]], depth: int = 0) -> Iterator[PlanStep]:
    for node in nodes:
        facts = node["extra_info"]
        table = next(csv.reader([facts.get("Table", "")], delimiter=".")) or [""]  # quoted, after its file and schema
        rows = facts.get("Estimated Cardinality")
        yield PlanStep(depth, node["name"].strip(), table[-1], rows=None if rows is None else int(rows))
        yield from _steps(node["children"], depth + 1)
