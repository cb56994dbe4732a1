"""Works out what a user may see right now, by applying their grants to the catalog."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from uuid import UUID

from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import NotFound
from catalog.fields import Level
from catalog.info import DocumentInfo, PathInfo, SourceInfo, TableInfo, TermInfo, derived
from catalog.models.schema import MART_STORE
from governance.access.clearance import Clearance
from governance.access.dependencies import Dependency, Fingerprint, On
from governance.access.mart_exposure import lapse
from governance.access.marts import BuiltMart, built_marts, store_of
from governance.access.policies import GrantTerms, build_policy, digest, policy_hash
from governance.access.sheets import with_sheets
from governance.access.visible_catalog import visible_source
from governance.actors import Actor, inactive_account
from governance.guard.policy import Policy, Restriction
from governance.models import Grant
from governance.runtime.db import fetch

_DEFAULT_CLEARANCE = Clearance(Level.INTERNAL)
Overlay = Callable[[snapshot.Snapshot], snapshot.Snapshot]
_overlay: ContextVar[Overlay | None] = ContextVar("overlay", default=None)


@dataclass(frozen=True, eq=False)
class Access:
    """Shared by users with the same grants, and replaced when a grant or the catalog changes."""

    policies: Mapping[str, Policy]  # by source name; only sources with a readable table
    glossary: tuple[TermInfo, ...] = ()  # all of it, hidden terms too
    clearance: Clearance = _DEFAULT_CLEARANCE
    revision: UUID | None = None  # of the catalog that it was laid over
    library: tuple[DocumentInfo, ...] = ()  # all of it, hidden documents too

    @cached_property
    def sources(self) -> Mapping[str, SourceInfo]:
        """The catalog as this user knows it. Build every prompt, list and suggestion from this."""
        return {name: visible_source(policy) for name, policy in self.policies.items()}

    @cached_property
    def for_assistant(self) -> "Access":
        """Without the tables that stewards hide from the assistant, and so without all that is built on them."""
        policies = {}
        for name, policy in self.policies.items():
            if tables := {pk: each for pk, each in policy.tables.items() if not each.table.hide_from_assistant}:
                policies[name] = policy if len(tables) == len(policy.tables) else replace(policy, tables=tables)
        return self if policies == self.policies else replace(self, policies=policies)

    @cached_property
    def tables(self) -> Mapping[int, TableInfo]:
        """Those of all its sources, by id."""
        return {pk: table for source in self.sources.values() for pk, table in source.tables.items()}

    @cached_property
    def terms(self) -> tuple[TermInfo, ...]:
        """The approved glossary terms that this user may see."""
        return tuple(filter(self._shows, self.glossary))

    @cached_property
    def default_path(self) -> tuple[SourceInfo, PathInfo] | None:
        """The workspace's default, if this user may see its table."""
        paths = ((source, path) for source in self.sources.values() for path in source.paths if path.is_default)
        return next(paths, None)

    def _shows(self, term: TermInfo) -> bool:
        if not self.clearance.covers(term.level) or (term.source and term.source not in self.policies):
            return False
        tables = self.sources[term.source].tables if term.source else {}
        return all(pk in tables and names <= tables[pk].column_named.keys() for pk, names in term.reads.items())

    @cached_property
    def _hidden_terms(self) -> frozenset[int]:
        return frozenset(term.id for term in self.glossary if not self._shows(term))

    def term_fingerprint(self, terms: Iterable[TermInfo]) -> Fingerprint:
        """For stored text that quotes these terms. It stops matching when one of them is hidden from the user."""
        return {On.TERM.key(term.id): "" for term in terms}

    @cached_property
    def documents(self) -> tuple[DocumentInfo, ...]:
        """The stewards' documents that this user may read."""
        cleared = (document for document in self.library if self.clearance.covers(document.level))
        return tuple(document for document in cleared if not document.source or document.source in self.policies)

    @cached_property
    def _document_ids(self) -> frozenset[int]:
        return frozenset(document.id for document in self.documents)

    def document_fingerprint(self, documents: Iterable[DocumentInfo | None]) -> Fingerprint:
        """For stored text that quotes them. It stops matching when one is hidden or deleted. None is the manual."""
        return {On.DOCUMENT.key(document.id): "" for document in documents if document}

    def policy(self, source: str) -> Policy:
        if source not in self.policies:
            message = _("No source named %(source)s is available to you. Check the spelling, or request access.")
            raise NotFound(message % {"source": source}, code="unknown_source")
        return self.policies[source]

    def restriction(self, table_id: int, columns: Iterable[str] | None = None) -> Restriction:
        """What keeps the user from seeing these columns in full, or else the whole table."""
        policy = self._policy_on(table_id)
        return policy.tables[table_id].restriction(columns) if policy else Restriction.HIDDEN

    def sees_in_full(self, table_id: int, columns: Iterable[str] | None = None) -> bool:
        return not self.restriction(table_id, columns)

    def fingerprint(self, table_ids: Iterable[int]) -> Fingerprint:
        return {On.TABLE.key(table_id): self._hash(table_id) for table_id in table_ids}

    def matches(self, fingerprint: Mapping[str, str]) -> bool:
        """Whether data stored under this fingerprint may still be shown."""
        return all(self._holds(Dependency.parse(key), stored) for key, stored in fingerprint.items())

    def _holds(self, dependency: Dependency, stored: str) -> bool:
        match dependency.on:
            case On.TABLE:
                return stored == self._hash(dependency.id)
            case On.CATALOG:
                return any(stored == each.catalog_fingerprint[On.CATALOG.key()] for each in (self, self.for_assistant))
            case On.TERM:
                return dependency.id not in self._hidden_terms
            case On.DOCUMENT:
                return dependency.id in self._document_ids
        return dependency.holds_for_user(stored)

    @cached_property
    def catalog_fingerprint(self) -> Fingerprint:
        """For a stored listing, which can name anything that the user may see."""
        tables = [(pk, policy_hash(policy, pk)) for policy in self.policies.values() for pk in policy.tables]
        curated = self.term_fingerprint(self.terms) | self.document_fingerprint(self.documents)
        return {On.CATALOG.key(): digest(tables)} | curated

    def _hash(self, table_id: int) -> str:
        policy = self._policy_on(table_id)
        return policy_hash(policy, table_id) if policy else ""

    def _policy_on(self, table_id: int) -> Policy | None:
        return next((policy for policy in self.policies.values() if table_id in policy.tables), None)


