"""One folder per database engine. To add an engine, write its folder and list its adapter in `ENGINES`.

Each folder has `adapter.py` (the `Engine`, which connects and runs queries), `dialect.py` (what the guard has to know),
`functions.py` (what a query may call) and `dates.py`. Other code asks the `Engine`, and never tests an engine's name.
"""

import threading
from collections.abc import Mapping
from functools import lru_cache

from django.utils.translation import gettext as _

from catalog.engines.base import Engine, GuardedQuery, Limits, PlanStep, ResultColumn, Rows, Spelling
from catalog.engines.duckdb.adapter import DuckDB
from catalog.engines.mysql.adapter import MySQL
from catalog.engines.oracle.adapter import Oracle
from catalog.engines.postgresql.adapter import PostgreSQL
from catalog.engines.sqlite.adapter import SQLite
from catalog.engines.trino.adapter import Trino
from catalog.errors import Invalid, Unavailable
from catalog.info import SourceInfo, TableInfo
from catalog.sql.dialect import Dialect

__all__ = [
    "ENGINES",
    "Engine",
    "GuardedQuery",
    "Limits",
    "PlanStep",
    "ResultColumn",
    "Rows",
    "Spelling",
    "dialect_of",
    "engine_for",
    "engine_name",
    "spelling_of",
    "table_sql",
]

ENGINES: Mapping[str, type[Engine]] = {
    engine.schemes[0]: engine for engine in (PostgreSQL, MySQL, Trino, Oracle, SQLite, DuckDB)
}

_making = threading.Lock()


def engine_name(url: str) -> str:
    """Return the key in `ENGINES` of the adapter that reads this URL."""
    for name, engine in ENGINES.items():
        if url.startswith(tuple(f"{scheme}://" for scheme in engine.schemes)):
            return name
    schemes = ", ".join(f"{name}://" for name in ENGINES)
    raise Invalid(_("A source's URL must start with one of %(schemes)s") % {"schemes": schemes}, code="invalid_url")


def engine_for(url: str) -> Engine:
    """Return this process's adapter for the URL. Threads share it, and its connections."""
    if not url:
        raise Unavailable(
            _("This source's URL cannot be decrypted with the current secret key. Restore the key, or enter the URL.")
        )
    with _making:
        return _engine(url)


def dialect_of(source: SourceInfo) -> Dialect:
    return ENGINES[source.engine].dialect


def spelling_of(source: SourceInfo) -> Spelling:
    return ENGINES[source.engine].spelling


def table_sql(source: SourceInfo, table: TableInfo) -> str:
    """Return the table's name with its schema, quoted."""
    return spelling_of(source).table(table.schema, table.name)


@lru_cache(maxsize=64)
def _engine(url: str) -> Engine:
    return ENGINES[engine_name(url)](url)
