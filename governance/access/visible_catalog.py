"""A source's catalog with nothing left in it that a policy hides."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from catalog.errors import Invalid
from catalog.info import EntityInfo, MetricInfo, SourceInfo, TableInfo
from catalog.semantic.entities import bound_metrics
from catalog.semantic.expressions import metric_columns
from governance.guard.policy import Policy


def narrow(policy: Policy) -> SourceInfo:
    source = policy.source
    tables = {
        pk: seen.table if seen.columns == seen.table.columns else replace(seen.table, columns=seen.columns)
        for pk, seen in policy.tables.items()
    }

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

    return replace(
        source,
        url="",
        holds=(),
        tables=tables,
        joins=tuple(j for j in source.joins if shows(j.table_id, j.columns) and shows(j.target_id, j.target_columns)),
        metrics=tuple(filter(shows_metric, source.metrics)),
        dimensions=tuple(d for d in source.dimensions if shows(d.table_id, [d.column, d.key_column])),
        entities=_narrow_entities(source.entities, tables),
        role_metrics=tuple(m for m in source.role_metrics if any(map(shows_metric, bound_metrics(m, source)))),
        paths=tuple(path for path in source.paths if path.table_id in tables),
    )


def _narrow_entities(entities: tuple[EntityInfo, ...], tables: Mapping[int, TableInfo]) -> tuple[EntityInfo, ...]:
    """One with no tables yet may be unannounced, so only those who see all the others of its kind know of it."""
    seen = {each: {role: pk for role, pk in each.tables.items() if pk in tables} for each in entities}
    open_kinds = {each.kind for each in entities if seen[each]}
    open_kinds -= {each.kind for each in entities if each.tables and not seen[each]}
    return tuple(replace(each, tables=seen[each]) for each in entities if seen[each] or each.kind in open_kinds)