# By hand: a turn asks up to six times, and the ORM takes far longer to write this than it takes to run.
_HOLDINGS = """
    SELECT u.id, CAST(u.attributes AS TEXT), u.clearance, (SELECT CAST(token AS TEXT) FROM catalog_revision LIMIT 1),
        m.group_id,
        g.source_id, g.table_id, CAST(g.hide AS TEXT), CAST(g.mask AS TEXT), CAST(g.reveal AS TEXT), g."rows"
    FROM governance_user u LEFT JOIN governance_user_groups m ON m.user_id = u.id
    LEFT JOIN governance_grant g ON (g.user_id = u.id OR g.group_id = m.group_id)
        AND (g.expires_at IS NULL OR g.expires_at > %s)
    WHERE u.id IN ({users}) AND u.is_active
"""


@dataclass(frozen=True)
class _Holdings:
    catalog: snapshot.Snapshot
    terms: frozenset[GrantTerms]
    attributes: str
    clearance: int
    groups: frozenset[int]

    def access(self, marts: frozenset[GrantTerms] = frozenset()) -> Access:
        return _access(self.catalog, self.terms, marts, self.attributes, self.clearance)


def access_of(actor: Actor) -> Access:
    """Read afresh on every call, so a revocation holds from the next one. Others' marts cost a second query."""
    user_id = actor.user.pk
    own = _holdings([user_id]).get(user_id)
    if own is None:
        raise inactive_account()
    offered = [mart for mart in built_marts(own.catalog) if mart.is_for(user_id, own.groups)]
    owners = {user_id: own} | _holdings({mart.owner_id for mart in offered} - {user_id})
    still_open = (mart for mart in offered if mart.owner_id in owners and is_open(mart, owners[mart.owner_id].access()))
    access = own.access(frozenset(mart.terms(user_id) for mart in still_open))
    return access.for_assistant if actor.assistant else access


@derived(maxsize=4096)
def is_open(mart: BuiltMart, owner: Access) -> bool:
    return not lapse(mart.exposure, owner.policies.get(mart.input_source))


@contextmanager
def seeing(overlay: Overlay | None) -> Iterator[None]:
    """Lay grants over a changed copy of the catalog. What is derived from it is cached on the copy alone."""
    token = _overlay.set(overlay)
    try:
        yield
    finally:
        _overlay.reset(token)


def granted_access(user_ids: Collection[int]) -> dict[int, Access]:
    """What their grants alone show these users, without marts, in one query. Those who are not active are left out."""
    return {user_id: held.access() for user_id, held in _holdings(user_ids).items()}


def _holdings(user_ids: Collection[int]) -> dict[int, _Holdings]:
    if not user_ids:
        return {}
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    found = defaultdict(list)
    for user_id, *row in fetch(_HOLDINGS.format(users=", ".join(["%s"] * len(user_ids))), now, *user_ids):
        found[user_id].append(row)
    held = {}
    for user_id, rows in found.items():
        attributes, clearance, revision = rows[0][:3]
        terms = frozenset(_terms(*row[4:]) for row in rows if row[4] is not None)
        groups = frozenset(row[3] for row in rows if row[3] is not None)
        catalog, overlay = snapshot.current(revision and UUID(revision)), _overlay.get()
        held[user_id] = _Holdings(overlay(catalog) if overlay else catalog, terms, attributes, clearance, groups)
    return held


@lru_cache(maxsize=20_000)
def _terms(source_id: int, table_id: int | None, hide: str, mask: str, reveal: str, rows: str) -> GrantTerms:
    lists = {"hide": json.loads(hide), "mask": json.loads(mask), "reveal": json.loads(reveal)}
    return GrantTerms.of(Grant(source_id=source_id, table_id=table_id, rows=rows, **lists))


@derived(maxsize=128)
def _access(
    catalog: snapshot.Snapshot,
    terms: frozenset[GrantTerms],
    marts: frozenset[GrantTerms],
    attributes: str,
    clearance: int,
) -> Access:
    sources = (source for name, source in catalog.sources.items() if name != MART_STORE)  # no grant opens a mart
    policies = [build_policy(source, terms, json.loads(attributes), clearance) for source in sources]
    if marts and (store := store_of(catalog)):
        stored = build_policy(store, marts, {}, clearance)
        policies = [*(with_sheets(each, stored, built_marts(catalog)) for each in policies if each.tables), stored]
    return Access(
        {policy.source.name: policy for policy in policies if policy.tables},
        catalog.terms,
        Clearance(clearance),
        catalog.revision,
        catalog.documents,
    )
