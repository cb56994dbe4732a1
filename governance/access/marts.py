"""Where marts are kept, what stops that place from being read as a source, and who may read which mart.

The workbench, which is a layer above, says what has been built and approved.
"""

from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from dataclasses import dataclass, replace

from django.conf import settings
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.engines import Engine, PostgreSQL, engine_for, engine_name
from catalog.engines.base import Schema
from catalog.engines.duckdb.marts import files_in
from catalog.engines.files import FileEngine
from catalog.errors import Conflict, Invalid, StewardError
from catalog.info import SheetInfo, SourceInfo, derived
from catalog.models.schema import MART_STORE
from catalog.snapshot import Snapshot
from catalog.sql.types import Kind
from governance.access.mart_exposure import Exposure
from governance.access.policies import GrantTerms
from governance.guard import Guarded
from governance.models.grants import EVERYTHING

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


@dataclass(frozen=True, eq=False)
class BuiltMart:
    source_id: int  # the store
    table_id: int
    owner_id: int
    input_source: str
    sql: str
    exposure: Exposure  # it is closed unless its owner still sees just this
    users: Set[int]
    groups: Set[int]
    revealed: frozenset[str]
    unapproved: frozenset[str]  # columns that came after its sharing was approved
    partial: bool  # built under a row filter
    masked: bool  # built from masked values
    sheet: SheetInfo | None = None  # its rows, if it is a small upload

    def is_for(self, user_id: int, groups: Set[int]) -> bool:
        return user_id == self.owner_id or user_id in self.users or not self.groups.isdisjoint(groups)

    def terms(self, user_id: int) -> GrantTerms:
        """The owner sees it all, as it holds only what they saw in its inputs."""
        if user_id == self.owner_id:
            return GrantTerms(self.source_id, self.table_id, frozenset(), (), frozenset([EVERYTHING]), "")
        return GrantTerms(self.source_id, self.table_id, self.unapproved, (), self.revealed, "")


# Whatever changes their answer must make a new revision of the catalog.
loaders: list[Callable[[], Iterable[BuiltMart]]] = []


@derived(maxsize=2)
def store_of(catalog: Snapshot) -> SourceInfo | None:
    """The store as a source that can be queried, if marts have been built in the one that is set now."""
    source, url = catalog.sources.get(MART_STORE), store_url()
    return replace(source, url=url) if source and url and source.engine == engine_name(url) else None


@derived(maxsize=2)
def built_marts(catalog: Snapshot) -> tuple[BuiltMart, ...]:
    return tuple(mart for load in loaders for mart in load()) if store_of(catalog) else ()


def mart_caveats(source: str, guarded: Guarded) -> list[str]:
    """How figures from marts can differ from the same figures from their inputs."""
    if source != MART_STORE:
        return []
    caveats = []
    read = [mart for mart in built_marts(snapshot.current()) if mart.table_id in guarded.tables]
    if any(mart.partial for mart in read):
        caveats.append(_("A mart that this reads holds only the rows that its owner may see."))
    if any(mart.masked for mart in read):
        caveats.append(_("A mart that this reads was built from values that are masked for its owner."))
    if "real" in guarded.query.compared_types and engine_name(require_store()) != "postgresql":
        caveats.append(_("This mart may compare or add single-precision numbers differently from its source."))
    # A mart's decimal column is described only if it is longer than the store's 38 digits.
    if inexact := sorted(c.name for _table, c in guarded.columns if c.kind is Kind.DECIMAL and c.description):
        message = _("The mart could not keep every digit of these decimals: %(columns)s.")
        caveats.append(message % {"columns": ", ".join(inexact)})
    # And any other only if it sorts unlike its source's.
    described = (c for _table, c in guarded.columns if c.kind is not Kind.DECIMAL and c.description)
    if unsorted := sorted(c.name for c in described if c.type in guarded.query.compared_types):
        message = _("The mart sorts these columns by letter, unlike their source: %(columns)s.")
        caveats.append(message % {"columns": ", ".join(unsorted)})
    return caveats
