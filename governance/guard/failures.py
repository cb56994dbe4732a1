"""Tells whether a row filter can fail on a stored value, as a cast can. Whatever is not known to be safe can.

A filter runs on rows and columns that its user may not see, so its failure must tell them nothing.
"""

from typing import NamedTuple

from sqlglot import exp

from catalog.engines import dialect_of, table_sql
from catalog.info import ColumnInfo, derived
from catalog.sql.types import Kind
from governance.guard.checks import own_types
from governance.guard.filters import all_tables, bound_row_filter
from governance.guard.own import own_in
from governance.guard.policy import Policy
from governance.guard.resolver import Resolver
from governance.guard.statement import parse

COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Between, exp.Is)
CONNECTIVES = (exp.And, exp.Or, exp.Not, exp.Where)
OPERANDS = (exp.Column, exp.Literal, exp.Boolean, exp.Null)
STRUCTURE = (exp.Select, exp.Subquery, exp.Exists, exp.From, exp.Join, exp.Table, exp.TableAlias, exp.Identifier)
HARMLESS = {*COMPARISONS, *CONNECTIVES, *OPERANDS, *STRUCTURE, exp.Paren}


class FilterTraits(NamedTuple):
    can_fail: bool
    types: frozenset[str]  # as declared, of the columns that the filters read
    fields: frozenset[str]


@derived(maxsize=4096)
def filter_traits(policy: Policy, table_id: int) -> FilterTraits:
    """Describe all the user's row filters on the table together."""
    seen, source = policy.tables[table_id], policy.source
    can_fail, types, fields, own = False, set(), set[str](), own_in(source)
    for rows in {rule.rows for rule in seen.rules if rule.rows}:
        condition = bound_row_filter(rows, source, seen.table, policy.attributes)
        statement = parse(f"SELECT 1 FROM {table_sql(source, seen.table)} WHERE ({condition})", dialect_of(source))
        resolver = Resolver(statement, all_tables(source))
        references = resolver.references
        fields |= resolver.columns.check_fields(own.fields)
        types |= {each.declared for each in own_types(statement, own).values()}
        columns = {node: column for reference in references for node, column in reference.columns.items()}
        types |= {each.table.column_named[name].type for each in references for name in each.used}
        can_fail |= any(each.table.is_view for each in references)
        can_fail |= not all(_is_safe(node, columns) for node in statement.nodes)
    return FilterTraits(can_fail, frozenset(types), frozenset(fields))


def _is_safe(node: exp.Expr, columns: dict[int, ColumnInfo]) -> bool:
    """An engine may convert one side of a comparison, or a condition, so their types must agree as they are."""
    if isinstance(node, COMPARISONS):
        types = {_type(operand, columns) for operand in node.iter_expressions()} - {""}
        return len(types) <= 1 and types.isdisjoint((None, Kind.JSON))
    if isinstance(node, CONNECTIVES):
        return all(_type(operand, columns) == Kind.BOOLEAN for operand in node.iter_expressions())
    if isinstance(node, exp.Join):
        return bool(node.args.get("on")) and _type(node.args["on"], columns) == Kind.BOOLEAN
    return type(node) in HARMLESS or _changes_case(node)


def _changes_case(node: exp.Expr) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() in ("lower", "upper") and len(node.expressions) == 1


def _type(node: exp.Expr, columns: dict[int, ColumnInfo]) -> str | None:
    """Return "" for a constant that takes the other side's type, and None if the type is not known."""
    if column := columns.get(id(node)):
        return column.kind if column.kind in (Kind.TEXT, Kind.INTEGER, Kind.BOOLEAN, Kind.JSON) else column.type
    if isinstance(node, exp.Paren | exp.Subquery):
        return _type(node.this, columns)
    if _changes_case(node):
        return Kind.TEXT
    if isinstance(node, exp.Select):
        return _type(node.selects[0], columns)
    if isinstance(node, (*COMPARISONS, *CONNECTIVES, exp.Exists, exp.Boolean)):
        return Kind.BOOLEAN
    if isinstance(node, exp.Null) or node.is_string:
        return ""
    return Kind.INTEGER if node.is_int else None
