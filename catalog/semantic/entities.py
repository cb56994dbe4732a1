"""Entities as plain values, and metrics on a role put on each entity's own table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from catalog.info import NO_TABLE, EntityInfo, EntityKindInfo, MetricInfo, SourceInfo, TableInfo, derived
from catalog.models import Entity, Source


def describe_kinds(source: Source) -> dict[int, EntityKindInfo]:
    return {kind.pk: EntityKindInfo(kind.pk, kind.name, tuple(kind.synonyms)) for kind in source.entity_kinds.all()}


def describe_entities(kinds: Mapping[int, EntityKindInfo]) -> tuple[EntityInfo, ...]:
    """A table that has left the source is still listed, so that its loss shows the entity to nobody new."""
    return tuple(
        EntityInfo(
            key=entity.key,
            name=entity.name,
            aliases=tuple(entity.aliases),
            supported=entity.supported,
            tables={each.role: each.table_id for each in entity.tables.all()},
            kind=kinds[entity.kind_id],
        )
        for entity in Entity.objects.filter(kind__in=kinds).prefetch_related("tables")
    )


def bind(metric: MetricInfo, entity: EntityInfo, source: SourceInfo) -> MetricInfo | None:
    """Return the metric on the entity's table, or nothing if the entity has no table in that role."""
    table = source.tables.get(entity.tables.get(metric.role, NO_TABLE))
    return _on(metric, table) if table and entity.kind is metric.kind else None


def bound_metrics(metric: MetricInfo, source: SourceInfo) -> Iterator[MetricInfo]:
    return filter(None, (bind(metric, entity, source) for entity in source.entities))


@derived(maxsize=4096)
def _on(metric: MetricInfo, table: TableInfo) -> MetricInfo:
    date = table.find_column(metric.date_column) if metric.date_column else None
    return replace(metric, table_id=table.id, date_column=date.name if date else metric.date_column)
