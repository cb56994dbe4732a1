"""How much of a query's plan its asker may know.

An engine plans on statistics of whole tables. Even the bare shape of its plan tells of them: DuckDB drops a scan when
no stored value can match, and PostgreSQL takes an index only for a rare one. So the engine's plan goes only to someone
who sees all of every table in it. Anyone else gets an outline made from nothing but their own SQL.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines import PlanStep, dialect_of
from governance.guard.policy import Policy, TablePolicy
from governance.guard.statement import parse

# In the reverse of the order in which they apply.
CLAUSES = {
    "limit": "LIMIT",
    "order": "ORDER BY",
    "distinct": "DISTINCT",
    "qualify": "QUALIFY",
    "having": "HAVING",
    "group": "GROUP BY",
    "where": "WHERE",
}


def plan_as_told(
    planned: list[PlanStep], sql: str, policy: Policy, table_ids: Iterable[int]
) -> tuple[list[PlanStep], list[str]]:
    """Return the steps to show and, if they are only an outline, the reason."""
    tables = [policy.tables[pk] for pk in table_ids]
    if partly := sorted(policy.source.short_name(seen.table) for seen in tables if not _sees_all(seen)):
        message = _(
            "This is only an outline of the query's clauses. The engine's own plan and estimates are withheld, as they"
            " could tell of data behind %(tables)s that you may not see."
        )
        return list(_outline(parse(sql, dialect_of(policy.source)).tree, 0)), [message % {"tables": ", ".join(partly)}]
    if not planned:
        message = _("This is only an outline of the query's clauses. The engine gives no plan to a read-only session.")
        return list(_outline(parse(sql, dialect_of(policy.source)).tree, 0)), [message]
    # A partition or a child table has a name of its own, which was not granted.
    names = {seen.table.name for seen in tables}
    return [step if step.table in names else replace(step, table="", index="") for step in planned], []


def _sees_all(seen: TablePolicy) -> bool:
    """A view's plan is of the tables behind it, and a sheet's may quote its cells."""
    return seen.shows_in_full() and not (seen.table.is_view or seen.table.sheet)


def _outline(node: exp.Expr, depth: int) -> Iterator[PlanStep]:
    match node:
        case exp.Select() | exp.SetOperation():
            yield from _query(node, depth)
            return
        case exp.Table() if node.name:
            yield PlanStep(depth, "READ", node.name)
        case exp.CTE():
            yield PlanStep(depth, "WITH", node.alias)
            depth += 1
        case exp.Join():
            yield PlanStep(depth, " ".join(filter(None, [node.method, node.side, node.kind, "JOIN"])))
            depth += 1
    for child in node.iter_expressions():
        yield from _outline(child, depth)


def _query(node: exp.Query, depth: int) -> Iterator[PlanStep]:
    head = node.key.upper() + (" ALL" if isinstance(node, exp.SetOperation) and not node.args.get("distinct") else "")
    for operation in [*(word for key, word in CLAUSES.items() if node.args.get(key)), head]:
        yield PlanStep(depth, operation)
        depth += 1
    for child in sorted(node.iter_expressions(), key=lambda each: each.arg_key not in ("with_", "from_")):
        yield from _outline(child, depth)
