"""The embedded store. Each build writes a new DuckDB file, which takes the last one's name and is never changed.

So a query never waits for a build, nor a build for a query: one that is running keeps the file that it opened.
"""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from ipaddress import ip_interface
from pathlib import Path
from typing import Any, Self

from django.conf import settings
from django.utils.translation import gettext as _
from filelock import FileLock, Timeout

from catalog.engines.base import quote_name, quote_text
from catalog.engines.duckdb.marts import file_of, files_in
from catalog.errors import Invalid
from catalog.sql.types import Kind, Subtype
from governance.workbench.marts.stores.base import BY_LETTER, STAGED, Layout, Store, unstorable, unwritable

DIGITS = 38  # of a decimal. With 18 or fewer, DuckDB would refuse a product that is longer than that.
SUM_DIGITS = 7  # left free in a column that has to be rounded, so that ten million of its values can be added
ADDRESSES = 10_000  # in an enum, whose labels every query reads
_DRAFT = ".mart-draft-"
_CONFIG = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "memory_limit": "512MB"}
_TYPES = {kind: kind.name for kind in Kind} | {
    Kind.TEXT: "VARCHAR",
    Kind.INTEGER: "BIGINT",
    Kind.FLOAT: "DOUBLE",
    Kind.TIMESTAMPTZ: "TIMESTAMP WITH TIME ZONE",
    Kind.BYTES: "BLOB",
    Kind.OTHER: "VARCHAR",
}
_BEFORE_OUR_ERA = r"regexp_replace({}, '^(\S+)(.*) BC$', '\1 (BC)\2')"  # DuckDB would ignore PostgreSQL's spelling
_ITEMS = """from_json({}, '["VARCHAR"]')"""
_READ = {
    Kind.BYTES: "unhex(substr({}, 3))",
    Kind.DATE: _BEFORE_OUR_ERA,
    Kind.TIMESTAMP: _BEFORE_OUR_ERA,
    Kind.TIMESTAMPTZ: _BEFORE_OUR_ERA,
}


