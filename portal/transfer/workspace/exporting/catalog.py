"""The sections about what sources hold."""

from collections import defaultdict
from collections.abc import Iterator

from django.utils.translation import gettext as _

from catalog.fields import Level
from catalog.models import AnalyticPath, Column, Dimension, Entity, EntityKind, Join, Metric, RoleMetric, Table
from catalog.models.schema import MART_STORE
from portal.transfer.workspace.exporting.entries import Entry, Export, filled, level_name, name_in_source, place
from portal.transfer.workspace.lookup import fold


def tables(export: Export) -> Iterator[Entry]:
    gone = _("It is no longer in the source.")
    rulings: dict[str, bool] = {Column.Personal.CONFIRMED: True, Column.Personal.CLEARED: False}
    columns: dict[int, Entry] = defaultdict(dict)
    untouched = {"description": "", "level": None, "personal_mask": Column.Mask.FULL}
    curatable = Table.objects.exclude(source__name=MART_STORE)
    for column in Column.objects.filter(table__in=curatable).exclude(
        **untouched, personal__in=[Column.Personal.NO, Column.Personal.FLAGGED]
    ):
        if not column.present:
            export.leave_out(column, gone)
            continue
        columns[column.table_id][column.name] = filled(
            description=column.description,
            level=level_name(column.level),
            personal=rulings.get(column.personal),
            mask=None if column.personal_mask == Column.Mask.FULL else column.personal_mask,
        )
    for table in curatable.select_related("source").order_by("source__name", "schema", "name"):
        level = None if table.level == Level.INTERNAL else level_name(table.level)
        if curated := filled(description=table.description, level=level, columns=columns[table.pk]):
            if table.present:
                yield place(table) | curated
            else:
                export.leave_out(table, gone)


def joins(export: Export) -> Iterator[Entry]:
    curated = Join.objects.filter(curated=True).select_related("table__source", "target__source")
    for join in export.sound(sorted(curated, key=str)):
        target = {"target": join.target.short_name, "target_columns": join.target_columns}
        yield place(join.table) | {"columns": join.columns} | target


def _word(word: Metric | Dimension, table: Table) -> Entry:
    return filled(name=word.name, synonyms=word.synonyms, description=word.description) | place(table)


def metrics(export: Export) -> Iterator[Entry]:
    found = Metric.objects.select_related("table__source", "date_column").order_by("table__source__name", "name")
    for metric in export.sound(found, name_in_source):
        if metric.state != metric.State.IN_USE:
            export.leave_out(metric, _("A schema change took it out of use."))
            continue
        date = metric.date_column
        yield _word(metric, metric.table) | filled(
            aggregate=metric.aggregate,
            filter=metric.filter,
            date_column=date and date.name,
            date_table=date.table.short_name if date and date.table_id != metric.table_id else None,
            date_format=metric.date_format,
        )


def dimensions(export: Export) -> Iterator[Entry]:
    found = Dimension.objects.select_related("column__table__source", "key_column").prefetch_related("values")
    for dimension in export.sound(found.order_by("column__table__source__name", "name"), name_in_source):
        yield _word(dimension, dimension.column.table) | filled(
            column=dimension.column.name,
            key_column=dimension.key_column and dimension.key_column.name,
            values={value.value: value.names for value in dimension.values.all()},
        )


def paths(export: Export) -> Iterator[Entry]:
    for path in export.sound(
        AnalyticPath.objects.select_related("table__source").order_by("name", "table__source__name")
    ):
        entry = {"name": path.name, **place(path.table)}
        yield entry | filled(aliases=path.aliases, description=path.description, default=path.is_default or None)


def entity_kinds(export: Export) -> Iterator[Entry]:
    for kind in EntityKind.objects.select_related("source").order_by("source__name", "name"):
        yield filled(source=kind.source.name, name=kind.name, synonyms=kind.synonyms)


def entities(export: Export) -> Iterator[Entry]:
    found = Entity.objects.select_related("kind__source").prefetch_related("tables__table__source")
    for entity in found.order_by("kind__source__name", "key"):
        if not all(held.table.present for held in entity.tables.all()):  # applying the others alone would unlink it
            export.leave_out(entity, _("One of its tables is no longer in the source."))
            continue
        yield filled(
            source=entity.source.name,
            kind=entity.kind.name,
            key=entity.key,
            name=entity.name,
            aliases=entity.aliases,
            supported=entity.supported,
            tables={held.role: held.table.short_name for held in entity.tables.all()},
        )


def role_metrics(export: Export) -> Iterator[Entry]:
    found = RoleMetric.objects.select_related("kind__source").order_by("kind__source__name", "kind__name", "name")
    keys = ("name", "synonyms", "description", "role", "aggregate", "filter", "date_column", "date_format")
    for metric in export.sound(found, lambda metric: (metric.kind, fold(metric.name))):
        if metric.state != metric.State.IN_USE:
            export.leave_out(metric, _("A schema change took it out of use."))
            continue
        yield filled(source=metric.source.name, kind=metric.kind.name, **{key: getattr(metric, key) for key in keys})
