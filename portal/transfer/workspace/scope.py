"""The `paths`, `entity_kinds`, `entities` and `role_metrics` sections."""

from catalog.models import AnalyticPath, Entity, EntityKind, EntityTable, RoleMetric, Source
from governance import curation
from portal.transfer.workspace.lookup import Index, fold
from portal.transfer.workspace.run import Run
from portal.transfer.workspace.schema import EntityEntry, EntityKindEntry, PathEntry, RoleMetricEntry, Workspace


def apply_scope(run: Run, workspace: Workspace) -> None:
    run.each("paths", workspace.paths, _apply_path)
    run.each("entity_kinds", workspace.entity_kinds, _apply_kind)
    run.each("entities", workspace.entities, _apply_entity)
    run.each("role_metrics", workspace.role_metrics, _apply_role_metric)


def _apply_path(run: Run, entry: PathEntry) -> None:
    table = run.table_of(entry)
    run.define((AnalyticPath, table.source_id, fold(entry.name)))
    if entry.default:
        run.define((AnalyticPath, "default"), "default")
    known = Index((path.name, path) for path in AnalyticPath.objects.filter(table__source=table.source_id))
    values = entry.model_dump(include={"name", "aliases", "description"}) | {
        "table": table,
        "is_default": entry.default,
    }
    run.save(known.find(entry.name, "name") or AnalyticPath(), values)


def _kinds(source: Source) -> Index[EntityKind]:
    return Index((kind.name, kind) for kind in source.entity_kinds.all())


def _apply_kind(run: Run, entry: EntityKindEntry) -> None:
    source = run.sources.get(entry.source, "source")
    run.define((EntityKind, source, fold(entry.name)))
    run.save(_kinds(source).find(entry.name, "name") or EntityKind(source=source), entry.model_dump(exclude={"source"}))


def _apply_entity(run: Run, entry: EntityEntry) -> None:
    source = run.sources.get(entry.source, "source")
    run.define((Entity, source, fold(entry.key)), "key")
    known = Entity.objects.filter(kind__source=source, key__iexact=entry.key).first()
    values = entry.model_dump(exclude={"source", "tables"}) | {"kind": _kinds(source).get(entry.kind, "kind")}
    entity = run.save(known or Entity(), values)
    held = {old.role: old for old in entity.tables.all()}
    for role, name in entry.tables.items():
        table = run.table(source, name, f"tables.{role}")
        run.save(held.pop(role, EntityTable(entity=entity, role=role)), {"table": table})
    for old in held.values():
        curation.delete(run.actor, old)


def _apply_role_metric(run: Run, entry: RoleMetricEntry) -> None:
    kind = _kinds(run.sources.get(entry.source, "source")).get(entry.kind, "kind")
    run.define((RoleMetric, kind, fold(entry.name)))
    known = Index((metric.name, metric) for metric in kind.metrics.all())
    run.save(known.find(entry.name, "name") or RoleMetric(kind=kind), entry.model_dump(exclude={"source", "kind"}))
