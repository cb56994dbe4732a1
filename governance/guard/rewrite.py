"""Puts the policy into the user's text. Each table becomes a CTE, and the rest stays as it was typed."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from itertools import count

from sqlglot import exp

from catalog.engines import ENGINES, dialect_of, spelling_of, table_sql
from catalog.engines.base import quote_name
from catalog.info import ColumnInfo, SourceInfo, derived
from catalog.sql.dialect import Dialect, lower
from catalog.sql.tokens import Edit
from catalog.sql.types import DATED, NUMERIC, Kind
from governance.guard.failures import filter_traits
from governance.guard.filters import bound_row_filter
from governance.guard.policy import Policy, TablePolicy
from governance.guard.scopes import Reference
from governance.guard.statement import Statement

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
    stored = _sheet_rows(seen, source) if seen.table.sheet else table_sql(source, seen.table)
    return f"SELECT {cells} FROM {stored}", _any_of(rows)


def _sheet_rows(seen: TablePolicy, source: SourceInfo) -> str:
    """An uploaded sheet is not in the source, so its rows go there as constants."""
    assert seen.table.sheet
    spelling, day = spelling_of(source), ENGINES[source.engine].dates.literal.format
    typed, columns = [], []
    for column in seen.columns:
        write: Callable[[str], str]
        if column.kind is Kind.TEXT or column.name in seen.masked:
            write, sample = spelling.string, spelling.comparable_text.format("'x'")
        elif column.kind is Kind.DATE:
            write, sample = lambda cell: day(date.fromisoformat(cell)), day(date(2000, 1, 1))
        else:  # with a large one, so that an engine does not choose integers of 32 bits
            write, sample = lambda cell: f"{Decimal(cell):f}", "10000000000"
        typed.append(sample)
        null = f"NULLIF({sample}, {sample})"  # a column of plain NULLs would have no type
        columns.append([null if cell is None else write(cell) for cell in seen.table.sheet.cells[column.name]])
    rows = spelling.rows([column.name for column in seen.columns], typed, list(zip(*columns, strict=True)))
    return f"({rows}) {quote_name(seen.table.name)}"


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


# Finds the user's comparisons that may be repeated behind a fence, where they can use an index.
#
# Only a clear column against a constant of its own type qualifies. That cannot fail, so no error can quote a filtered
# row; and it is never true of NULL, so it may be applied early on either side of an outer join.

OPERATORS: dict[type, str] = {exp.EQ: "=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
MIRRORED = str.maketrans("<>", "><")
SMALL_INTEGER = re.compile(r"[0-9]{1,18}")
# The typed constants that each kind of column is compared with as it is.
CASTS = {
    exp.DType.DATE: ("DATE", {Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ}),
    exp.DType.TIMESTAMP: ("TIMESTAMP", {Kind.TIMESTAMP}),
    exp.DType.TIMESTAMPNTZ: ("TIMESTAMP", {Kind.TIMESTAMP}),
    exp.DType.TIMESTAMPTZ: ("TIMESTAMP WITH TIME ZONE", {Kind.TIMESTAMPTZ}),
}


def safe_comparisons(statement: Statement, reference: Reference, seen: TablePolicy) -> list[str]:
    select = reference.select
    if not isinstance(select, exp.Select) or _depends_on_other_rows(select, reference):
        return []
    where, join = select.args.get("where"), reference.node.parent
    conditions = [where.this] if where else []
    if isinstance(join, exp.Join) and join.side in ("", "LEFT") and join.args.get("on"):
        conditions.append(join.args["on"])
    found = []
    while conditions:
        condition = conditions.pop()
        if isinstance(condition, exp.And | exp.Paren):
            conditions += condition.iter_expressions()
        elif comparison := _comparison(condition, statement, reference, seen):
            found.append(comparison)
    return found


def _depends_on_other_rows(select: exp.Select, reference: Reference) -> bool:
    """Whether taking rows away early could change which of the others match."""
    clauses = [select.args["from_"], *(select.args.get("joins") or [])]
    joins = [join for clause in clauses for join in clause.find_all(exp.Join)]
    samples = select.args.get("sample") or reference.node.args.get("sample")
    return bool(samples) or any(join.method not in ("", "NATURAL") or join.args.get("pivots") for join in joins)


def _comparison(node: exp.Expr, statement: Statement, reference: Reference, seen: TablePolicy) -> str | None:
    subject, given = node.this, {key for key, value in node.args.items() if value}
    if type(node) in OPERATORS:
        operator, operand = OPERATORS[type(node)], node.expression
        if id(operand) in reference.columns:
            subject, operand, operator = operand, subject, operator.translate(MIRRORED)
        operands, template, separator = [operand], f"{operator} %s", ""
    elif isinstance(node, exp.In) and given == {"this", "expressions"}:
        operands, template, separator = node.expressions, "IN (%s)", ", "
    elif isinstance(node, exp.Between) and given == {"this", "low", "high"}:
        operands, template, separator = [node.args["low"], node.args["high"]], "BETWEEN %s", " AND "
    else:
        return None
    column = reference.columns.get(id(subject))
    if column is None or column.name in seen.masked:
        return None
    constants = [_constant(operand, column, statement) for operand in operands]
    return f"{stored_column(seen, column)} {template % separator.join(constants)}" if all(constants) else None


def _constant(node: exp.Expr, column: ColumnInfo, statement: Statement) -> str:
    """Return the constant as it was typed, or nothing if comparing with it could convert the column."""
    if isinstance(node, exp.Neg) and node.this.is_number:
        number = _constant(node.this, column, statement)
        return number and f"- {number}"
    if isinstance(node, exp.DateStrToDate) and column.kind in DATED:  # DATE '…', as Oracle's parser has it
        day = _constant(node.this, column, statement)
        return day and f"DATE {day}"
    if type(node) is exp.Cast and node.this.is_string and node.to.this in CASTS and not node.to.expressions:
        name, kinds = CASTS[node.to.this]
        text = _constant(node.this, column, statement)
        if not text or column.kind not in kinds:
            return ""
        # In the form that was typed: on Trino a cast rounds to milliseconds, and MySQL has no cast to TIMESTAMP.
        before = statement.at(statement.place_of(node.this) - 1)
        return f"{before.text} {text}" if before.key in ("date", "timestamp") else f"CAST({text} AS {name})"
    if not isinstance(node, exp.Literal) or "start" not in node.meta:
        return ""
    text = statement.token_of(node).text
    if node.is_string:
        return text if text.startswith("'") and column.kind is not Kind.JSON else ""
    if statement.dialect.compares_any_numbers:
        return text if column.kind in NUMERIC else ""
    return text if column.kind is Kind.INTEGER and SMALL_INTEGER.fullmatch(text) else ""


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
