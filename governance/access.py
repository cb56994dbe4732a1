"""What a user may see right now: their grants laid over the catalog."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from uuid import UUID

from django.db import connection
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.derived import derived
from catalog.entities import bound_metrics
from catalog.errors import Invalid, NotFound, Refused
from catalog.expressions import metric_columns
from catalog.fields import Level
from catalog.info import DocumentInfo, EntityInfo, MetricInfo, PathInfo, SourceInfo, TableInfo, TermInfo
from governance.actors import Actor
from governance.connections import fetch
from governance.guard import bound_row_filter
from governance.guard.policy import Attribute, Policy, Rule, TablePolicy
from governance.models import Grant
from governance.models.grants import EVERYTHING

Fingerprint = dict[str, str]  # table id -> hash of the policy on it
_TERM = "term:"  # starts the key of a glossary term in a fingerprint
_DOCUMENT = "document:"


@dataclass(frozen=True)
class Terms:
    """A grant's contents, as a hashable value."""

    source_id: int
    table_id: int | None
    hide: frozenset[str]
    mask: tuple[tuple[str, str], ...]
    reveal: frozenset[str]
    rows: str

    @classmethod
    def of(cls, grant: Grant) -> "Terms":
        masks = tuple(sorted(grant.mask.items()))
        return cls(grant.source_id, grant.table_id, frozenset(grant.hide), masks, frozenset(grant.reveal), grant.rows)


@dataclass(frozen=True, eq=False)
class Access:
    """Shared by users with the same grants, and replaced when a grant or the catalog changes."""

    policies: Mapping[str, Policy]  # by source name; only sources with a readable table
    glossary: tuple[TermInfo, ...] = ()  # all of it, hidden terms too
    clearance: int = Level.INTERNAL
    revision: UUID | None = None  # of the catalog that it was laid over
    library: tuple[DocumentInfo, ...] = ()  # all of it, hidden documents too

    @cached_property
    def sources(self) -> Mapping[str, SourceInfo]:
        """The catalog as this user knows it. Build every prompt, list and suggestion from this."""
        return {name: _narrow(policy) for name, policy in self.policies.items()}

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
        if term.level > self.clearance or (term.source and term.source not in self.policies):
            return False
        tables = self.sources[term.source].tables if term.source else {}
        return all(pk in tables and names <= tables[pk].column_named.keys() for pk, names in term.reads.items())

    @cached_property
    def _hidden_terms(self) -> frozenset[str]:
        return frozenset(f"{_TERM}{term.id}" for term in self.glossary if not self._shows(term))

    def term_fingerprint(self, terms: Iterable[TermInfo]) -> Fingerprint:
        """For stored text that quotes these terms. It stops matching when one of them is hidden from the user."""
        return {f"{_TERM}{term.id}": "" for term in terms}

    @cached_property
    def documents(self) -> tuple[DocumentInfo, ...]:
        """The stewards' documents that this user may read."""
        cleared = (document for document in self.library if document.level <= self.clearance)
        return tuple(document for document in cleared if not document.source or document.source in self.policies)

    def document_fingerprint(self, documents: Iterable[DocumentInfo | None]) -> Fingerprint:
        """For stored text that quotes them. It stops matching when one is hidden or deleted. None is the manual."""
        return {f"{_DOCUMENT}{document.id}": "" for document in documents if document}

    def policy(self, source: str) -> Policy:
        if source not in self.policies:
            message = _("No source named %(source)s is available to you. Check the spelling, or request access.")
            raise NotFound(message % {"source": source}, code="unknown_source")
        return self.policies[source]

    def fingerprint(self, table_ids: Iterable[int]) -> Fingerprint:
        return {str(table_id): self._hash(table_id) for table_id in table_ids}

    def matches(self, fingerprint: Fingerprint) -> bool:
        """Whether data stored under this fingerprint may still be shown."""
        quoted = {key for key in fingerprint if key.startswith(_DOCUMENT)}
        if quoted and not quoted <= self.document_fingerprint(self.documents).keys():
            return False
        return self._hidden_terms.isdisjoint(fingerprint) and all(
            stored == (self.catalog_fingerprint[key] if key == EVERYTHING else self._hash(int(key)))
            for key, stored in fingerprint.items()
            if not key.startswith((_TERM, _DOCUMENT))
        )

    @cached_property
    def catalog_fingerprint(self) -> Fingerprint:
        """For a stored listing, which can name anything that the user may see."""
        tables = [(pk, _policy_hash(policy, pk)) for policy in self.policies.values() for pk in policy.tables]
        curated = self.term_fingerprint(self.terms) | self.document_fingerprint(self.documents)
        return {EVERYTHING: _digest(tables)} | curated

    def _hash(self, table_id: int) -> str:
        for policy in self.policies.values():
            if table_id in policy.tables:
                return _policy_hash(policy, table_id)
        return ""


# By hand: a turn asks up to six times, and the ORM takes far longer to write this than it takes to run.
_HOLDINGS = """
    SELECT CAST(u.attributes AS TEXT), u.clearance, (SELECT CAST(token AS TEXT) FROM catalog_revision LIMIT 1),
        g.source_id, g.table_id, CAST(g.hide AS TEXT), CAST(g.mask AS TEXT), CAST(g.reveal AS TEXT), g."rows"
    FROM governance_user u LEFT JOIN governance_grant g
        ON (g.user_id = u.id OR g.group_id IN (SELECT group_id FROM governance_user_groups WHERE user_id = u.id))
        AND (g.expires_at IS NULL OR g.expires_at > %s)
    WHERE u.id = %s AND u.is_active
"""


