"""What a result's SQL tells of its figures: which columns add up, whether rows were left out, and its constants."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from enum import IntEnum

import sqlglot
from django.utils.translation import gettext as _
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope

from agent.verification.joins import Keys, columns_in, output_of
from catalog.engines import dialect_of
from catalog.info import SourceInfo, TableInfo, derived

_UNITS = frozenset(Decimal(10) ** power for power in (3, 4, 6, 7, 8, 9, 12))
_WRITTEN = re.compile(r"[+-]?(\d+(?:\.\d+)?)(?: ?(?:second|minute|hour|day|week|month|year)s?)?", re.IGNORECASE)
_CONDITIONS = (exp.Predicate, exp.Where, exp.Having, exp.Qualify, exp.Interval)
_CUTS = re.compile(r"\b(?:limit|offset|fetch|qualify|rownum)\b", re.IGNORECASE)
_SUMMARISES = re.compile(r"\b(?:distinct|avg|min|max|over)\b|/", re.IGNORECASE)
_RATES = re.compile(r"pct|percent|rate|ratio|share|margin|discount|\b100\b|[율률]", re.IGNORECASE)
UNREADABLE = (SqlglotError, RecursionError, AttributeError, LookupError, TypeError, ValueError)  # sqlglot trips on some
_RANKS = (exp.RowNumber, exp.Rank, exp.DenseRank)


class Measure(IntEnum):
    """What may be made of a column's cells. An expression is the least of its parts."""

    SUMMARY = 0  # averages, ratios and running totals: neither their sum nor their mean is that of the whole
    LEVEL = 1  # distinct counts, minima and maxima: they have a mean, but no total
    AMOUNT = 2


@dataclass(frozen=True)
class Output:
    measure: Measure = Measure.AMOUNT
    unit: Decimal = Decimal(1)  # what it was divided by, as in `sum(x) / 1e6`
    aggregated: bool = False  # by this query, so its name need not be gone by
    difference: bool = False  # from an earlier row
    percent: bool = False  # it is multiplied by 100


@dataclass(frozen=True)
class Query:
    outputs: tuple[Output, ...] = ()
    unknown: Output = Output()  # what to take a column for if the outputs could not be read
    limits: frozenset[int] = frozenset()  # a result of this many rows was probably stopped there
    skips: bool = False  # it leaves rows out by their position or rank, however many come back
    groups: int = 0  # how many things it groups by
    subtracts: bool = False  # somewhere in what it selects
    rates: bool = False  # it reads or makes something like a percentage
    subtotals: bool = False  # ROLLUP and similar
    values: frozenset[Decimal] = frozenset()  # that it tests for equality
    constants: frozenset[Decimal] = frozenset()  # its other thresholds, intervals and factors
    looks: bool = False  # it only shows what a table holds: a column's values, their range, or some rows
    repeated: tuple[str, ...] = ()  # the tables whose rows a join repeats before they are summed


@derived(maxsize=64)
def read_query(sql: str, source: SourceInfo | None) -> Query:
    """Of SQL that has run."""
    try:
        return _read(sqlglot.parse_one(sql, dialect=dialect_of(source).name if source else None), source)
    except UNREADABLE:
        measure = Measure.SUMMARY if _SUMMARISES.search(sql) else Measure.AMOUNT
        return Query(unknown=Output(measure), skips=bool(_CUTS.search(sql)))


def _read(tree: exp.Expr, source: SourceInfo | None) -> Query:
    values, constants = _constants(tree)
    names = " ".join(each.name for each in tree.find_all(exp.Identifier, exp.Literal))
    root, tables = resolve_columns(tree, source)
    if root is None or not isinstance(root.expression, exp.Query):
        return Query()
    selects = list(tree.find_all(exp.Select))
    for select in selects:
        if (group := select.args.get("group")) and group.args.get("all"):
            group.set("expressions", [each.unalias().copy() for each in select.selects if not each.find(exp.AggFunc)])
    keys = Keys(tables, source.joins if source else ())
    scopes = list(_feeding(root))
    counts = [
        limit.args.get("count") or limit.expression for scope in scopes if (limit := scope.expression.args.get("limit"))
    ]
    return Query(
        outputs=tuple(_output(root, place, keys) for place in range(len(root.expression.selects))),
        limits=frozenset(int(count.name) for count in counts if count and count.is_int),
        skips=any(map(_skips, scopes)),
        groups=max((len(group.expressions) for group in tree.find_all(exp.Group)), default=0),
        subtracts=any(each.find(exp.Sub) for select in selects for each in select.selects),
        rates=bool(_RATES.search(names)),
        subtotals=bool(tree.find(exp.Rollup, exp.Cube, exp.GroupingSets)),
        values=values,
        constants=constants,
        looks=_looks(tree),
        repeated=tuple(sorted({source.short_name(table) for table in keys.repeated(root)})) if source else (),
    )


