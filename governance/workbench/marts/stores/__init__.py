"""Writes to the mart store. Reading it is the gateway's job."""

from contextlib import AbstractContextManager

from catalog.cancellation import Cancellation
from catalog.engines import engine_name
from governance.access.marts import require_store
from governance.workbench.marts.stores.base import Store
from governance.workbench.marts.stores.duckdb import DuckDBStore
from governance.workbench.marts.stores.postgresql import PostgreSQLStore

__all__ = ["Store", "open_store"]


def open_store(cancellation: Cancellation | None = None) -> AbstractContextManager[Store]:
    url = require_store()
    if engine_name(url) == DuckDBStore.engine:
        return DuckDBStore.open()
    return PostgreSQLStore.open(url, cancellation or Cancellation())
