"""DuckDB files, attached read-only to an empty in-memory database for as long as a query reads them.

Opening the file itself takes 25 ms and attaching it 1 ms. Either way it is locked against its owner's writer meanwhile.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines.base import (
    ForeignKey,
    FoundColumn,
    FoundTable,
    GuardedQuery,
    Limits,
    ResultColumn,
    Rows,
    Schema,
    quote_name,
    quote_text,
    timed_out,
)
from catalog.engines.cells import cell, collect, read_text
from catalog.engines.files import FileEngine
from catalog.errors import QueryFailed
from catalog.kinds import Kind

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from duckdb.sqltypes import DuckDBPyType

TYPES = {
    Kind.TEXT: "varchar",
    Kind.INTEGER: "tinyint,smallint,integer,bigint,hugeint,utinyint,usmallint,uinteger,ubigint,uhugeint",
    Kind.DECIMAL: "decimal,bignum",
    Kind.FLOAT: "float,double",
    Kind.BOOLEAN: "boolean",
    Kind.DATE: "date",
    Kind.TIME: "time,time_ns,time with time zone",
    Kind.TIMESTAMP: "timestamp,timestamp_s,timestamp_ms,timestamp_ns",
    Kind.TIMESTAMPTZ: "timestamp with time zone",
    Kind.INTERVAL: "interval",
    Kind.BYTES: "blob",
    Kind.JSON: "list,array,struct,tuple,map",
}
KINDS = {name: kind for kind, names in TYPES.items() for name in names.split(",")}
READ_FROM_TEXT = {Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ, Kind.JSON}
CONFIG = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",  # or it spills rows into the working folder
}


@dataclass
class Instance:
    connection: "DuckDBPyConnection"
    file: tuple[Path, int]  # the path with its links followed, and the inode
    readers: int = 0


class DuckDB(FileEngine):
    schemes = ("duckdb",)
    label = "DuckDB"
    dialect = "duckdb"
    prompt_notes = (
        "Use date_trunc('month', x), strftime(x, '%Y-%m'), date_diff('day', a, b) and x - INTERVAL 7 DAY."
        " / gives a fraction and // a whole number. ILIKE and QUALIFY work. Double quotes are for names only."
    )

    def __init__(self, url: str) -> None:
        super().__init__(url)
        # The name that the file has when opened directly, which its views may use.
        name = self.path.name.partition(".")[0] or "source"
        self._catalog = f"{name}_db" if name.lower() in ("main", "memory", "system", "temp") else name
        self._lock = threading.Lock()
        self._instance: Instance | None = None

    def check(self) -> None:
        with self._open():
            pass

    def inspect(self) -> Schema:
        import duckdb

        with self._open() as cursor:

            def ask(sql: str) -> list[Any]:
                return cursor.execute(sql, {"catalog": self._catalog}).fetchall()

            tables = {}
            constraints = ask(
                "SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names"
                " FROM duckdb_constraints() WHERE database_name = $catalog"
                " AND constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')"
            )
            keys = {(*row[:2], column) for row in constraints if not row[3] for column in row[2]}
            details = {
                row[:3]: row[3:]
                for row in ask(
                    "SELECT schema_name, table_name, column_name, is_nullable, coalesce(comment, '')"
                    " FROM duckdb_columns() WHERE database_name = $catalog"
                )
            }
            for schema, name, is_view, comment in ask(
                "SELECT schema_name, table_name, false, comment FROM duckdb_tables() WHERE database_name = $catalog"
                " UNION ALL SELECT schema_name, view_name, true, comment FROM duckdb_views()"
                " WHERE database_name = $catalog ORDER BY 1, 2"
            ):
                with suppress(duckdb.Error):  # a view on a dropped table, or on another file
                    found = cursor.sql("FROM " + ".".join(map(quote_name, (self._catalog, schema, name))))
                    table = tables[schema, name.lower()] = FoundTable(schema, name, is_view, comment or "")
                    for column, type_ in zip(found.columns, found.types, strict=True):
                        nullable, note = details.get((schema, name, column), (True, ""))
                        is_key = (schema, name, column) in keys
                        table.columns.append(
                            FoundColumn(column, _type_name(type_), _kind(type_), nullable, is_key, note)
                        )
        for schema, name, columns, target_name, target_columns in constraints:
            if target_name and (target := tables.get((schema, target_name.lower()))):
                table = tables[schema, name.lower()]
                key = ForeignKey(_spelt(columns, table), (schema, target.name), _spelt(target_columns, target))
                table.foreign_keys.append(key)
        return Schema("main", list(tables.values()))

    def run(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Rows:
        import duckdb

        deadline = time.monotonic() + limits.timeout
        with self._open() as cursor, cancellation.interrupts(cursor.interrupt), _alarm(limits, cursor.interrupt):
            try:
                if [found.type for found in cursor.extract_statements(query.sql)] != [duckdb.StatementType.SELECT]:
                    raise QueryFailed(_("Only a single query can run. A PIVOT needs its values listed with IN."))
                return _fetch(cursor, query.sql, limits)
            except duckdb.Error as error:
                cancellation.check()
                if time.monotonic() >= deadline:
                    raise timed_out(limits) from None
                # Later lines quote the rewritten query and suggest names from the whole file.
                raise QueryFailed(str(error).partition("\n")[0]) from None

    @contextmanager
    def _open(self) -> Iterator["DuckDBPyConnection"]:
        """Queries at the same time share one attachment: closing a second would drop the process's lock on the file."""
        import duckdb

        file = (self.path.resolve(), self._find_file().st_ino)
        catalog = quote_name(self._catalog)
        with self._lock:
            try:
                if self._instance is None or self._instance.file != file:
                    self._instance = Instance(_sealed_database(file[0]), file)
                instance = self._instance
                if not instance.readers:
                    path = quote_text(str(file[0]))
                    instance.connection.execute(f"ATTACH {path} AS {catalog} (TYPE duckdb, READ_ONLY)")
            except duckdb.Error as error:
                self._instance = None
                locked = "lock" in str(error).lower().replace(str(file[0]).lower(), "").split()
                cause = str(error).partition("\n")[0].replace(str(file[0]), self.path.name).rstrip(".!")
                raise self._unavailable(_("another program is writing to it") if locked else cause) from None
            instance.readers += 1
            cursor = instance.connection.cursor()
        try:
            with closing(cursor):
                # Built-ins first, so that no macro in the file can stand in for one.
                cursor.execute(f"SET search_path = {quote_text(f'system.main,{catalog}.main')}")
                yield cursor
        finally:
            with self._lock:
                instance.readers -= 1
                if not instance.readers:
                    try:
                        instance.connection.execute(f"DETACH {catalog}")
                    except duckdb.Error:  # an internal error has made the whole instance unusable
                        instance.connection.close()
                        self._instance = None


