"""The guard itself: from a user's SQL and their policy to a query that can only see what they may."""

from dataclasses import dataclass, field, replace

from catalog.engines import ENGINES, GuardedQuery, dialect_of
from catalog.info import derived
from catalog.sql.tokens import splice
from governance.guard.checks import (
    calls_own_function,
    check_case,
    check_functions,
    check_tables,
    check_types,
    own_types,
)
from governance.guard.failures import filter_traits
from governance.guard.filters import index_tables
from governance.guard.names import check_lookalikes, check_names
from governance.guard.own import own_for
from governance.guard.policy import Policy
from governance.guard.resolver import Resolver, Tables
from governance.guard.rewrite import complete_groups, restrict_tables
from governance.guard.scopes import Origin, Relation, origins
from governance.guard.statement import parse


@dataclass(frozen=True)
class Guarded:
    query: GuardedQuery
    tables: frozenset[int]  # the ids of those it reads
    columns: frozenset[Origin]  # those it reads, anywhere
    filtered: tuple[str, ...]  # the names of those it reads under a row filter
    masked_shown: tuple[str, ...]  # as `table.column`: masked columns that it merely outputs
    masked_computed: tuple[str, ...]  # and those that it filters, joins, groups, sorts or calculates on
    level: int  # the highest security level among the tables and columns it reads
    fails_unseen: bool  # a view, function or row filter in it could fail on, and quote, a value hidden from the user
    _result: Relation = field(repr=False)
    _personal: frozenset[Origin] = field(repr=False)
    _policy: Policy = field(repr=False)

    @property
    def personal_read(self) -> dict[str, list[str]]:
        """By table, the personal columns that it reads in the clear, if only to filter or join on."""
        found: dict[str, list[str]] = {}
        for table, column in self.columns:
            if column.name in self._policy.tables[table.id].personal:
                found.setdefault(self._policy.source.short_name(table), []).append(column.name)
        return {name: sorted(columns) for name, columns in sorted(found.items())}

    def personal_outputs(self, names: list[str]) -> frozenset[int]:
        """Given the result's column names, return the places of those that may carry unmasked personal data."""
        if not self._personal:
            return frozenset()
        return frozenset(place for place, found in enumerate(self.output_origins(names)) if self._personal & found)

    def output_origins(self, names: list[str]) -> list[set[Origin]]:
        """Given the result's column names, return the stored columns that each may carry. A count carries none."""
        return self._result.origins_by_place(list(map(dialect_of(self._policy.source).fold, names)))


@derived(maxsize=128)  # it is pure, and a policy is replaced whenever a grant or the catalog changes
def guard(sql: str, policy: Policy) -> Guarded:
    """Raise `Refused` for what is not allowed, `Invalid` past a limit and `QueryFailed` for what is not SQL."""
    ENGINES[policy.source.engine].check_unambiguous(sql)
    statement, own = parse(sql, dialect_of(policy.source)), own_for(policy)
    edits = check_functions(statement, own) + check_types(statement, own)
    check_case(statement)
    resolver = Resolver(statement, _granted_tables(policy))
    check_tables(statement, resolver.resolved, own)
    fields = resolver.columns.check_fields(own.fields)
    check_lookalikes(statement, resolver.references)
    edits += check_names(statement, resolver)
    edits[:0] = restrict_tables(statement, resolver.references, policy)
    edits += complete_groups(statement, resolver.references, policy)
    edits += resolver.columns.schema_prefixes
    return _describe(splice(statement.text, edits), fields, resolver, policy)


@derived(maxsize=256)
def _granted_tables(policy: Policy) -> Tables:
    return index_tables(policy.source, (replace(seen.table, columns=seen.columns) for seen in policy.tables.values()))


def _describe(sql: str, fields: frozenset[str], resolver: Resolver, policy: Policy) -> Guarded:
    tables = {reference.table for reference in resolver.references}
    output, computed = origins(resolver.result.outputs), origins(resolver.values.computed)
    read = origins(resolver.values.shown) | output | computed
    filters = [filter_traits(policy, table.id) for table in tables]
    types = frozenset(column.type for _table, column in computed).union(*(each.types for each in filters))
    types |= {each.declared for each in own_types(resolver.statement, own_for(policy)).values()}
    reads_unseen = calls_own_function(resolver.statement) or any(table.is_view for table in tables)

    def masked(found: set[Origin]) -> tuple[str, ...]:
        columns = ((table, column.name) for table, column in found if column.name in policy.tables[table.id].masked)
        return tuple(sorted(f"{policy.source.short_name(table)}.{name}" for table, name in columns))

    return Guarded(
        query=GuardedQuery(sql, types, fields=fields.union(*(each.fields for each in filters))),
        tables=frozenset(table.id for table in tables),
        columns=frozenset(read),
        filtered=tuple(sorted(policy.source.short_name(table) for table in tables if policy.tables[table.id].filtered)),
        masked_shown=masked(output - computed),
        masked_computed=masked(computed),
        level=max([0, *(table.level for table in tables), *(column.level for _table, column in read)]),
        fails_unseen=reads_unseen or any(each.can_fail for each in filters),
        _result=resolver.result,
        _personal=frozenset(
            (table, column) for table, column in output if column.name in policy.tables[table.id].personal
        ),
        _policy=policy,
    )
