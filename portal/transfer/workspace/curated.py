"""The sections about what stewards curate. Most follow from their declarations, in `governance.curation.resources`."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Model
from django.utils.translation import gettext as _

from catalog.fields import Level
from catalog.models import Calendar, Column, Join, Table
from catalog.models.schema import MART_STORE
from catalog.text.normalize import MONTHS
from fewshot.examples.resources import EXAMPLE
from fewshot.examples.services import import_example
from fewshot.models import ExampleSettings
from governance import curation
from governance.curation.fields import Children, Field, Reference, Resource
from governance.curation.lookup import Index, columns_of, fold
from governance.curation.resources import JOIN
from portal.transfer.workspace.run import Entries, Export, Run, at, filled, level_name
from portal.transfer.workspace.schema import (
    WEEKDAYS,
    CalendarEntry,
    Entry,
    ExampleEntry,
    TableEntry,
)


class Section:
    """Applies and exports the entries of one declared model."""

    def __init__(self, resource: Resource) -> None:
        self.resource = resource
        self._stored: dict[Hashable, Index[int]] = {}  # ids by name, for each source or other scope
        self._listed: Counter[Hashable] = Counter()  # how many entries have each natural key

    def apply(self, run: Run, entries: Sequence[Entry]) -> None:
        if self.resource.told_apart_by:
            self._listed = Counter(map(self._spelled, entries))
        run.each(self.resource.section, entries, self.apply_entry)

    def apply_entry(self, run: Run, entry: Entry) -> Model:
        values = self.load(run, entry)
        obj = self._find(run, values, self._listed[self._spelled(entry)] > 1) or self.resource.model()
        for name, field in self.resource.editable.items():
            if field.only_one and values[name]:
                run.define((self.resource.model, name), field.key)
            if not field.keep or entry.given(field.key):
                setattr(obj, name, values[name])
        self.save(run, obj, entry)
        for children in self.resource.children:
            _replace_children(run, obj, children, dict(entry))
        return obj

    def load(self, run: Run, entry: Entry) -> dict[str, Any]:
        return {field.path: field.load(run, dict(entry)) for field in self.resource.writable}

    def save(self, run: Run, obj: Any, entry: Any) -> None:
        run.save(obj, {})

    def _spelled(self, entry: Entry) -> Hashable:
        return tuple(fold(str(getattr(entry, field.key))) for field in self.resource.key)

    def _find(self, run: Run, values: dict[str, Any], has_namesake: bool) -> Model | None:
        """A natural key is one name, and the references within which that name is unique.

        Where several have the key, their tables tell them apart. Otherwise an entry may move its object to another.
        """
        model = self.resource.model
        name = next((field for field in self.resource.key if not isinstance(field, Reference)), None)
        scope = tuple((field.path, values[field.path]) for field in self.resource.key if field is not name)
        if name is None:  # its references alone identify it
            run.define((model, frozenset(scope)), self.resource.key[0].key)
            return model.objects.filter(*scope).first()
        if (by := self.resource.told_apart_by) and (
            has_namesake or self._index(scope, name).count(values[name.path]) > 1
        ):
            scope += ((by, values[by]),)
        run.define((model, frozenset(scope), fold(values[name.path])), name.key)
        pk = self._index(scope, name).find(values[name.path], name.key)
        return None if pk is None else model.objects.get(pk=pk)

    def _index(self, scope: tuple[tuple[str, Any], ...], name: Field) -> Index[int]:
        if scope not in self._stored:
            found = self.resource.model.objects.filter(self.resource.where, *scope)
            self._stored[scope] = Index(found.values_list(name.path, "pk"))
        return self._stored[scope]

    def export(self, export: Export) -> Entries:
        resource = self.resource
        order = [f"{field.path}__name" if isinstance(field, Reference) else field.path for field in resource.key]
        found = resource.rows(resource.model.objects.prefetch_related(*(each.name for each in resource.children)))
        objects = list(found.filter(resource.exported).order_by(*order, "pk")) if order else sorted(found, key=str)
        namesakes = Counter(map(self._identity, objects))
        for obj in objects:
            if namesakes[self._identity(obj)] > 1:
                export.leave_out(obj, _("Another has the same name. Rename one."))
            elif fault := _invalid(obj) or resource.export_fault(obj):
                export.leave_out(obj, fault)
            else:
                yield self.dump(obj)

    def dump(self, obj: Any) -> dict[str, Any]:
        entry = dict(pair for field in self.resource.writable for pair in _written(field, obj))
        for children in self.resource.children:
            if rows := getattr(obj, children.name).all():
                entry[children.name] = {getattr(row, children.by): children.value.dump(row) for row in rows}
        return entry

    def _identity(self, obj: Model) -> Hashable:
        values = [field.value(obj) for field in self.resource.key]
        values += [getattr(obj, by)] if (by := self.resource.told_apart_by) else []
        return tuple(fold(value) if isinstance(value, str) else value for value in values) or obj.pk


def _written(field: Field, obj: Model) -> Iterator[tuple[str, Any]]:
    """An empty value is omitted, unless omitting it would mean something else."""
    value = field.dump(obj)
    if field.keep or value != field.default or (value and not field.choices):
        yield field.key, value


def _invalid(obj: Model) -> str:
    """One that a sync has broken, say, would fail the whole file when it is applied."""
    try:
        copy(obj).clean()
        if validate := curation.rule_for(obj._meta.model).validate:
            validate(copy(obj), obj)
    except ValidationError as error:
        return " ".join(error.messages)
    return ""


def _replace_children(run: Run, owner: Model, children: Children, entry: dict[str, Any]) -> None:
    related = getattr(owner, children.name)
    stored = {getattr(row, children.by): row for row in related.all()}
    for name, given in entry[children.name].items():
        field = replace(children.value, alias=f"{children.name}.{name}")  # so that an error names its place
        row = stored.pop(name, None) or related.model(**{related.field.name: owner, children.by: name})
        run.save(row, {field.name: field.load(run, entry | {field.key: given})})
    for row in stored.values():
        curation.delete(run.actor, row)


class Joins(Section):
    def __init__(self) -> None:
        super().__init__(JOIN)

    def apply(self, run: Run, entries: Sequence[Entry]) -> None:
        """A join replaces the curated joins from the same columns: a wrong one, left beside it, would count."""
        joins = run.each("joins", entries, self.apply_entry)
        starts = {(join.table_id, frozenset(join.columns)) for join in joins}
        for old in Join.objects.filter(curated=True, table__in={join.table_id for join in joins}):
            if (old.table_id, frozenset(old.columns)) in starts and old not in joins:
                curation.delete(run.actor, old)

    def apply_entry(self, run: Run, entry: Entry) -> Join:
        values = {name: value for name, value in self.load(run, entry).items() if name in JOIN.editable}
        join = Join(table=values.pop("table"), target=values.pop("target"))
        for key, table in (("columns", join.table), ("target_columns", join.target)):
            setattr(join, key, [columns_of(table).get(name, key).name for name in values.pop(key)])
        if not join.target_columns:
            join.target_columns = [column.name for column in join.target.columns.filter(present=True, primary_key=True)]
        if len(join.columns) != len(join.target_columns):
            join.clean()
        return run.save(next((old for old in join.table.joins.all() if old.ends == join.ends), join), values)


class Examples(Section):
    """A file sets their state too, which elsewhere only a review does."""

    def __init__(self) -> None:
        super().__init__(EXAMPLE)

    def save(self, run: Run, obj: Any, entry: ExampleEntry) -> None:
        import_example(run.actor, obj, entry.state)

    def dump(self, obj: Any) -> dict[str, Any]:
        return super().dump(obj) | {"state": obj.state}


def apply_threshold(run: Run, threshold: float | None) -> None:
    settings = ExampleSettings.current()
    if threshold not in (None, settings.threshold):
        with at("example_threshold"):
            run.save(settings, {"threshold": threshold})


def apply_calendar(run: Run, entry: CalendarEntry) -> None:
    calendar, given = Calendar.current(), entry.given(*CalendarEntry.model_fields)
    if any(getattr(calendar, key) != value for key, value in given.items()):
        run.save(calendar, given)


def export_calendar(export: Export) -> dict[str, str]:
    calendar = Calendar.current()
    return {
        "fiscal_year_start": MONTHS[calendar.fiscal_year_start - 1],
        "week_start": WEEKDAYS[calendar.week_start - 1],
    }


def apply_table(run: Run, entry: TableEntry) -> None:
    table = run.table_of(entry)
    run.define(table, "table")
    run.save(table, entry.given("description", "level", "hide_from_assistant"))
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


def export_tables(export: Export) -> Entries:
    gone = _("It is no longer in the source.")
    rulings: dict[str, bool] = {Column.Personal.CONFIRMED: True, Column.Personal.CLEARED: False}
    columns: dict[int, dict[str, Any]] = defaultdict(dict)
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
        own = filled(description=table.description, level=level, hide_from_assistant=table.hide_from_assistant or None)
        if curated := own | filled(columns=columns[table.pk]):
            if table.present:
                yield {"source": table.source.name, "table": table.short_name, **curated}
            else:
                export.leave_out(table, gone)
