"""Puts the policy into the user's text. Each table becomes a CTE, and the rest stays as it was typed."""

from collections.abc import Iterator
from itertools import count

from sqlglot import exp

from catalog.engines.base import quote_name
from governance.guard.dialects.base import lower
from governance.guard.failures import filter_traits
from governance.guard.policy import Policy
from governance.guard.pushdown import safe_comparisons
from governance.guard.restriction import is_fenced, restricted_table
from governance.guard.scopes import Reference
from governance.guard.statement import Statement
from governance.guard.tokens import Edit


def restrict_tables(statement: Statement, references: list[Reference], policy: Policy) -> list[Edit]:
    dialect = statement.dialect
    users = {lower(dialect.fold(node.alias)) for node in statement.nodes if isinstance(node, exp.CTE)}
    taken = users | {lower(dialect.fold(reference.table.name)) for reference in references}
    spare = (f"steward_{number}" for number in count(1) if f"steward_{number}" not in taken)
    ctes, edits = {}, []
    for reference in references:
        table, parts = reference.table, reference.node.parts
        seen = policy.tables[table.id]
        may_rename = not (dialect.names_by_text and _names_a_column(reference.node))
        # If the filter can fail, whether it does would show if a filtered row meets the user's comparison.
        may_repeat = is_fenced(seen) and may_rename and not filter_traits(policy, table.id).can_fail
        comparisons = safe_comparisons(statement, reference, seen) if may_repeat else []
        restricted = restricted_table(policy, table.id, comparisons)
        if may_rename and not dialect.inner_ctes_see_outer and _in_inner_cte(reference.node):
            edits.append(_replaced(statement, reference, f"({restricted})"))
            continue
        name = table.name  # a CTE of the table's own name needs no change to the text
        in_other_case = dialect.tables_keep_case and parts[-1].name != name
        if (
            dialect.renames_every_table
            or comparisons
            or len(parts) > 1
            or in_other_case
            or lower(dialect.fold(name)) in users
        ):
            name = dialect.fold(next(spare), quoted=False)
            edits.append(_replaced(statement, reference, name))
        listed = f" ({', '.join(quote_name(c.name) for c in seen.columns)})" if dialect.lists_cte_columns else ""
        ctes[name] = f"{quote_name(name)}{listed} AS {dialect.inlined}({restricted})"
    return [_prelude(statement, ", ".join(ctes.values())), *edits] if ctes else edits


def _replaced(statement: Statement, reference: Reference, text: str) -> Edit:
    first, last = (statement.token_of(reference.node.parts[place]) for place in (0, -1))
    is_bare = isinstance(reference.node, exp.Table) and not reference.alias
    return Edit(
        first.start, last.end, f" {text} {statement.dialect.before_alias}{last.text}" if is_bare else f" {text} "
    )


def _in_inner_cte(node: exp.Expr) -> bool:
    clause = node.find_ancestor(exp.With)
    return bool(clause and clause.parent is not node.root())


def complete_groups(statement: Statement, references: list[Reference], policy: Policy) -> Iterator[Edit]:
    """A CTE has no primary key, so where a query groups by one, group by the columns that depend on it as well."""
    for reference in references if statement.dialect.groups_by_key else []:
        seen = policy.tables[reference.table.id]
        keys = {column.name for column in seen.table.columns if column.primary_key}
        grouped = _grouped_columns(statement, reference)
        if keys and keys <= grouped.keys() - seen.masked:
            owner = statement.token_of(reference.alias or reference.node.this).text
            start = statement.token_of(grouped[min(keys)]).start
            for column in seen.columns:
                groupable = (
                    column.name in seen.masked or column.type.rstrip("[]") not in statement.dialect.ungroupable_types
                )
                if groupable and column.name in reference.used - grouped.keys():
                    yield Edit(start, start, f" {owner}.{quote_name(column.name)}, ")


def _grouped_columns(statement: Statement, reference: Reference) -> dict[str, exp.Expr]:
    """Return the table's columns in GROUP BY, each with the name or number that its item there starts with."""
    select, grouped = reference.select, {}
    if not isinstance(select, exp.Select) or not select.args.get("group"):
        return {}
    aliases = {statement.fold(each.args["alias"]): each.this for each in select.selects if isinstance(each, exp.Alias)}
    for item in select.args["group"].expressions:
        for key in item.expressions if isinstance(item, exp.Tuple) else [item.unnest()]:
            meant = key
            if isinstance(key, exp.Literal) and key.is_int:
                leading = select.selects[: int(key.name)]
                meant = leading[-1].unalias() if leading and not any(each.is_star for each in leading) else key
            elif isinstance(key, exp.Column) and not key.table and id(key) not in reference.columns:
                meant = aliases.get(statement.fold(key.this), key)
            if column := reference.columns.get(id(meant)):
                grouped[column.name] = key.parts[0] if isinstance(key, exp.Column) else key
    return grouped


def _names_a_column(node: exp.Expr) -> bool:
    """Whether the node is inside an item of a select list that has no alias."""
    while node.parent:
        if isinstance(node.parent, exp.Select) and node.arg_key == "expressions" and not isinstance(node, exp.Alias):
            return True
        node = node.parent
    return False


def _prelude(statement: Statement, ctes: str) -> Edit:
    """Put the CTEs before the user's own, where nothing of the user's is in scope but CTEs of other names."""
    outermost = statement.tree
    while isinstance(outermost, exp.Subquery) and not outermost.args.get("with_"):
        outermost = outermost.this
    if not outermost.args.get("with_"):
        return Edit(0, 0, f"WITH {ctes} ")
    place = next(statement.with_key("with"))
    end = statement.at(place + (statement.at(place + 1).key == "recursive")).end
    return Edit(end, end, f" {ctes},")
