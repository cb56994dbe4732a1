"""A source's catalog as one user may know it.

A source, a table and an entity can be partly hidden, so each is built anew from the fields named here: a new field or
collection stays hidden until it is added below. Anything else, such as a metric, is shown whole or not at all.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from catalog.errors import Invalid
from catalog.info import ColumnInfo, DimensionInfo, EntityInfo, MetricInfo, SourceInfo, TableInfo, derived
from catalog.semantic.definitions import Column, measures_of, on_tables
from catalog.semantic.dependencies import dimension_reads, metric_reads
from catalog.semantic.entities import bound_metrics
from governance.guard.policy import Policy


def visible_source(policy: Policy) -> SourceInfo:
    source = policy.source
    tables = {pk: _visible_table(seen.table, seen.columns) for pk, seen in policy.tables.items()}

    def shows(table_id: int, columns: Iterable[str]) -> bool:
        return table_id in tables and all(name in tables[table_id].column_named for name in columns if name)

    def shows_all(reads: Callable[[Any, SourceInfo], Iterable[Column]], thing: MetricInfo | DimensionInfo) -> bool:
        """A formula reads all that its inputs do."""
        try:
            return all(shows(table_id, [name]) for table_id, name in reads(thing, source))
        except Invalid:  # what it is built on has left the source, or is out of use
            return False

    shows_metric = partial(shows_all, metric_reads)

    def shows_formula(metric: MetricInfo) -> bool:
        """Like the metrics on entities that it is built on, it is shown to whoever sees it for one entity."""
        return bool(metric.formula) and any(
            (reads := _reads_for(metric, entity, source)) and all(shows(pk, [name]) for pk, name in reads)
            for entity in source.entities
        )

    joins = tuple(j for j in source.joins if shows(j.table_id, j.columns) and shows(j.target_id, j.target_columns))
    return SourceInfo(
        id=source.id,
        name=source.name,
        engine=source.engine,
        default_schema=source.default_schema,
        description=source.description,
        instructions=source.instructions,
        functions=source.functions,
        calendar=source.calendar,
        tables=tables,
        joins=joins,
        complete_joins=source.complete_joins & {j for j in joins if not policy.tables[j.target_id].filtered},
        metrics=tuple(each for each in source.metrics if shows_metric(each) or shows_formula(each)),
        dimensions=tuple(each for each in source.dimensions if shows_all(dimension_reads, each)),
        entities=_visible_entities(source.entities, tables),
        role_metrics=tuple(m for m in source.role_metrics if any(map(shows_metric, bound_metrics(m, source)))),
        paths=tuple(path for path in source.paths if path.table_id in tables),
    )


@derived(maxsize=8192)
def _reads_for(metric: MetricInfo, entity: EntityInfo, source: SourceInfo) -> frozenset[Column]:
    """Empty unless it can be computed for this entity, and has no condition, which could name another."""
    try:
        measures = measures_of(metric, source)
        if any(each.conditions or each.conversion for each in measures) or not any(m.metric.kind for m in measures):
            return frozenset()
        alone = replace(source, entities=(entity,))
        return metric_reads(metric, alone) if all(on_tables(m.metric, alone) for m in measures) else frozenset()
    except Invalid:
        return frozenset()


@derived(maxsize=20_000)  # users who see the same columns share one copy
def _visible_table(table: TableInfo, columns: tuple[ColumnInfo, ...]) -> TableInfo:
    about = table.is_view, table.description, table.level
    return TableInfo(table.id, table.schema, table.name, columns, *about, sheet=table.sheet)  # cells that they may see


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