class DuckDBStore(Store):
    engine = "duckdb"
    schema = "main"

    def __init__(self, connection: Any, draft: Path) -> None:
        super().__init__(connection)
        self._draft = draft / "built.duckdb"
        self._built: Path | None = None  # where the draft is to go
        self._lock = FileLock(settings.STEWARD_HOME / "marts.lock")
        self._decimals: dict[str, tuple[str, str]] = {}  # column -> its type and its caveat
        self._timestamps: dict[str, str] = {}
        self._unsorted: set[str] = set()

    @classmethod
    @contextmanager
    def open(cls) -> Iterator[Self]:
        """Within it, the driver's errors become Steward's."""
        import duckdb

        try:
            with _draft_folder() as draft:
                config: dict[str, Any] = _CONFIG | {"temp_directory": str(draft), "threads": 2}
                with closing(duckdb.connect(config=config)) as connection, closing(cls(connection, draft)) as store:
                    connection.execute(f"SET TimeZone = {quote_text(settings.TIME_ZONE)}")
                    yield store
        except duckdb.DataError as error:
            raise unstorable(type(error).__name__) from None
        except (duckdb.Error, OSError) as error:
            raise unwritable(getattr(error, "strerror", None) or type(error).__name__) from None

    def close(self) -> None:
        self._lock.release()

    def lock(self, name: str) -> None:
        self._lock.acquire()

    def names(self) -> list[str]:
        return list(files_in(settings.STEWARD_HOME))

    def declare(self, subtypes: Mapping[str, Subtype], collations: Mapping[str, str]) -> None:
        """DuckDB has no type for network addresses, but an enum of them sorts as they do."""
        declared = dict(subtypes)
        for column in (column for column, subtype in subtypes.items() if subtype.name == "inet"):
            name = quote_name(column)
            rows = self._ask(f"DISTINCT {name}", f"{STAGED} WHERE {name} IS NOT NULL LIMIT {ADDRESSES + 1}")
            del declared[column]
            if len(rows) > ADDRESSES:
                self._unsorted.add(column)
            elif rows:
                declared[column] = Subtype("enum", labels=tuple(sorted((text for (text,) in rows), key=_inet_order)))
        super().declare(declared, collations)

    def replace(self, name: str, layout: Layout, keys: Sequence[str] = ()) -> int | None:
        old, new = (f"{file}.main.{quote_name(name)}" for file in ("earlier", "built"))
        # With the default size of a block, the smallest mart would take half a megabyte.
        self._run(f"ATTACH {quote_text(str(self._draft))} AS built (BLOCK_SIZE 16384)")
        self._run(f"CREATE TABLE {new} AS {self._typed_rows(layout)}")
        changes, self._built = None, file_of(settings.STEWARD_HOME, name)
        if keys and self._stored_types(self._built, old) == self._types(new):
            changes = self._count_changes(old, new, keys)
        self._run("CHECKPOINT built; DETACH built")
        self._draft.chmod(0o600)
        return changes

    def drop(self, name: str) -> None:
        file_of(settings.STEWARD_HOME, name).unlink(missing_ok=True)

    def commit(self) -> None:
        if self._built:
            self._draft.replace(self._built)
            folder = os.open(self._built.parent, os.O_RDONLY)
            try:
                os.fsync(folder)  # or a power cut could bring back the old rows under the new ones' record
            finally:
                os.close(folder)
        self._lock.release()

    def _plain_type(self, column: str, kind: Kind) -> str:
        if kind is Kind.DECIMAL:
            return self._decimal(column)[0]
        if kind is Kind.TIMESTAMP and column not in self._timestamps:
            [(fine,)] = self._ask(rf"bool_or(regexp_matches({quote_name(column)}, '\.\d{{6}}0*[1-9]'))")
            self._timestamps[column] = "TIMESTAMP_NS" if fine else "TIMESTAMP"
        return self._timestamps[column] if kind is Kind.TIMESTAMP else _TYPES[kind]

    def caveat(self, column: str, kind: Kind) -> str:
        if column in self._unsorted:
            return BY_LETTER
        return self._decimal(column)[1] if kind is Kind.DECIMAL else super().caveat(column, kind)

    def holds(self, column: str, kind: Kind) -> bool:
        """Whether every staged value of the column is one of the kind."""
        return bool(self._ask(f"count(TRY({self._typed(column, kind)})) = count({quote_name(column)})")[0][0])

    def _stored_types(self, file: Path, table: str) -> list[tuple[str, str]]:
        import duckdb

        try:
            self._run(f"ATTACH {quote_text(str(file))} AS earlier (TYPE duckdb, READ_ONLY)")
        except duckdb.IOException:  # it is missing or damaged, which this build mends
            return []
        return self._types(table)

    def _types(self, table: str) -> list[tuple[str, str]]:
        """Without an enum's labels: enums that differ in them are compared as text."""
        described = self._run(f"DESCRIBE {table}").fetchall()
        return [(name, "ENUM" if type_.startswith("ENUM(") else type_) for name, type_, *_rest in described]

    def _decimal(self, column: str) -> tuple[str, str]:
        if column not in self._decimals:
            value = quote_name(column)
            items = f"(SELECT unnest({_ITEMS.format(value)}) AS {value} FROM {STAGED})"
            [(whole, places, odd)] = self._ask(
                f"coalesce(max(length(ltrim(split_part({value}, '.', 1), '-0'))), 0),"
                f" coalesce(max(length(split_part({value}, '.', 2))), 0),"
                f" bool_or({value} IN ('NaN', 'Infinity', '-Infinity'))",
                items if column in self._subtypes else STAGED,
            )
            self._decimals[column] = _decimal_type(column, whole, places, odd)
        return self._decimals[column]

    def _typed(self, column: str, kind: Kind) -> str:
        read, type_ = _READ.get(kind, "{}"), self.type_of(column, kind)
        match self._subtypes.get(column):
            case Subtype("enum", labels=labels):
                type_ = f"ENUM({', '.join(map(quote_text, labels))})"
            case Subtype("array", item):
                read = "CAST({} AS JSON)" if item is Kind.JSON else _ITEMS
        value = f"CAST({read.format(quote_name(column))} AS {type_})"
        return f"{value} COLLATE {self._collations[column]}" if column in self._collations else value

    def _append(self, rows: Iterable[Sequence[str | None]]) -> None:
        # As one document: a parameter for each cell takes a hundred times as long.
        if batch := list(rows):
            cells = ", ".join(f"cells[{place + 1}]" for place in range(len(batch[0])))
            listed = """SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS cells"""
            self._connection.execute(f"INSERT INTO {STAGED} SELECT {cells} FROM ({listed})", [json.dumps(batch)])

    def _ask(self, aggregates: str, rows: str = STAGED) -> Any:
        return self._run(f"SELECT {aggregates} FROM {rows}").fetchall()


def _inet_order(text: str) -> tuple[int, int, int, int]:
    address = ip_interface(text)
    return address.version, int(address.network.network_address), address.network.prefixlen, int(address)


def _decimal_type(column: str, whole: int, places: int, odd: bool) -> tuple[str, str]:
    if odd:
        return "DOUBLE", "A decimal kept as a 15-digit float, because it has NaN or an infinity."
    if whole + places <= DIGITS:
        return f"DECIMAL({DIGITS},{places})", ""
    if (kept := DIGITS - SUM_DIGITS - whole) < 2:
        message = _(
            "The column %(column)s has a number that the embedded mart store cannot hold, as it keeps 38 digits."
            " Cast the column to text, or ask an admin to set STEWARD_MART_URL."
        )
        raise Invalid(message % {"column": column}, code="inexact_number")
    return f"DECIMAL({DIGITS},{kept})", f"A decimal rounded to {kept} places."


@contextmanager
def _draft_folder() -> Iterator[Path]:
    """A folder that is locked while in use, so that the next build can tell one that a dead worker has left."""
    home = settings.STEWARD_HOME
    for left in home.glob(f"{_DRAFT}*/"):
        with suppress(Timeout), FileLock(f"{left}.lock", timeout=0):
            _remove(left)
    folder = home / f"{_DRAFT}{uuid.uuid4().hex}"
    with FileLock(f"{folder}.lock"):
        try:
            folder.mkdir(0o700)
            yield folder
        finally:
            _remove(folder)


def _remove(draft: Path) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    Path(f"{draft}.lock").unlink(missing_ok=True)
