"""SQL fragments that stewards write over tables' columns, such as a metric's aggregate."""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum

import sqlglot
from django.utils.translation import gettext as _
from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types

from catalog.engines import ENGINES
from catalog.errors import Invalid, QueryFailed
from catalog.info import NO_TABLE, ColumnInfo, MetricInfo, SourceInfo, TableInfo, derived
from catalog.semantic.joins import routes_from
from catalog.sql.types import DATED, NUMERIC, Kind

# As the quick start writes an aggregate. No one sums a string, so these quotes are a name's on any server.
QUOTED_SUM = re.compile(r'(SUM|AVG)\(("[^"]*")+( \* ("[^"]*")+)?\)')


class Aggregation(StrEnum):
    COUNT = "count"
    SUM = "sum"
    OTHER = "other"


# Given a name and its place in the SQL, says whether it is something other than a column.
OtherName = Callable[[exp.Column, tuple[int, int]], bool]


def parse_fragment(sql: str, source: SourceInfo, *tables: TableInfo, other: OtherName | None = None) -> exp.Expr:
    """Parse it and spell each column as the catalog does. Raise `Invalid` if it reads anything but `tables`.

    A column's `meta["span"]` is its place in `sql`, unless the parser made the column up.
    """
    engine = ENGINES[source.engine]
    try:
        if not (QUOTED_SUM.fullmatch(sql) or tables[0].id == NO_TABLE):  # a formula's operands are quoted by Steward
            engine.check_unambiguous(sql)
        tree = sqlglot.parse_one(sql, dialect=engine.dialect.name, into=exp.Condition)
    except QueryFailed as error:
        raise Invalid(error.message) from error
    except (sqlglot.errors.SqlglotError, RecursionError):
        tree = None
    if tree is None or tree.find(exp.Block, exp.Placeholder, exp.Parameter):
        raise Invalid(_("This is not a SQL expression: %(sql)s") % {"sql": sql})
    if tree.find(exp.Query, exp.Table):
        raise Invalid(_("Use only this table's columns here, with no subquery."))
    for reference in tree.find_all(exp.Column):
        if all("start" in part.meta for part in reference.parts):
            span = (reference.parts[0].meta["start"], reference.this.meta["end"] + 1)
            if other and other(reference, span):
                continue
            reference.meta["span"] = span
        table, column = _resolve(reference, tables)
        reference.meta.update(table_id=table.id, kind=column.kind)
        reference.args = {}
        reference.set("this", exp.to_identifier(column.name, quoted=True))
    return tree


def _resolve(reference: exp.Column, tables: Sequence[TableInfo]) -> tuple[TableInfo, ColumnInfo]:
    found = [
        (table, column)
        for table in tables
        if reference.table.casefold() in ("", table.name.casefold())
        and reference.db.casefold() in ("", table.schema.casefold())
        and (column := table.find_column(reference.name))
    ]
    names = {"table": ", ".join(table.name for table in tables), "column": reference.sql()}
    if not found:
        raise Invalid(_("%(table)s has no column named %(column)s.") % names)
    if len(found) > 1:
        raise Invalid(_("Write %(column)s with its table, as table.column.") % names)
    return found[0]


def condition_columns(sql: str, source: SourceInfo, tables: Sequence[TableInfo]) -> set[tuple[int, str]]:
    """Return the table id and name of each column that it reads. Raise `Invalid` unless it is a condition on a row."""
    columns = parse_condition(sql, source, tables).find_all(exp.Column)
    return {(column.meta["table_id"], column.name) for column in columns}


def parse_condition(
    sql: str, source: SourceInfo, tables: Sequence[TableInfo], other: OtherName | None = None
) -> exp.Expr:
    tree = parse_fragment(sql, source, *tables, other=other)
    if any(_aggregate_calls(tree)) or tree.find(exp.Window) or not _is_condition(tree):
        raise Invalid(_("The filter must be a condition on one row, such as status <> 'void'."))
    return tree