def _sealed_database(path: Path) -> "DuckDBPyConnection":
    """Return an empty database that can reach no file but this one, and whose settings cannot change."""
    import duckdb

    connection = duckdb.connect(config={**CONFIG})
    paths = ", ".join(quote_text(f"{path}{suffix}") for suffix in ("", ".wal", ".wal.checkpoint", ".wal.recovery"))
    connection.execute(
        f"SET allowed_paths = [{paths}]; SET GLOBAL TimeZone = {quote_text(settings.TIME_ZONE)};"
        " SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


@contextmanager
def _alarm(limits: Limits, interrupt: Callable[[], None]) -> Iterator[None]:
    """Interrupt the block from its timeout on, and keep at it: an interrupt between two calls to DuckDB is lost."""
    done = threading.Event()

    def ring() -> None:
        done.wait(limits.timeout)
        while not done.is_set():
            interrupt()
            done.wait(0.05)

    thread = threading.Thread(target=ring, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _fetch(cursor: "DuckDBPyConnection", sql: str, limits: Limits) -> Rows:
    relation = cursor.sql(sql)  # binds it without running it
    types = relation.types
    columns = [ResultColumn(name, _kind(type_)) for name, type_ in zip(relation.columns, types, strict=True)]
    casts = ", ".join(f"CAST(#{place} AS {_fetched_as(type_)})" for place, type_ in enumerate(types, 1))
    found = cursor.execute(f"SELECT {casts} FROM ({sql}\n) LIMIT {limits.max_rows + 1:d}")
    readers = [_reader(type_) for type_ in types]
    rows = ([read(value) for read, value in zip(readers, row, strict=True)] for row in iter(found.fetchone, None))
    return Rows(columns, *collect(rows, limits))


def _members(type_: "DuckDBPyType") -> list[tuple[str, Any]]:
    nested = KINDS.get(type_.id) is Kind.JSON
    return [] if not nested else type_.children[:1] if type_.id == "array" else type_.children


def _fetched_as(type_: "DuckDBPyType") -> str:
    """Fetch most types as text: the driver turns `infinity` into the year 9999, and a month into 30 days."""
    members = [(name, _fetched_as(member)) for name, member in _members(type_)]
    match type_.id:
        case "list" | "array":
            return f"{members[0][1]}[]"
        case "map":
            return f"MAP(VARCHAR, {members[1][1]})"
        case "struct" | "tuple":
            fields = (f"{quote_name(name) if type_.id == 'struct' else ''} {member}" for name, member in members)
            return f"{type_.id}({', '.join(fields)})"
    exact = _kind(type_) in (Kind.INTEGER, Kind.DECIMAL, Kind.BOOLEAN, Kind.BYTES) or type_.id == "double"
    return str(type_) if exact else "VARCHAR"


def _reader(type_: "DuckDBPyType") -> Callable[[Any], Any]:
    """Return a function that reads a value of this type, fetched as `_fetched_as` says."""
    readers, kind = [_reader(member) for _name, member in _members(type_)], _kind(type_)
    shape = type_.id

    def read(value: Any) -> Any:
        match value:
            case dict() if shape == "map":
                return {key: readers[1](item) for key, item in value.items()}
            case dict():
                return {key: each(item) for each, (key, item) in zip(readers, value.items(), strict=True)}
            case tuple():
                return [each(item) for each, item in zip(readers, value, strict=True)]
            case list():
                return [readers[0](item) for item in value]
            case str() if kind is Kind.FLOAT:
                return cell(float(value))
            case str() if kind in READ_FROM_TEXT:
                return read_text(kind, value)
        return value

    return read


def _kind(type_: "DuckDBPyType") -> Kind:
    return Kind.JSON if str(type_) == "JSON" else KINDS.get(type_.id, Kind.OTHER)


def _type_name(type_: "DuckDBPyType") -> str:
    """An enum's full name lists its values, which are data."""
    return type_.id.upper() if "ENUM(" in str(type_) else str(type_)


def _spelt(names: list[str], table: FoundTable) -> tuple[str, ...]:
    spelling = {column.name.lower(): column.name for column in table.columns}
    return tuple(spelling[name.lower()] for name in names)
