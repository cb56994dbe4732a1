"""Copies a source's structure into the catalog, around what people have curated."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from catalog import snapshot
from catalog.engines import engine_for, engine_name
from catalog.engines.base import FoundColumn, FoundTable, Schema
from catalog.models import Column, Join, Revision, Source, Table

Name = tuple[str, str]  # a table's schema and name

TABLE_FIELDS = ["is_view", "comment", "present"]
COLUMN_FIELDS = ["position", "type", "kind", "nullable", "primary_key", "comment", "present", "sampling"]
# These only serve to recognise a rename. A table that was rebuilt as it was has not changed.
TRACES = {Table: ["identity", "row_digests"], Column: ["identity"]}
BATCH = 500

# Sent in the transaction of a sync, other than a source's first, that changed a table. It carries `source`, its
# `SourceInfo` from `before`, and as `by` whoever started the sync.
schema_changed = Signal()


@dataclass(frozen=True)
class SyncReport:
    tables: int
    added: tuple[str, ...]
    removed: tuple[str, ...]
    changed: tuple[str, ...]  # tables that were there before, and whose columns or comment differ


def read_schema(url: str) -> Schema:
    """Ask the source what it holds. This can be slow, so call it outside any transaction."""
    engine = engine_for(url)
    engine.check()
    return engine.inspect()


@transaction.atomic
def store_schema(source: Source, schema: Schema, by: object = None) -> SyncReport:
    again = Source.objects.filter(pk=source.pk, synced_at__isnull=False).exists()
    source.engine, source.default_schema, source.synced_at = (
        engine_name(source.url),
        schema.default_schema,
        timezone.now(),
    )
    source.types = [asdict(each) for each in schema.types]
    source.save(update_fields=["engine", "default_schema", "synced_at", "types"])  # its lock makes syncs take turns
    earlier = snapshot.describe(source) if again else None

    found = {(table.schema, table.name): table for table in schema.tables}
    tables = {(table.schema, table.name): table for table in source.tables.all()}
    before = {name for name, table in tables.items() if table.present}
    changed = _store_tables(source, tables, found) | _store_columns(source, tables, found)
    _store_foreign_keys(source, tables, found)
    Revision.bump()
    if earlier and changed:
        schema_changed.send(Source, source=source, before=earlier, by=by)

    def short(names: Iterable[Name]) -> tuple[str, ...]:
        return tuple(sorted(tables[name].short_name for name in names))

    kept = before & found.keys()
    return SyncReport(len(found), short(found.keys() - before), short(before - kept), short(changed & kept))


def _store_tables(source: Source, tables: dict[Name, Table], found: dict[Name, FoundTable]) -> set[Name]:
    """Add the new tables to `tables` too. Return the names of those that changed."""
    for schema, name in found:
        if (schema, name) not in tables:
            tables[schema, name] = Table(source=source, schema=schema, name=name, present=False)
    return _store(Table, TABLE_FIELDS, [(name, table, _table(found.get(name))) for name, table in tables.items()])


def _store_columns(source: Source, tables: dict[Name, Table], found: dict[Name, FoundTable]) -> set[Name]:
    stored: dict[int, dict[str, Column]] = defaultdict(dict)
    for column in Column.objects.filter(table__source=source):
        stored[column.table_id][column.name] = column
    rows = []
    for name, table in tables.items():
        listed = found[name].columns if name in found else []
        values = {column.name: _column(column, position) for position, column in enumerate(listed)}
        columns = stored[table.pk]
        columns |= {new: Column(table=table, name=new, present=False) for new in values if new not in columns}
        for known, column in columns.items():
            if known in values and not (column.present and column.type == values[known]["type"]):
                values[known]["sampling"] = Column.Sampling.DUE
        rows += [(name, column, values.get(column.name)) for column in columns.values()]
    return _store(Column, COLUMN_FIELDS, rows)


def _store_foreign_keys(source: Source, tables: dict[Name, Table], found: dict[Name, FoundTable]) -> None:
    keys = dict.fromkeys(
        (tables[name].pk, key.columns, tables[key.target].pk, key.target_columns)
        for name, table in found.items()
        for key in table.foreign_keys
    )
    stored = {
        (join.table_id, tuple(join.columns), join.target_id, tuple(join.target_columns)): join
        for join in Join.objects.filter(table__source=source)
    }
    Join.objects.filter(pk__in=[join.pk for key, join in stored.items() if key not in keys], curated=False).delete()
    Join.objects.bulk_create(
        Join(table_id=table, columns=list(columns), target_id=target, target_columns=list(others), curated=False)
        for table, columns, target, others in keys
        if (table, columns, target, others) not in stored
    )


def _table(found: FoundTable | None) -> dict[str, Any] | None:
    return {field: getattr(found, field) for field in ("is_view", "comment", *TRACES[Table])} if found else None


def _column(found: FoundColumn, position: int) -> dict[str, Any]:
    return {**asdict(found), "kind": found.kind.value, "position": position}


def _store(
    model: type[Table | Column], fields: list[str], rows: Iterable[tuple[Name, Any, dict[str, Any] | None]]
) -> set[Name]:
    """Give each row what the source says, or mark it as gone. Return the names of the tables that this changed."""
    changed, written = set(), []
    for name, row, values in rows:
        before, traces = ([getattr(row, field) for field in each] for each in (fields, TRACES[model]))
        for field, value in {**(values or {}), "present": values is not None}.items():
            setattr(row, field, value)
        if differs := before != [getattr(row, field) for field in fields]:
            changed.add(name)
        if differs or traces != [getattr(row, field) for field in TRACES[model]]:
            written.append(row)
    new, old = [row for row in written if row.pk is None], [row for row in written if row.pk is not None]
    model._default_manager.bulk_create(new, batch_size=BATCH)
    # Only these fields: someone may be curating a row's others right now.
    model._default_manager.bulk_update(old, [*fields, *TRACES[model]], batch_size=BATCH)
    return changed