def check_metric(metric: MetricInfo, source: SourceInfo) -> None:
    """Raise `Invalid` unless the metric gives one value for any group of its table's rows."""
    table = source.tables[metric.table_id]
    _check_aggregate(parse_fragment(metric.aggregate, source, table))
    if metric.balance and not metric.date_column:
        raise Invalid(_("A balance needs a date column, to tell its first rows from its last."))
    for name in metric.balance_per:
        if name not in table.column_named:
            raise Invalid(_("%(table)s has no column named %(column)s.") % {"table": table.name, "column": name})
    if metric.date_column:
        if len(routes_from(source, table.id).get(metric.date[0], ())) != 1:
            message = _("The date column must be in %(table)s, or in a table that it joins to in exactly one way.")
            raise Invalid(message % {"table": table.name})
        table = source.tables[metric.date[0]]
        column = table.column_named.get(metric.date_column)
        if column is None:
            message = _("The date column must be a column of %(table)s, and %(column)s is not.")
            raise Invalid(message % {"table": table.name, "column": metric.date_column})
        if column.kind not in {*DATED, *NUMERIC, Kind.TEXT, Kind.OTHER}:
            raise Invalid(_("%(column)s does not hold dates.") % {"column": column.name})


def _check_aggregate(tree: exp.Expr) -> None:
    calls = list(_aggregate_calls(tree))
    if not calls or tree.find(exp.Window):
        raise Invalid(_("The aggregate must sum up many rows in one value, as SUM(amount) or COUNT(*) does."))
    for node in tree.walk(prune=is_aggregate_call):
        if isinstance(node, exp.Column):
            message = _("%(column)s is outside any aggregate function. Put it inside one, such as SUM or MAX.")
            raise Invalid(message % {"column": node.name})
    if any(sum(map(_is_aggregate_function, call.walk())) > 1 for call in calls):
        raise Invalid(_("One aggregate function cannot be inside another."))


def _aggregate_calls(tree: exp.Expr) -> Iterator[exp.Expr]:
    """Yield the outermost calls of aggregate functions, each with its WITHIN GROUP and FILTER clauses."""
    return filter(is_aggregate_call, tree.walk(prune=is_aggregate_call))


def is_aggregate_call(node: exp.Expr) -> bool:
    return isinstance(node, exp.Filter | exp.WithinGroup) or _is_aggregate_function(node)


def _is_aggregate_function(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return node.name.upper() == "TOTAL"  # SQLite's, which sqlglot does not know
    # SQLite's MAX(a, b) compares two values of one row.
    return isinstance(node, exp.AggFunc) and not (isinstance(node, exp.Max | exp.Min) and node.expressions)


def _is_condition(tree: exp.Expr) -> bool:
    tree = tree.unnest()
    if isinstance(tree, exp.Connector):
        return _is_condition(tree.left) and _is_condition(tree.right)
    if isinstance(tree, exp.Not | exp.Escape | exp.Coalesce):
        return _is_condition(tree.this)
    if isinstance(tree, exp.Column):
        return tree.meta.get("kind", Kind.BOOLEAN) is Kind.BOOLEAN
    return isinstance(tree, exp.Predicate) or annotate_types(tree.copy()).is_type("boolean")


@derived(maxsize=1024)
def aggregation_of(metric: MetricInfo, source: SourceInfo) -> Aggregation:
    """Tell whether it is, rounding aside, a plain count or a plain sum."""
    if not metric.aggregate:
        return Aggregation.OTHER
    tree = parse_fragment(metric.aggregate, source, source.tables[metric.table_id])
    while isinstance(tree, exp.Paren | exp.Round | exp.Cast | exp.Coalesce | exp.Filter):
        tree = tree.this
    if isinstance(tree, exp.Count):
        return Aggregation.COUNT
    return Aggregation.SUM if isinstance(tree, exp.Sum) else Aggregation.OTHER
