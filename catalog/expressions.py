"""SQL fragments that stewards write over one table's columns, such as a metric's aggregate."""

import sqlglot
from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines import ENGINES
from catalog.errors import Invalid
from catalog.info import MetricInfo, SourceInfo, TableInfo


def parse_fragment(sql: str, source: SourceInfo, table: TableInfo) -> exp.Expr:
    """Parse it and spell each column as the catalog does. Raise `Invalid` if it reads anything but `table`."""
    try:
        tree = sqlglot.parse_one(sql, dialect=ENGINES[source.engine].dialect, into=exp.Condition)
    except sqlglot.errors.SqlglotError as error:
        raise Invalid(_("This is not a SQL expression: %(sql)s") % {"sql": sql}) from error
    if tree.find(exp.Query, exp.Table):
        raise Invalid(_("Use only this table's columns here, with no subquery."))
    folded = {column.name.casefold(): column for column in table.columns}
    for reference in tree.find_all(exp.Column):
        column = table.column_named.get(reference.name) or folded.get(reference.name.casefold())
        if column is None or reference.table.casefold() not in ("", table.name.casefold()):
            message = _("%(table)s has no column named %(column)s.")
            raise Invalid(message % {"table": table.name, "column": reference.sql()})
        reference.args = {}
        reference.set("this", exp.to_identifier(column.name, quoted=True))
    return tree


def metric_columns(metric: MetricInfo, source: SourceInfo) -> set[str]:
    """Return the columns that its aggregate and filter read."""
    trees = [
        parse_fragment(sql, source, source.tables[metric.table_id]) for sql in (metric.aggregate, metric.filter) if sql
    ]
    return {column.name for tree in trees for column in tree.find_all(exp.Column)}
