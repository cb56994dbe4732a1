"""Small queries that ask how the data is stored, and how far it goes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from catalog.engines import ENGINES
from catalog.info import DimensionInfo, JoinInfo, MetricInfo, SourceInfo
from catalog.semantic.compiler import Compiled
from catalog.semantic.inspection import repeat_tests
from catalog.semantic.names import DATE_PARTS
from catalog.semantic.planner import Plan
from catalog.semantic.scan import Scan, column_of
from catalog.semantic.select import Statement
from catalog.semantic.stored_dates import DateColumn
from catalog.sql.types import Kind


class ExtentProbe(NamedTuple):
    """Each row is a date column's place in `columns`, its first day, its last, and whether a value cannot be read."""

    compiled: Compiled
    columns: list[DateColumn]


def unreadable_probe(dimension: DimensionInfo, source: SourceInfo) -> Compiled | None:
    """A query that has a row if an expression that is grouped by date gives something that cannot be read as one."""
    if not (dimension.expression and dimension.grain):
        return None
    scan = Scan(statement := Statement(source), dimension.table_id)
    stored = DateColumn(scan.value(replace(dimension, grain="")), column_of(dimension, source), source)
    if stored.typed:
        return None
    scan.where.append(stored.unreadable)
    if stored.column.kind is Kind.OTHER and ENGINES[source.engine].dates.typed:  # it may be a timestamp with a zone
        scan.where.append(f"{stored.day} IS NULL")
    return Compiled(f"{scan.select({'found': '1'})}\n{statement.spelling.limit(1)}", [], statement.reads)


def repeats_probe(joins: Sequence[JoinInfo], source: SourceInfo) -> Compiled | None:
    """A query that gives the place of each join whose target key repeats. It reads only the targets' keys."""
    statement, selects = Statement(source), []
    tests = {(join.target_id, test): place for place, join in enumerate(joins) for test in repeat_tests(join, source)}
    for (table_id, test), place in tests.items():
        scan = Scan(statement, table_id)
        scan.where.append(test)
        selects.append(f"SELECT {place} FROM (\n{scan.select({'found': '1'})}\n{statement.spelling.limit(1)}\n) q")
    return Compiled("\nUNION ALL\n".join(selects), [], statement.reads) if selects else None


def extent_probe(plan: Plan) -> ExtentProbe | None:
    """Return nothing if the query has no use for its data's dates."""
    query, period, measures = plan.query, plan.query.period, plan.measures
    if not (
        query.dated
        or any(each in DATE_PARTS for each in query.reached)
        or any(m.window or m.conversion or m.metric.balance for m in measures)
    ):
        return None
    closed = period and period.start and period.end
    # A calendar must fit the facts. Otherwise the date's own table will do, and it is often much smaller.
    exact = bool(query.grain and not closed and plan.makes_periods)
    metrics = {m for measure in measures for m in (measure.metric, measure.aggregated) if m.date_column}
    metrics = {each for each in metrics if not each.uploaded} or metrics  # targets run on past the end of the data
    dated = {(each.table_id if exact else each.date[0], each.date) for each in metrics}
    statement, selects, columns = Statement(query.source), [], []
    for place, (table_id, (date_table_id, name)) in enumerate(sorted(dated)):
        scan = Scan(statement, table_id)
        scan.metric = MetricInfo(0, name, table_id, date_column=name, date_table_id=date_table_id)
        stored = scan.date()
        days = {"first": stored.extreme("MIN") if exact else "NULL", "last": stored.extreme("MAX")}
        unreadable = f"MAX(CASE WHEN {stored.unreadable} THEN 1 ELSE 0 END)" if stored.unreadable else "0"
        selects.append(scan.select({"place": str(place), **days, "unreadable": unreadable}))
        columns.append(stored)
    sql = "\nUNION ALL\n".join(map(str, selects))
    return ExtentProbe(Compiled(sql, [], statement.reads), columns) if selects else None
