"""A source's catalog as one user may know it.

A source, a table and an entity can be partly hidden, so each is built anew from the fields named here: a new field or
collection stays hidden until it is added below. Anything else, such as a metric, is shown whole or not at all.
"""

from collections.abc import Iterable, Mapping

from catalog.errors import Invalid
from catalog.info import ColumnInfo, EntityInfo, MetricInfo, SourceInfo, TableInfo, derived
from catalog.semantic.entities import bound_metrics
from catalog.semantic.expressions import metric_columns
from governance.guard.policy import Policy


def visible_source(policy: Policy) -> SourceInfo:
    source = policy.source
    tables = {pk: _visible_table(seen.table, seen.columns) for pk, seen in policy.tables.items()}

    def shows(table_id: int, columns: Iterable[str]) -> bool:
        return table_id in tables and all(name in tables[table_id].column_named for name in columns if name)

    def shows_metric(metric: MetricInfo) -> bool:
        try:
            date_table, date_column = metric.date
            return (
                shows(date_table, [date_column])
                and metric.table_id in tables
                and shows(metric.table_id, metric_columns(metric, source))
            )
        except Invalid:  # a column that it reads has left the source
            return False

    return SourceInfo(
        id=source.id,
        name=source.name,
        engine=source.engine,
        default_schema=source.default_schema,
        description=source.description,
        functions=source.functions,
        tables=tables,
        joins=tuple(j for j in source.joins if shows(j.table_id, j.columns) and shows(j.target_id, j.target_columns)),
        metrics=tuple(filter(shows_metric, source.metrics)),
        dimensions=tuple(d for d in source.dimensions if shows(d.table_id, [d.column, d.key_column])),
        entities=_visible_entities(source.entities, tables),
        role_metrics=tuple(m for m in source.role_metrics if any(map(shows_metric, bound_metrics(m, source)))),
        paths=tuple(path for path in source.paths if path.table_id in tables),
    )


@derived(maxsize=20_000)  # users who see the same columns share one copy
def _visible_table(table: TableInfo, columns: tuple[ColumnInfo, ...]) -> TableInfo:
    return TableInfo(table.id, table.schema, table.name, columns, table.is_view, table.description, table.level)


def _visible_entities(entities: tuple[EntityInfo, ...], tables: Mapping[int, TableInfo]) -> tuple[EntityInfo, ...]:
    """One with no tables yet may be unannounced, so only those who see all the others of its kind know of it."""
    seen = {each: {role: pk for role, pk in each.tables.items() if pk in tables} for each in entities}
    open_kinds = {each.kind for each in entities if seen[each]}
    open_kinds -= {each.kind for each in entities if each.tables and not seen[each]}
    return tuple(
        EntityInfo(each.key, each.name, each.aliases, each.supported, seen[each], each.kind)
        for each in entities
        if seen[each] or each.kind in open_kinds
    )
