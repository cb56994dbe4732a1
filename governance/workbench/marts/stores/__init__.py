"""Writes to the mart store. Reading it is the gateway's job."""

from contextlib import AbstractContextManager

from catalog.engines import engine_name
from governance.mart_store import require_store
from governance.workbench.marts.stores.base import Store
from governance.workbench.marts.stores.duckdb import DuckDBStore
from governance.workbench.marts.stores.postgresql import PostgreSQLStore

__all__ = ["Store", "open_store"]


def open_store() -> AbstractContextManager[Store]:
    url = require_store()
    return DuckDBStore.open() if engine_name(url) == DuckDBStore.engine else PostgreSQLStore.open(url)
