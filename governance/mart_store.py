"""Where marts are kept, and what keeps that place from being read as an ordinary source."""

from contextlib import suppress
from dataclasses import replace

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.engines import Engine, PostgreSQL, engine_for
from catalog.engines.base import Schema
from catalog.engines.duckdb_marts import files_in
from catalog.engines.files import FileEngine
from catalog.errors import Conflict, Invalid, StewardError
from catalog.info import SourceInfo
from catalog.models.schema import MART_STORE

SCHEMA = "steward_marts"  # in PostgreSQL
OLD_FILE = "marts.sqlite3"  # in STEWARD_HOME; it holds every mart until the upgrade from 0.2.0 has run


def store_url() -> str:
    """Empty if there is no usable store. It is never saved, so nothing that works on a source's URL can reach it."""
    if url := settings.STEWARD_MART_URL:
        return url if url.startswith(tuple(f"{scheme}://" for scheme in PostgreSQL.schemes)) else ""
    return "" if settings.REDIS_URL else f"duckdb:///{settings.STEWARD_HOME}"


def require_store() -> str:
    if url := store_url():
        return url
    message = _(
        "Marts need a store that all of Steward's processes can reach. Ask an admin to set STEWARD_MART_URL to a"
        " postgresql:// URL."
    )
    raise Conflict(message, code="no_mart_store")


def is_embedded(source: SourceInfo) -> bool:
    return source.name == MART_STORE and source.engine == "duckdb"


def refuse_store_file(engine: Engine) -> None:
    if isinstance(engine, FileEngine):
        for file in files_in(settings.STEWARD_HOME).values():
            with suppress(OSError):  # one of the two is not there
                if file.samefile(engine.path):
                    raise _no_source()


def refuse_store(engine: Engine) -> None:
    refuse_store_file(engine)
    location = None
    with suppress(StewardError):  # there is no usable store, which is no fault of this source's
        location = engine_for(store_url()).location
    if engine.location == location:
        raise _no_source()


def without_marts(schema: Schema) -> Schema:
    """A server has many addresses, and a source may be older than the store. So marts are known by their schema too."""
    tables = [
        replace(table, foreign_keys=[key for key in table.foreign_keys if key.target[0] != SCHEMA])
        for table in schema.tables
        if table.schema != SCHEMA
    ]
    return replace(schema, tables=tables)


def _no_source() -> Invalid:
    return Invalid(_("This is where Steward keeps its marts, which cannot be a source."), code="mart_store")
