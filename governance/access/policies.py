"""Turns grants and holds into the policy on one source, and a policy into a hash.

A hold does not rewrite grants, so applying a workspace file again cannot undo it.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from catalog.errors import Invalid
from catalog.info import HoldInfo, SourceInfo, TableInfo, derived
from governance.access.clearance import Clearance
from governance.guard import bound_row_filter
from governance.guard.policy import CLEAR, FULL, HIDDEN, Attribute, Policy, Rule, TablePolicy, openness
from governance.models import Grant
from governance.models.grants import EVERYTHING


def mentions(sql: str, name: str) -> bool:
    name, sql = name.casefold(), sql.casefold()
    return name in sql and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql))


def relies_on(grant: "GrantTerms", hold: HoldInfo) -> bool:
    """Whether the grant opens the held name, or chooses its rows by it."""
    own = grant.table_id == hold.table_id
    if not (own or mentions(grant.rows, hold.table)):
        return False
    return not hold.column or mentions(grant.rows, hold.column) or (own and hold.column in grant.reveal)


def is_closed(grant: "GrantTerms", source: SourceInfo) -> bool:
    return any(hold.closes_grants and relies_on(grant, hold) for hold in source.holds)


def under_holds(grant: "GrantTerms", others: Sequence["GrantTerms"], source: SourceInfo) -> "GrantTerms":
    """Hide or mask each held column as its origin is. `others` are all that the user has on the source."""
    table = source.tables.get(grant.table_id or 0)
    hide, masks = set(grant.hide), dict(grant.mask)
    for hold in source.holds:
        if table and hold.binds_grants and hold.table_id == table.id and hold.column in table.column_named:
            on_origin = [each for each in others if each.table_id in (None, hold.origin_table_id)]
            deciding = [grant] if hold.origin_table_id == table.id else on_origin
            given = [_treatment(each, hold.origin_column) for each in deciding]
            loosest = max(given, key=openness, default=CLEAR)
            if loosest == HIDDEN:
                hide.add(hold.column)
            elif loosest != CLEAR and masks.get(hold.column) != FULL:
                masks[hold.column] = loosest
    return replace(grant, hide=frozenset(hide), mask=tuple(sorted(masks.items())))


def _treatment(grant: "GrantTerms", column: str) -> str:
    return HIDDEN if column in grant.hide else dict(grant.mask).get(column, CLEAR)


@dataclass(frozen=True)
class GrantTerms:
    """A grant's contents, as a hashable value."""

    source_id: int
    table_id: int | None
    hide: frozenset[str]
    mask: tuple[tuple[str, str], ...]
    reveal: frozenset[str]
    rows: str

    @classmethod
    def of(cls, grant: Grant) -> "GrantTerms":
        masks = tuple(sorted(grant.mask.items()))
        return cls(grant.source_id, grant.table_id, frozenset(grant.hide), masks, frozenset(grant.reveal), grant.rows)


def build_policy(
    source: SourceInfo, terms: Iterable[GrantTerms], attributes: Mapping[str, Attribute], clearance: int
) -> Policy:
    rules, cleared = defaultdict(list), Clearance(clearance)
    grants = sorted((grant for grant in terms if grant.source_id == source.id), key=lambda grant: grant.rows)
    for grant in (under_holds(grant, grants, source) for grant in grants if not is_closed(grant, source)):
        for table_id in source.tables if grant.table_id is None else [grant.table_id]:
            table = source.tables.get(table_id)
            if table and cleared.covers(table.level) and (rule := _rule(grant, source, table, cleared)):
                rules[table_id].append(rule)
    tables = {pk: TablePolicy(table, tuple(rules[pk])) for pk, table in source.tables.items() if pk in rules}
    return Policy(source, tables, attributes)


def _rule(grant: GrantTerms, source: SourceInfo, table: TableInfo, clearance: Clearance) -> Rule | None:
    """Return what the grant shows of the table, or nothing if it no longer fits: a renamed column must not open."""
    if not (grant.hide | dict(grant.mask).keys() | grant.reveal - {EVERYTHING}) <= table.column_named.keys():
        return None
    if grant.rows:
        try:
            bound_row_filter(grant.rows, source, table, {})
        except Invalid:
            return None
    hidden = grant.hide | {column.name for column in table.columns if not clearance.covers(column.level)}
    automatic = {
        column.name: column.personal_mask
        for column in table.columns
        if column.personal_mask and grant.reveal.isdisjoint((column.name, EVERYTHING))
    }
    masks = {name: mask for name, mask in (automatic | dict(grant.mask)).items() if name not in hidden}
    return Rule(hidden, masks, grant.rows) if len(hidden) < len(table.columns) else None


@derived(maxsize=4096)
def policy_hash(policy: Policy, table_id: int) -> str:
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
    return digest([sorted(rules), marks])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
