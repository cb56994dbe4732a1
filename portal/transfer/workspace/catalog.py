"""The sections about what sources hold: `tables`, `joins`, `metrics` and `dimensions`."""

from catalog.models import Column, Dimension, Join, Metric, ValueName
from governance import curation
from portal.transfer.workspace.lookup import Index, fold
from portal.transfer.workspace.run import Run, columns_of
from portal.transfer.workspace.schema import DimensionEntry, JoinEntry, MetricEntry, TableEntry


def apply_table(run: Run, entry: TableEntry) -> None:
    table = run.table_of(entry)
    run.define(table, "table")
    run.save(table, entry.given("description", "level"))
    columns = columns_of(table)
    for name, described in entry.columns.items():
        column = columns.get(name, "columns")
        run.define(column, f"columns.{name}")
        values = described.given("description", "level")
        if described.given("personal"):
            values["personal"] = Column.Personal.CONFIRMED if described.personal else Column.Personal.CLEARED
        if described.given("mask"):
            values["personal_mask"] = described.mask
        run.save(column, values)


def apply_joins(run: Run, entries: list[JoinEntry]) -> None:
    """A join replaces the curated joins that start from the same columns: a wrong one, left beside it, would count."""
    joins = run.each("joins", entries, _apply_join)
    starts = {(join.table_id, frozenset(join.columns)) for join in joins}
    for old in Join.objects.filter(curated=True, table__in={join.table_id for join in joins}):
        if (old.table_id, frozenset(old.columns)) in starts and old not in joins:
            curation.delete(run.actor, old)


def _apply_join(run: Run, entry: JoinEntry) -> Join:
    table = run.table_of(entry)
    target = run.table(table.source, entry.target, "target")
    join = Join(
        table=table,
        columns=[columns_of(table).get(name, "columns").name for name in entry.columns],
        target=target,
        target_columns=[columns_of(target).get(name, "target_columns").name for name in entry.target_columns]
        or [column.name for column in target.columns.filter(present=True, primary_key=True)],
    )
    if len(join.columns) != len(join.target_columns):
        join.clean()
    return next((old for old in table.joins.all() if old.ends == join.ends), None) or run.save(join, {})


def apply_metric(run: Run, entry: MetricEntry) -> None:
    table = run.table_of(entry)
    run.define((Metric, table.source_id, fold(entry.name)))
    known = Index((metric.name, metric) for metric in Metric.objects.filter(table__source=table.source_id))
    values = entry.model_dump(include={"name", "synonyms", "description", "aggregate", "filter", "date_format"})
    dated = run.table(table.source, entry.date_table, "date_table") if entry.date_table else table
    date_column = columns_of(dated).get(entry.date_column, "date_column") if entry.date_column else None
    run.save(known.find(entry.name, "name") or Metric(), values | {"table": table, "date_column": date_column})


def apply_dimension(run: Run, entry: DimensionEntry) -> None:
    table = run.table_of(entry)
    run.define((Dimension, table.source_id, fold(entry.name)))
    known = Index((old.name, old) for old in Dimension.objects.filter(column__table__source=table.source_id))
    columns = columns_of(table)
    values = entry.model_dump(include={"name", "synonyms", "description"})
    values["column"] = columns.get(entry.column, "column")
    values["key_column"] = columns.get(entry.key_column, "key_column") if entry.key_column else None
    dimension = run.save(known.find(entry.name, "name") or Dimension(), values)
    named = {old.value: old for old in dimension.values.all()}
    for value, names in entry.values.items():
        run.save(named.pop(value, ValueName(dimension=dimension, value=value)), {"names": names})
    for old in named.values():
        curation.delete(run.actor, old)
