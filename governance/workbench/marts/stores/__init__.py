"""Writes to the mart store. Reading it is the gateway's job."""

from contextlib import AbstractContextManager

from catalog.engines import engine_name
from governance.mart_store import require_store
from governance.workbench.marts.stores.base import Store
from governance.workbench.marts.stores.postgresql import PostgreSQLStore
from governance.workbench.marts.stores.sqlite import SQLiteStore

__all__ = ["Store", "open_store"]

_STORES: dict[str, type[Store]] = {store.engine: store for store in (SQLiteStore, PostgreSQLStore)}


def open_store() -> AbstractContextManager["Store"]:
    url = require_store()
    return _STORES[engine_name(url)].open(url)
