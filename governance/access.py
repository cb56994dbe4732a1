"""What a user may see right now: their grants laid over the catalog."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from django.db.models import Subquery
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import Invalid, NotFound, Refused
from catalog.expressions import metric_columns
from catalog.info import MetricInfo, SourceInfo, TableInfo
from catalog.models import Revision
from governance.actors import Actor
from governance.guard import bound_row_filter
from governance.guard.policy import Attribute, Policy, Rule, TablePolicy
from governance.models import Grant, User
from governance.models.grants import EVERYTHING

Fingerprint = dict[str, str]  # table id -> hash of the policy on it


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

    @cached_property
    def sources(self) -> Mapping[str, SourceInfo]:
        """The catalog as this user knows it. Build every prompt, list and suggestion from this."""
        return {name: _narrow(policy) for name, policy in self.policies.items()}

    def policy(self, source: str) -> Policy:
        if source not in self.policies:
            message = _("No source named %(source)s is available to you. Check the spelling, or request access.")
            raise NotFound(message % {"source": source}, code="unknown_source")
        return self.policies[source]

    def fingerprint(self, table_ids: Iterable[int]) -> Fingerprint:
        return {str(table_id): self._hash(table_id) for table_id in table_ids}

    def matches(self, fingerprint: Fingerprint) -> bool:
        """Whether data stored under this fingerprint may still be shown."""
        return all(
            stored == (self.catalog_fingerprint[key] if key == EVERYTHING else self._hash(int(key)))
            for key, stored in fingerprint.items()
        )

    @cached_property
    def catalog_fingerprint(self) -> Fingerprint:
        """For a stored listing, which can name anything that the user may see."""
        tables = [(pk, _policy_hash(policy, pk)) for policy in self.policies.values() for pk in policy.tables]
        return {EVERYTHING: _digest(tables)}

    def _hash(self, table_id: int) -> str:
        for policy in self.policies.values():
            if table_id in policy.tables:
                return _policy_hash(policy, table_id)
        return ""


def access_of(actor: Actor) -> Access:
    """Read afresh on every call, so a revocation holds from the next one."""
    user = User.objects.filter(pk=actor.user.pk, is_active=True)
    found = user.values_list("attributes", "clearance", Subquery(Revision.objects.values("token")[:1])).first()
    if found is None:
        raise Refused(_("This account is no longer active."), code="inactive_user")
    attributes, clearance, revision = found
    terms = frozenset(map(Terms.of, Grant.objects.held_by(actor.user, at=timezone.now())))
    return _access(snapshot.current(revision), terms, json.dumps(attributes, sort_keys=True), clearance)


@lru_cache(maxsize=128)
def _access(catalog: snapshot.Snapshot, terms: frozenset[Terms], attributes: str, clearance: int) -> Access:
    policies = (build_policy(s, terms, json.loads(attributes), clearance) for s in catalog.sources.values())
    return Access({policy.source.name: policy for policy in policies if policy.tables})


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


@lru_cache(maxsize=4096)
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
    )
