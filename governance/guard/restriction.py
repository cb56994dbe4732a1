"""Writes the query that stands in for a table: the rows and cells that one user may see."""

from collections.abc import Sequence

from catalog.derived import derived
from catalog.engines import spelling_of, table_sql
from catalog.engines.base import quote_name
from catalog.info import ColumnInfo, SourceInfo
from catalog.kinds import Kind
from governance.guard.dialects import dialect_of
from governance.guard.dialects.base import Dialect
from governance.guard.filters import bound_row_filter
from governance.guard.policy import Policy, TablePolicy

MASK = "'***'"
ALWAYS = ""  # as a condition
TREATMENTS = ("clear", "partial", "full")  # where several rules show a cell, the first of these wins


def is_fenced(seen: TablePolicy) -> bool:
    """Whether the user's conditions must not reach the stored rows. A view may leave rows out as a filter does."""
    return seen.filtered or seen.table.is_view


def restricted_table(policy: Policy, table_id: int, comparisons: Sequence[str]) -> str:
    """`comparisons` are conditions that cannot fail, so that they may use an index on the stored rows."""
    select, rows = _select(policy, table_id)
    dialect = dialect_of(policy.source)
    condition, fence = (dialect.fence_condition, dialect.fence) if is_fenced(policy.tables[table_id]) else ("", "")
    where = " AND ".join(filter(None, [rows, *comparisons, condition]))
    return " ".join(filter(None, [select, where and f"WHERE {where}", fence]))


def stored_column(seen: TablePolicy, column: ColumnInfo) -> str:
    return f"{quote_name(seen.table.name)}.{quote_name(column.name)}"


@derived(maxsize=4096)
def _select(policy: Policy, table_id: int) -> tuple[str, str]:
    seen, source = policy.tables[table_id], policy.source
    rows = [rule.rows and bound_row_filter(rule.rows, source, seen.table, policy.attributes) for rule in seen.rules]
    cells = ", ".join(f"{_cell(seen, column, rows, source)} AS {quote_name(column.name)}" for column in seen.columns)
    return f"SELECT {cells} FROM {table_sql(source, seen.table)}", _any_of(rows)


def _any_of(conditions: Sequence[str]) -> str:
    if ALWAYS in conditions:
        return ALWAYS
    each = [f"({condition})" for condition in dict.fromkeys(conditions)]
    return each[0] if len(each) == 1 else f"({' OR '.join(each)})"


def _cell(seen: TablePolicy, column: ColumnInfo, rows: list[str], source: SourceInfo) -> str:
    value, dialect = stored_column(seen, column), dialect_of(source)
    if column.name not in seen.masked:
        return value
    shown: dict[str, list[str]] = {treatment: [] for treatment in TREATMENTS}
    for rule, condition in zip(seen.rules, rows, strict=True):
        if column.name not in rule.hidden:
            shown[rule.masks.get(column.name, "clear")].append(condition)

    masked = shown["partial"] + shown["full"]
    masked_throughout = not shown["clear"] and (ALWAYS in masked or set(masked) >= set(rows))
    if column.kind is not Kind.TEXT and not masked_throughout:  # it keeps its type, in which there is no ***
        clear = (_any_of(shown["clear"]) or "1 = 1") if shown["clear"] else "1 = 0"
        # Only a subquery passes a column's affinity on.
        return f"(SELECT {value} WHERE {clear})" if dialect.has_affinity else f"CASE WHEN {clear} THEN {value} END"

    text = dialect.masked_text.format(spelling_of(source).text(value, column.kind))
    forms = {"clear": value, "partial": _partial(text, dialect), "full": MASK}
    cases = [(_any_of(shown[each]), forms[each]) for each in TREATMENTS if shown[each]]
    if masked_throughout:
        cases[-1] = (ALWAYS, cases[-1][1])
    branches = " ".join(f"WHEN {condition or '1 = 1'} THEN {form}" for condition, form in cases)
    cell = f"CASE WHEN {value} IS NULL THEN NULL {branches} END"
    return f"CAST({cell} AS TEXT)" if dialect.has_affinity else cell


def _partial(text: str, dialect: Dialect) -> str:
    """Keep an e-mail address's first character and domain, or else the first three characters of ten or more.

    The start of a card, phone or resident number is its least telling part, which is not true of its end.
    """
    at = f"{dialect.position_function}({text}, '@')"
    is_address = f"{at} > 2 AND " + dialect.is_domain.format(f"substr({text}, {at} + 1)")
    return (
        f"CASE WHEN {is_address} THEN substr({text}, 1, 1) || {MASK} || substr({text}, {at})"
        f" WHEN {dialect.length_function}({text}) >= 10 THEN substr({text}, 1, 3) || {MASK} ELSE {MASK} END"
    )
