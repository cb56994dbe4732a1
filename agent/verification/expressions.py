"""Reduces a query to what it computes and tests, so that two ways of writing one thing compare equal.

`ROUND(SUM(d.qty * d.price * (1 - d.off)), 2)` and `SUM(gross) - SUM(gross * off)` over a CTE both become the polynomial
price·qty - off·price·qty. Aliases, order, casts, rounding and defaults for NULL make no difference.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import Scope, walk_in_scope

from agent.verification.joins import columns_in, output_of
from agent.verification.queries import resolve_columns
from catalog.engines import dialect_of
from catalog.info import SourceInfo, derived

Polynomial = dict[tuple[str, ...], Fraction]  # the sorted factors of each term -> its coefficient
MAX_TERMS = 200

_WRAPPERS = (
    *(exp.Paren, exp.Alias, exp.Cast, exp.Round, exp.Nullif, exp.Window, exp.Filter),
    *(exp.Lower, exp.Upper, exp.Trim, exp.Date, exp.TsOrDsToDate),
)
_LINEAR = (exp.Sum, exp.Avg, exp.Min, exp.Max)  # "the average revenue" and "the largest sale" use its definition
_ORDERINGS = {exp.GT: ("<=", True), exp.GTE: ("<", True), exp.LT: ("<", False), exp.LTE: ("<=", False)}


class Test(NamedTuple):
    subject: str
    op: str
    value: str
    negated: bool


Clause = frozenset[Test]  # one of them must hold


class Aggregate(NamedTuple):
    value: Polynomial
    counts: bool
    distinct: bool
    extreme: bool  # a minimum or a maximum
    columns: frozenset[str]
    alias: str


@dataclass(frozen=True)
class Reduced:
    outputs: list[Polynomial]  # of the query and its subqueries
    values: list[Polynomial]  # the outputs, and all arithmetic on aggregates
    aggregates: list[Aggregate]
    clauses: set[Clause]
    tables: set[int]
    keys: set[str]  # the columns that are by themselves a table's primary key
    may_be_distinct: bool  # it has a DISTINCT or a subquery, either of which can leave one row for each thing


@derived(maxsize=256)
def reduced(sql: str, source: SourceInfo) -> Reduced:
    root, tables = resolve_columns(tree := sqlglot.parse_one(sql, dialect=dialect_of(source).name), source)
    scopes = [scope for scope in (root.traverse() if root else ()) if isinstance(scope.expression, exp.Select)]
    outputs, values, aggregates, clauses = [], [], [], set[Clause]()
    for scope in scopes:
        selects = scope.expression.expressions
        # A subquery's plain column says nothing of what is then made of it.
        outputs += [_value(scope, each) for each in selects if scope.is_root or each.find(exp.AggFunc, exp.Binary)]
        for node in walk_in_scope(scope.expression):
            if isinstance(node, exp.AggFunc):
                aggregates.append(_aggregate(scope, node))
            if isinstance(node, exp.AggFunc | exp.Add | exp.Sub | exp.Mul | exp.Div) and node.find(exp.AggFunc):
                values.append(_value(scope, node))
            if condition := _condition_of(node):
                clauses.update(_clauses(scope, condition, negated=False))
    distinct = len(scopes) > 1 or bool(tree.find(exp.Distinct, exp.ApproxDistinct))
    keys = ([f"{name}.{c.name.lower()}" for c in table.columns if c.primary_key] for name, table in tables.items())
    ids, single = {table.id for table in tables.values()}, {key[0] for key in keys if len(key) == 1}
    return Reduced(outputs, outputs + values, aggregates, clauses, ids, single, distinct)


def proportional(a: Polynomial, b: Polynomial) -> bool:
    """Whether they are equal but for a power of ten, as with a percentage or a figure in thousands."""
    ratios = {a[term] / b[term] for term in a} if a.keys() == b.keys() else set()
    return len(ratios) == 1 and all(str(max(each, 1 / each)).rstrip("0") == "1" for each in ratios)


def implied(clause: Clause, given: Iterable[Clause]) -> bool:
    return any(all(any(_implies(test, wanted) for wanted in clause) for test in each) for each in given)


def _implies(test: Test, wanted: Test) -> bool:
    """`status = 'paid'` implies `status <> 'void'`, and that it is not NULL."""
    if test == wanted:
        return True
    if test.subject != wanted.subject or not wanted.negated:
        return False
    return (wanted.op == "null" and test.op != "null") or (
        (test.op, wanted.op, test.negated) == ("=", "=", False) and test.value != wanted.value
    )


def _aggregate(scope: Scope, node: exp.AggFunc) -> Aggregate:
    value, alias = _value(scope, node), node.find_ancestor(exp.Alias, exp.Select)
    return Aggregate(
        value,
        counts=not any(value),
        distinct=isinstance(node.this, exp.Distinct),
        extreme=isinstance(node, exp.Min | exp.Max),
        columns=frozenset(_columns(scope, node)),
        alias=alias.alias if alias else "",
    )


def _condition_of(node: exp.Expr) -> exp.Expr | None:
    match node:
        case exp.Where() | exp.Having() | exp.If() | exp.CountIf():
            return _when(node) if isinstance(node, exp.If) else node.this
        case exp.Join():
            return node.args.get("on")
        case exp.Sum() | exp.Avg() if isinstance(_bare(node.this), exp.Predicate | exp.Connector):
            return node.this
    return None


def _when(branch: exp.If) -> exp.Expr:
    subject = branch.parent.this if isinstance(branch.parent, exp.Case) else None
    return exp.EQ(this=subject.copy(), expression=branch.this.copy()) if subject else branch.this


def _bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, _WRAPPERS) or (isinstance(node, exp.Coalesce) and not columns_in(node.expressions[0])):
        node = node.this
    return node


def _resolved(scope: Scope, node: exp.Expr) -> tuple[Scope, exp.Expr]:
    """Follow a column or a scalar subquery to the expression that gives it."""
    node = _bare(node)
    if isinstance(node, exp.Subquery):
        inner = next((each for each in scope.subquery_scopes if each.expression is node.unnest()), None)
        found = inner and (inner, node.selects[0])
    else:
        found = output_of(scope, node) if isinstance(node, exp.Column) else None
    if not found:
        return scope, node
    inner, output = found
    while inner.set_operation_scopes:  # the outputs of a union are those of its first side
        inner = inner.set_operation_scopes[0]
    return _resolved(inner, output)


def _name(scope: Scope, column: exp.Column) -> str:
    table = scope.sources.get(column.table)
    if table is None and scope.parent:
        return _name(scope.parent, column)
    return f"{table.name if isinstance(table, exp.Table) else ''}.{column.name}"


def _columns(scope: Scope, node: exp.Expr) -> Iterator[str]:
    for column in columns_in(node):
        home, found = _resolved(scope, column)
        yield from [_name(home, found)] if isinstance(found, exp.Column) else _columns(home, found)


def _value(scope: Scope, node: exp.Expr) -> Polynomial:
    scope, node = _resolved(scope, node)
    match node:
        case exp.Literal() if node.is_number:
            return _sum([((), Fraction(node.name))])
        case exp.Null():
            return {}
        case exp.Column():
            return {(_name(scope, node),): Fraction(1)}
        case exp.Count() | exp.CountIf() | exp.ApproxDistinct() | exp.Predicate() | exp.Connector():
            return {(): Fraction(1)}
        case exp.Neg():
            return _times({(): Fraction(-1)}, _value(scope, node.this))
        case exp.Add() | exp.Sub():
            sign = 1 if isinstance(node, exp.Add) else -1
            right = ((term, sign * factor) for term, factor in _value(scope, node.right).items())
            return _sum([*_value(scope, node.left).items(), *right])
        case exp.Mul() if not (node.left.find(exp.AggFunc) and node.right.find(exp.AggFunc)):
            return _times(_value(scope, node.left), _value(scope, node.right))
        case exp.Div():
            below = _value(scope, node.right)
            inverse = ((), 1 / below[()]) if list(below) == [()] else ((f"1/({_text(below)})",), Fraction(1))
            return _times(_value(scope, node.left), _sum([inverse]))
        case exp.Case() | exp.If():
            branches = [each.args["true"] for each in node.args.get("ifs", [node])]
            branches += filter(None, [node.args.get("default"), node.args.get("false")])
            if len(values := [value for each in branches if (value := _value(scope, each))]) == 1:
                return values[0]  # its condition is a filter
        case _ if isinstance(node, _LINEAR) and not isinstance(node.this, exp.Distinct):
            return _value(scope, node.this)
        case exp.Anonymous() if node.name.lower() == "total":  # SQLite's SUM
            return _value(scope, node.expressions[0])
    # Functions have too many spellings to compare, so those of the same columns count as the same.
    return {(f"f({', '.join(sorted(set(_columns(scope, node))))})",): Fraction(1)}


def _sum(terms: Iterable[tuple[tuple[str, ...], Fraction]]) -> Polynomial:
    total: Polynomial = defaultdict(Fraction)
    for term, factor in terms:
        total[term] += factor
    return {term: factor for term, factor in total.items() if factor}


def _times(a: Polynomial, b: Polynomial) -> Polynomial:
    if len(a) * len(b) > MAX_TERMS:
        raise ValueError("The expression is too large to compare.")
    return _sum((tuple(sorted(x + y)), a[x] * b[y]) for x, y in product(a, b))


def _text(value: Polynomial) -> str:
    return " + ".join(" ".join([str(value[term]), *term]) for term in sorted(value)) or "0"


def _operand(scope: Scope, node: exp.Expr) -> str:
    scope, node = _resolved(scope, node)
    if isinstance(node, exp.Boolean):
        return str(int(node.this))
    return node.name.strip().casefold() if node.is_string else _text(_value(scope, node))


def _clauses(scope: Scope, node: exp.Expr, *, negated: bool) -> list[Clause]:
    """Return the condition in conjunctive normal form."""
    scope, node = _resolved(scope, node)
    negated ^= bool(node.args.get("negate"))

    def test(subject: exp.Expr, op: str, value: str = "", *, opposite: bool = False) -> list[Clause]:
        if (op, value) == ("=", "0"):  # a flag that is 0 is not 1
            value, opposite = "1", not opposite
        return [frozenset([Test(_operand(scope, subject), op, value, negated != opposite)])]

    match node:
        case exp.Not():
            return _clauses(scope, node.this, negated=not negated)
        case exp.And() | exp.Or():
            sides = [_clauses(scope, side, negated=negated) for side in (node.left, node.right)]
            return _combined(sides, every=isinstance(node, exp.And) != negated)
        case exp.In() if node.expressions:
            return _combined([test(node.this, "=", _operand(scope, each)) for each in node.expressions], every=negated)
        case exp.Between():
            low, high = (_operand(scope, node.args[end]) for end in ("low", "high"))
            return _combined([test(node.this, "<", low, opposite=True), test(node.this, "<=", high)], every=not negated)
        case exp.Is() if isinstance(node.expression, exp.Null):
            return test(node.this, "null")
        case exp.Predicate() if isinstance(node, exp.Binary):
            flipped = not columns_in(node.left)
            subject, value = (node.right, node.left) if flipped else (node.left, node.right)
            op, opposite = _ORDERINGS.get(type(node), ("=", isinstance(node, exp.NEQ | exp.NullSafeNEQ)))
            if flipped and op != "=":  # 5 < x is not x <= 5
                op, opposite = "<" if op == "<=" else "<=", not opposite
            return test(subject, op, _operand(scope, value), opposite=opposite)
    return test(node, "=", "1")


def _combined(sides: list[list[Clause]], *, every: bool) -> list[Clause]:
    if every:
        return [clause for side in sides for clause in side]
    clauses = [Clause()]
    for side in sides:
        clauses = [a | b for a, b in product(clauses, side)][:MAX_TERMS]
    return clauses
