"""Who may read which mart. The workbench, which is above this, says what has been built and approved."""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, replace

from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.derived import derived
from catalog.engines import engine_name
from catalog.info import SourceInfo
from catalog.kinds import Kind
from catalog.models.schema import MART_STORE
from catalog.snapshot import Snapshot
from governance.guard import Guarded
from governance.mart_exposure import Exposure
from governance.mart_store import store_url
from governance.models.grants import EVERYTHING
from governance.policies import GrantTerms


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
    partial: bool  # built under a row filter
    masked: bool  # built from masked values

    def is_for(self, user_id: int, groups: Set[int]) -> bool:
        return user_id == self.owner_id or user_id in self.users or not self.groups.isdisjoint(groups)

    def terms(self, user_id: int) -> GrantTerms:
        """The owner sees it all, as it holds only what they saw in its inputs."""
        reveal = frozenset([EVERYTHING]) if user_id == self.owner_id else self.revealed
        return GrantTerms(self.source_id, self.table_id, frozenset(), (), reveal, "")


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
    # A mart's decimal column is described only if it is longer than the store's 38 digits.
    if inexact := sorted(c.name for _table, c in guarded.columns if c.kind is Kind.DECIMAL and c.description):
        message = _("The mart could not keep every digit of these decimals: %(columns)s.")
        caveats.append(message % {"columns": ", ".join(inexact)})
    return caveats
