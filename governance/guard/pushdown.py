"""Finds the user's comparisons that may be repeated behind a fence, where they can use an index.

Only a clear column against a constant of its own type qualifies. That cannot fail, so no error can quote a filtered
row; and it is never true of NULL, so it may be applied early on either side of an outer join.
"""

import re

from sqlglot import exp

from catalog.info import ColumnInfo
from catalog.kinds import DATED, NUMERIC, Kind
from governance.guard.policy import TablePolicy
from governance.guard.restriction import stored_column
from governance.guard.scopes import Reference
from governance.guard.statement import Statement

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
