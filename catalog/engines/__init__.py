"""One adapter per database engine. To add one, write its file and list it in `ENGINES`."""

import threading
from collections.abc import Mapping
from functools import lru_cache

from django.utils.translation import gettext as _

from catalog.engines.base import Engine, GuardedQuery, Limits, PlanStep, ResultColumn, Rows
from catalog.engines.duckdb import DuckDB
from catalog.engines.postgresql import PostgreSQL
from catalog.engines.sqlite import SQLite
from catalog.errors import Invalid, Unavailable

__all__ = [
    "ENGINES",
    "Engine",
    "GuardedQuery",
    "Limits",
    "PlanStep",
    "ResultColumn",
    "Rows",
    "engine_for",
    "engine_name",
]

ENGINES: Mapping[str, type[Engine]] = {engine.schemes[0]: engine for engine in (PostgreSQL, SQLite, DuckDB)}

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


@lru_cache(maxsize=64)
def _engine(url: str) -> Engine:
    return ENGINES[engine_name(url)](url)
