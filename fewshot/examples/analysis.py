"""What an example's SQL reads and holds, as the guard sees it. Nothing here depends on who looks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.errors import QueryFailed
from catalog.info import SourceInfo
from fewshot import literals
from governance.guard import guard
from governance.guard.dialects import dialect_of
from governance.guard.filters import all_tables
from governance.guard.lineage import origins
from governance.guard.resolver import Resolver
from governance.guard.statement import Statement, parse
from governance.guard.tokens import Edit, splice
from governance.quoting import open_policy

PERSONAL = "[personal]"


@dataclass(frozen=True)
class Naming:
    """A place in the SQL that names a stored table."""

    start: int
    end: int
    table_id: int
    qualifier: bool  # as in `orders.id`, where it takes no schema


@dataclass(frozen=True)
class Reading:
    text: str  # without comments
    columns: Mapping[int, frozenset[str]]  # all that it reads, by table id
    computed: Mapping[int, frozenset[str]]  # those that it filters, joins, groups, sorts or calculates on
    level: int
    namings: tuple[Naming, ...]
    has_constants: bool
    has_values: bool  # some constant could be a stored value
    personal: Mapping[tuple[int, int], str]  # the constants that meet personal data, by their place

    def sql(self, renamings: list[Edit]) -> str:
        hidden = [Edit(start, end, f"'{PERSONAL}'") for start, end in self.personal]
        lines = splice(self.text, sorted(renamings + hidden)).splitlines()
        return "\n".join(line.rstrip() for line in lines if line.strip())


def read_sql(sql: str, source: SourceInfo) -> Reading:
    """Raise a `StewardError` unless someone with every grant could run it."""
    level = guard(sql, open_policy(source)).level
    statement = parse(sql, dialect_of(source))
    resolver = Resolver(statement, all_tables(source))
    if resolver.columns.missing:
        message = _("There is no column %(column)s. Check its name, and put text in single quotes.")
        raise QueryFailed(message % {"column": resolver.columns.missing[0].sql()})
    if not resolver.references:
        raise QueryFailed(_("The SQL reads no table. An example has to read one."))

    columns: dict[int, frozenset[str]] = defaultdict(frozenset)
    computed: dict[int, frozenset[str]] = defaultdict(frozenset)
    for reference in resolver.references:
        columns[reference.table.id] |= reference.used
    used = origins(resolver.values.computed)
    for table, column in used | origins(resolver.values.shown):
        columns[table.id] |= {column.name}
    for table, column in used:
        computed[table.id] |= {column.name}

    known = {node: column for reference in resolver.references for node, column in reference.columns.items()}
    uses_personal = any(column.personal_mask for _table, column in used)
    constants = literals.constants(statement.nodes)
    has_values, personal = False, {}
    for node in constants:
        if "start" not in node.meta:  # the parser made it up, or it is of a kind that keeps no place
            has_values |= not isinstance(node, exp.Literal)
            continue
        token = statement.token_of(node)
        text = token.text.strip("'").replace("''", "'")
        is_value, against = literals.is_value(node, text), literals.compared_with(node, known)
        meets_personal = any(column.personal_mask for column in against) if against else is_value and uses_personal
        if meets_personal and (is_value or (node.is_string and text.strip("% "))):
            personal[token.start, token.end] = text.strip("%")
        has_values |= is_value
    namings = tuple(_namings(statement, resolver))
    return Reading(statement.text, dict(columns), dict(computed), level, namings, bool(constants), has_values, personal)


def _namings(statement: Statement, resolver: Resolver) -> Iterator[Naming]:
    bare = {}
    for reference in resolver.references:
        parts = reference.node.parts
        yield Naming(statement.token_of(parts[0]).start, statement.token_of(parts[-1]).end, reference.table.id, False)
        if not reference.alias:
            bare[statement.fold(parts[-1])] = reference.table.id
    for node in statement.nodes:
        if isinstance(node, exp.Column) and node.table and (pk := bare.get(statement.fold(node.parts[-2]))):
            yield Naming(statement.token_of(node.parts[0]).start, statement.token_of(node.parts[-2]).end, pk, True)