def resolve_columns(tree: exp.Expr, source: SourceInfo | None) -> tuple[Scope | None, dict[str, TableInfo]]:
    """Give each column of the tree its table. Return the outermost scope, and the stored tables by their new names."""
    tables = _name_tables(tree, source)
    schema: dict[str, object] = {
        name: {column.name.lower(): "unknown" for column in table.columns} for name, table in tables.items()
    }
    return build_scope(qualify(tree, schema=schema, validate_qualify_columns=False, quote_identifiers=False)), tables


def _looks(tree: exp.Expr) -> bool:
    if not isinstance(tree, exp.Select) or tree.find(exp.Where, exp.Join, exp.Group):
        return False
    sample = tree.args.get("limit") and not (tree.args.get("order") or tree.find(exp.AggFunc))
    bounds = {type(each.unalias()) for each in tree.selects} == {exp.Min, exp.Max}
    return bool(tree.args.get("distinct") or sample or bounds)


def repeated_rows_caveat(sql: str, source: SourceInfo | None) -> str:
    """Return a sentence if the query adds up rows that one of its joins repeats, and otherwise ""."""
    if not (sql and source and (tables := read_query(sql, source).repeated)):
        return ""
    message = _(
        "A join in this query can repeat rows of %(tables)s, and each repeat is counted. "
        "Its sums, counts or averages may be wrong."
    )
    return message % {"tables": ", ".join(tables)}


def _name_tables(tree: exp.Expr, source: SourceInfo | None) -> dict[str, TableInfo]:
    """Give each stored table a name with no schema, and every name one case, so that engines need no telling apart."""
    ctes = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    tables = {}
    for node in list(tree.find_all(exp.Table)) if source else []:
        inside = (cte := node.find_ancestor(exp.CTE)) and cte.alias.lower() == node.name.lower()
        stored = node.db or node.name.lower() not in ctes or inside
        if source and stored and (table := source.find_table(".".join(filter(None, [node.db, node.name])))):
            tables[name := f"table {table.id}"] = table
            node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this))
            node.set("this", exp.to_identifier(name))
    for named in list(tree.find_all(exp.Table, exp.Column)):
        named.set("db", None)
        named.set("catalog", None)
    for identifier in tree.find_all(exp.Identifier):
        identifier.set("this", identifier.name.lower())
    return tables


def _constants(tree: exp.Expr) -> tuple[frozenset[Decimal], frozenset[Decimal]]:
    """Those that say what was asked for. The 2 of ROUND(x, 2), a position and a LIMIT do not."""
    values, constants = set(), set()
    for literal in tree.find_all(exp.Literal):
        written = _WRITTEN.fullmatch(literal.name)
        try:
            number = Decimal(literal.name if literal.is_number else written[1] if written else "")
        except InvalidOperation:
            continue
        around = literal.find_ancestor(*_CONDITIONS, exp.Select)
        if isinstance(literal.parent, exp.EQ | exp.NEQ | exp.In):
            values.add(number)
        elif isinstance(literal.parent, exp.Round | exp.Substring | exp.Nullif):
            continue
        elif isinstance(around, _CONDITIONS) or (
            isinstance(literal.parent, exp.Binary | exp.DateAdd | exp.DateSub) and number not in (1, 100)
        ):
            constants.add(number)
    products = (each for each in tree.find_all(exp.Mul) if each.left.is_int and each.right.is_int)  # 15 * 1000
    constants |= {Decimal(each.left.to_py() * each.right.to_py()).copy_abs() for each in products}
    return frozenset(values), frozenset(constants)