def access_of(actor: Actor) -> Access:
    """Read afresh on every call, so a revocation holds from the next one."""
    rows = fetch(_HOLDINGS, connection.ops.adapt_datetimefield_value(timezone.now()), actor.user.pk)
    if not rows:
        raise Refused(_("This account is no longer active."), code="inactive_user")
    attributes, clearance, revision = rows[0][:3]
    terms = frozenset(_terms(*row[3:]) for row in rows if row[3] is not None)
    return _access(snapshot.current(revision and UUID(revision)), terms, attributes, clearance)


@lru_cache(maxsize=20_000)
def _terms(source_id: int, table_id: int | None, hide: str, mask: str, reveal: str, rows: str) -> Terms:
    lists = {"hide": json.loads(hide), "mask": json.loads(mask), "reveal": json.loads(reveal)}
    return Terms.of(Grant(source_id=source_id, table_id=table_id, rows=rows, **lists))


@derived(maxsize=128)
def _access(catalog: snapshot.Snapshot, terms: frozenset[Terms], attributes: str, clearance: int) -> Access:
    policies = (build_policy(s, terms, json.loads(attributes), clearance) for s in catalog.sources.values())
    return Access(
        {policy.source.name: policy for policy in policies if policy.tables},
        catalog.terms,
        clearance,
        catalog.revision,
        catalog.documents,
    )


def build_policy(
    source: SourceInfo, terms: Iterable[Terms], attributes: Mapping[str, Attribute], clearance: int
) -> Policy:
    rules = defaultdict(list)
    for grant in sorted((grant for grant in terms if grant.source_id == source.id), key=lambda grant: grant.rows):
        for table_id in source.tables if grant.table_id is None else [grant.table_id]:
            table = source.tables.get(table_id)
            if table and table.level <= clearance and (rule := _rule(grant, source, table, clearance)):
                rules[table_id].append(rule)
    tables = {pk: TablePolicy(table, tuple(rules[pk])) for pk, table in source.tables.items() if pk in rules}
    return Policy(source, tables, attributes)


def _rule(grant: Terms, source: SourceInfo, table: TableInfo, clearance: int) -> Rule | None:
    """Return what the grant shows of the table, or nothing if it no longer fits: a renamed column must not open."""
    if not (grant.hide | dict(grant.mask).keys() | grant.reveal - {EVERYTHING}) <= table.column_named.keys():
        return None
    if grant.rows:
        try:
            bound_row_filter(grant.rows, source, table, {})
        except Invalid:
            return None
    hidden = grant.hide | {column.name for column in table.columns if column.level > clearance}
    automatic = {
        column.name: column.personal_mask
        for column in table.columns
        if column.personal_mask and grant.reveal.isdisjoint((column.name, EVERYTHING))
    }
    masks = {name: mask for name, mask in (automatic | dict(grant.mask)).items() if name not in hidden}
    return Rule(hidden, masks, grant.rows) if len(hidden) < len(table.columns) else None


@derived(maxsize=4096)
def _policy_hash(policy: Policy, table_id: int) -> str:
    table = policy.tables[table_id]
    rules = {
        json.dumps(
            [
                {c.name: rule.masks.get(c.name) for c in table.columns if c.name not in rule.hidden},
                rule.rows and bound_row_filter(rule.rows, policy.source, table.table, policy.attributes),
            ],
            sort_keys=True,
        )
        for rule in table.rules
    }
    # Levels and personal marks decide what a model may be sent of a stored result.
    marks = [table.table.level, [(c.name, c.level) for c in table.columns if c.level], sorted(table.personal)]
    return _digest([sorted(rules), marks])


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def _narrow(policy: Policy) -> SourceInfo:
    source = policy.source
    tables = {
        pk: seen.table if seen.columns == seen.table.columns else replace(seen.table, columns=seen.columns)
        for pk, seen in policy.tables.items()
    }

    def shows(table_id: int, columns: Iterable[str]) -> bool:
        return table_id in tables and all(name in tables[table_id].column_named for name in columns if name)

    def shows_metric(metric: MetricInfo) -> bool:
        try:
            date_table, date_column = metric.date
            return (
                shows(date_table, [date_column])
                and metric.table_id in tables
                and shows(metric.table_id, metric_columns(metric, source))
            )
        except Invalid:  # a column that it reads has left the source
            return False

    return replace(
        source,
        url="",
        tables=tables,
        joins=tuple(j for j in source.joins if shows(j.table_id, j.columns) and shows(j.target_id, j.target_columns)),
        metrics=tuple(filter(shows_metric, source.metrics)),
        dimensions=tuple(d for d in source.dimensions if shows(d.table_id, [d.column, d.key_column])),
        entities=_narrow_entities(source.entities, tables),
        role_metrics=tuple(m for m in source.role_metrics if any(map(shows_metric, bound_metrics(m, source)))),
        paths=tuple(path for path in source.paths if path.table_id in tables),
    )


def _narrow_entities(entities: tuple[EntityInfo, ...], tables: Mapping[int, TableInfo]) -> tuple[EntityInfo, ...]:
    """One with no tables yet may be unannounced, so only those who see all the others of its kind know of it."""
    seen = {each: {role: pk for role, pk in each.tables.items() if pk in tables} for each in entities}
    open_kinds = {each.kind for each in entities if seen[each]}
    open_kinds -= {each.kind for each in entities if each.tables and not seen[each]}
    return tuple(replace(each, tables=seen[each]) for each in entities if seen[each] or each.kind in open_kinds)
