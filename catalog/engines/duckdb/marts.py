"""Reads the embedded mart store: a folder with a DuckDB file for each mart, which holds a table of the mart's name."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines.base import Cursor, GuardedQuery, Limits, PlanStep, quote_name, quote_text
from catalog.engines.duckdb.adapter import DuckDB, confined_to
from catalog.engines.duckdb.enums import refuse_enums_by_letter
from catalog.engines.duckdb.intervals import with_interval_sums
from catalog.errors import QueryFailed

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def file_of(folder: Path, name: str) -> Path:
    """In hexadecimal, as file systems and locales differ in which letters they can tell apart."""
    return folder / f"mart-{name.encode().hex()}.duckdb"


def files_in(folder: Path) -> dict[str, Path]:
    """By their marts' names."""
    found = {}
    for path in folder.glob("mart-*.duckdb"):
        with suppress(ValueError):  # somebody else's file
            found[bytes.fromhex(path.stem.removeprefix("mart-")).decode()] = path
    return found


class MartFiles(DuckDB):
    """Its URL names the folder. A query has the marts that it names to itself, as they were when it began."""

    _connection: "DuckDBPyConnection"

    @contextmanager
    def execute(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Iterator[Cursor]:
        with self._attached(query) as prepared, super().execute(prepared, limits, cancellation) as cursor:
            yield cursor

    def plan(self, query: GuardedQuery, limits: Limits) -> list[PlanStep]:
        with self._attached(query) as prepared:
            return super().plan(prepared, limits)

    @contextmanager
    def _attached(self, query: GuardedQuery) -> Iterator[GuardedQuery]:
        import duckdb

        named = set(re.findall(r"\w+", query.sql.lower()))
        files = {name: path for name, path in files_in(self.path.resolve()).items() if name in named}
        with closing(confined_to(*files.values())) as self._connection:
            for place, (name, path) in enumerate(files.items()):
                table = f"main.{quote_name(name)}"
                with suppress(duckdb.Error):  # the query may not need it, and fails below if it does
                    self._connection.execute(
                        f"ATTACH {quote_text(str(path))} AS file_{place} (TYPE duckdb, READ_ONLY);"
                        f" CREATE VIEW {table} AS FROM file_{place}.{table}"
                    )
            try:
                prepared = with_interval_sums(self._connection, query.sql)
                refuse_enums_by_letter(self._connection, prepared)
            except duckdb.CatalogException as error:
                if "Table with name" in str(error):  # the guard has found each one in the catalog
                    message = _("A mart's file is missing or damaged. Ask its owner to refresh it.")
                    raise QueryFailed(message, code="mart_store_failed") from None
                prepared = query.sql
            except duckdb.Error:  # running it tells the user
                prepared = query.sql
            yield replace(query, sql=prepared)

    @contextmanager
    def _open(self) -> Iterator[tuple["DuckDBPyConnection", str]]:
        yield self._connection, "memory"

    def _find_file(self) -> Any:
        """There is no one file to find."""