def _feeding(scope: Scope) -> Iterator[Scope]:
    """This query, and those that it takes or chooses its rows from."""
    yield scope
    choosing = [each for each in scope.subquery_scopes if each.expression.find_ancestor(exp.In)]
    for inner in [
        *scope.set_operation_scopes,
        *choosing,
        *(source for _node, source in scope.selected_sources.values()),
    ]:
        if isinstance(inner, Scope):
            yield from _feeding(inner)


def _skips(scope: Scope) -> bool:
    clauses = scope.expression.args
    offset = clauses.get("offset")
    if (offset and offset.expression.name != "0") or clauses.get("qualify"):
        return True
    limit = clauses.get("limit")
    options = limit and limit.args.get("limit_options")
    if options and (options.args.get("percent") or options.args.get("with_ties")):
        return True
    return any(
        column.name == "rownum"
        or ((inner := output_of(scope, column)) and inner[1].find(*_RANKS) and not _latest(inner[1]))
        for column in columns_in(clauses.get("where"))
    )


def _latest(rank: exp.Expr) -> bool:
    """Numbering within each id picks one version of each row, and leaves nothing out."""
    window = rank.find(exp.Window)
    return bool(window and any(each.name.endswith("id") for each in window.args.get("partition_by") or []))


def _output(scope: Scope, place: int, keys: Keys) -> Output:
    if scope.set_operation_scopes:
        return min((_output(side, place, keys) for side in scope.set_operation_scopes), key=lambda each: each.measure)
    selects = scope.expression.selects  # type: ignore[attr-defined]
    if place >= len(selects):
        return Output()
    output = selects[place].unalias()
    if isinstance(output, exp.Column) and (inner := output_of(scope, output)):
        return replace(_output(inner[0], inner[1].index or 0, keys), measure=_measure(scope, output, keys))
    divisors = _numbers(each.right for each in output.find_all(exp.Div))
    factors = _numbers(side for each in output.find_all(exp.Mul) for side in (each.left, each.right))
    return Output(
        _measure(scope, output, keys),
        unit=min(divisors & _UNITS if 100 not in factors else [], default=Decimal(1)),
        aggregated=bool(output.find(exp.Sum, exp.Count) and not output.find(exp.Window)),
        difference=bool(output.find(exp.Sub) and output.find(exp.Lag, exp.Lead)),
        percent=100 in factors,
    )


def _numbers(nodes: Iterable[exp.Expr]) -> set[Decimal]:
    return {Decimal(node.name) for node in nodes if isinstance(node, exp.Literal) and node.is_number}


def _measure(scope: Scope, node: exp.Expr, keys: Keys) -> Measure:
    match node:
        case exp.Column():
            inner = output_of(scope, node)
            if inner is None:
                return Measure.AMOUNT
            if inner[0].set_operation_scopes:
                return _output(inner[0], inner[1].index or 0, keys).measure
            # A figure that is joined to several rows, such as a grand total, stands in each of them.
            repeats = len(scope.selected_sources) > 1 and keys.repeats(scope, {node.table})
            return Measure.SUMMARY if repeats else _measure(*inner, keys)
        case exp.Window() | exp.Avg() | exp.Subquery() if not _correlated(scope, node):
            return Measure.SUMMARY
        case exp.Subquery():
            inner_scope = next(each for each in scope.subquery_scopes if each.expression is node.unnest())
            return _output(inner_scope, 0, keys).measure
        case exp.Count() | exp.Sum() if isinstance(node.this, exp.Distinct):
            apart = isinstance(node, exp.Count) and keys.in_one_group(scope, node.this.expressions)
            return Measure.AMOUNT if apart else Measure.LEVEL
        case exp.Count() | exp.CountIf() | exp.Sum():
            return Measure.AMOUNT
        case exp.Min() | exp.Max() | exp.ApproxDistinct():
            return Measure.LEVEL
        case exp.AggFunc():
            return Measure.SUMMARY
        case exp.Div() | exp.IntDiv() if node.right.find(exp.Column, exp.AggFunc):
            return Measure.SUMMARY
        case exp.Filter():
            return _measure(scope, node.this, keys)
        case exp.Predicate():
            return Measure.AMOUNT
    return min((_measure(scope, part, keys) for part in node.iter_expressions()), default=Measure.AMOUNT)


def _correlated(scope: Scope, node: exp.Expr) -> bool:
    return isinstance(node, exp.Subquery) and any(
        each.expression is node.unnest() and each.is_correlated_subquery for each in scope.subquery_scopes
    )
