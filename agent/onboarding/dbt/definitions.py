"""Saves dbt's joins, dimensions and metrics. What dbt has changed is updated, and what a steward has changed stays."""

from collections.abc import Callable
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Model
from django.utils.translation import gettext as _

from agent.models import DbtDefinition
from agent.onboarding.dbt.entries import Action, Entry
from agent.onboarding.dbt.manifest import Manifest, Matcher
from agent.onboarding.dbt.semantic import not_imported, translate
from catalog import snapshot
from catalog.errors import Invalid, StewardError
from catalog.info import DimensionInfo, JoinInfo, MetricInfo
from catalog.models import Column, Dimension, Join, Metric, Source
from catalog.semantic.names import key_of
from governance import curation
from governance.actors import Actor
from governance.curation import batches

Definition = Join | Dimension | Metric
Values = dict[str, Any]  # by the model's attribute names

ATTEMPTS_TOGETHER = 3
# These are merged one by one. All other values are the definition, which is dbt's or a steward's as a whole.
_WORDS = ("name", "synonyms", "description")
# A dbt definition leaves these empty, so they are cleared when it replaces a steward's.
_NOT_IN_DBT = {"kind_id": None, "role": "", "role_date_column": ""}


def save_definitions(actor: Actor, source: Source, manifest: Manifest, *, replace: bool) -> "Definitions":
    """Check them together, which takes far fewer queries. If some fail, undo it all and save again without those."""
    refused: dict[str, str] = {}
    for _attempt in range(ATTEMPTS_TOGETHER):
        with transaction.atomic():
            definitions = Definitions(actor, source, manifest, refused, replace=replace)
            with batches.batch(definitions.note_fault):
                definitions.save()
            if not definitions.faults:
                return definitions
            transaction.set_rollback(True)
        refused |= definitions.faults
    # Faults keep coming, so the blame is unclear. One at a time, it is not.
    definitions = Definitions(actor, source, manifest, {}, replace=replace)
    definitions.save()
    return definitions


class Definitions:
    """Each is saved as a steward's would be, so it passes the same checks. One that fails is listed and left out."""

    def __init__(
        self, actor: Actor, source: Source, manifest: Manifest, refused: dict[str, str], *, replace: bool
    ) -> None:
        self.actor, self.source, self.refused, self.replace = actor, source, refused, replace
        self.info, match = snapshot.describe(source), Matcher(source, manifest)
        self.given = translate(
            manifest.semantic_models,
            manifest.metrics,
            self.info,
            lambda relation: self.info.tables[match.table_at(relation.schema_name, relation.alias).pk],
        )
        self.last = {(each.kind, each.object_id): each for each in DbtDefinition.objects.filter(source=source)}
        self.entries = [Entry(Action.SKIP, subject, text=reason) for subject, reason in self.given.skipped]
        self.attempted: list[object] = []  # every change, saved or not: the same with `replace` as without
        self.saved = 0
        self.faults: dict[str, str] = {}  # by subject, as `refused` is
        self._seen: dict[Model, str] = {}  # with their subjects
        self._outcomes: dict[str, Action] = {}  # by metric

    def save(self) -> None:
        joins = list(Join.objects.filter(table__source=self.source))
        for join in self.given.joins:
            self._join(join, joins)
        dimensions = list(Dimension.objects.filter(table__source=self.source))
        for dimension in self.given.dimensions:
            self._dimension(dimension, dimensions)
        metrics = list(Metric.objects.filter(source=self.source))
        for metric in self.given.metrics:
            self._outcomes[metric.name] = self._metric(metric, metrics)

    def note_fault(self, obj: Model, error: ValidationError) -> None:
        self.faults.setdefault(self._seen.get(obj, ""), " ".join(error.messages))

    def _join(self, join: JoinInfo, stored: list[Join]) -> None:
        tables = {"table_id": join.table_id, "target_id": join.target_id}
        values = {"name": join.name, "columns": list(join.columns), "target_columns": list(join.target_columns)}
        new = Join(**values, **tables)
        alike = [each for each in stored if each.ends[:2] == new.ends[:2]]
        found = next((each for each in alike if each.ends == new.ends), None) or self._named(alike, join.name)
        ends = (join.table_id, join.columns), (join.target_id, join.target_columns)
        subject = " → ".join(f"{self._table(pk)}({', '.join(columns)})" for pk, columns in ends)
        self._import(subject, found or new, values | tables, stored, lambda each: each["name"])

    def _dimension(self, dimension: DimensionInfo, stored: list[Dimension]) -> None:
        values = _values(dimension, "table_id", "expression", "via", "exact", "grain")
        values["column_id"] = self._column_id(dimension.table_id, dimension.column)
        found = self._named([each for each in stored if each.table_id == dimension.table_id], dimension.name)
        subject = f"{self._table(dimension.table_id)}.{dimension.name}"
        self._import(subject, found or Dimension(), values, stored, _dimension_text)

    def _metric(self, metric: MetricInfo, stored: list[Metric]) -> Action:
        inputs = {name: self._outcomes[name] for name in self.given.inputs[metric.name]}
        values = _values(
            metric,
            *("aggregate", "filter", "formula", "balance", "balance_per", "empty_value", "every_period", "input_only"),
        )
        values |= {"table_id": metric.table_id or None, **_NOT_IN_DBT}
        values["date_column_id"] = self._column_id(metric.table_id, metric.date_column)
        # A namesake on any table counts, or formulas could not tell the two apart.
        found = self._named(sorted(stored, key=lambda each: each.table_id != metric.table_id), metric.name)
        return self._import(metric.name, found or Metric(source=self.source), values, stored, _metric_text, inputs)

    def _named(self, stored: list[Any], name: str) -> Any:
        """A steward may have renamed what was imported."""
        imported = (each for each in stored if (self._last(each) or {}).get("name") == name)
        return next(imported, None) or next((each for each in stored if key_of(each.name) == key_of(name)), None)

    def _last(self, obj: Definition) -> Values | None:
        found = self.last.get((_kind(obj), obj.pk))
        return found.values if found else None

    def _table(self, pk: int) -> str:
        return self.info.short_name(self.info.tables[pk])

    def _column_id(self, table_id: int, name: str) -> int | None:
        return Column.objects.get(table=table_id, name=name, present=True).pk if name else None

    def _import(
        self,
        subject: str,
        obj: Definition,
        new: Values,
        stored: list[Any],
        text_of: Callable[[Values], str],
        inputs: dict[str, Action] | None = None,
    ) -> Action:
        now, last, inputs = {name: getattr(obj, name) for name in new}, self._last(obj), inputs or {}
        if obj.pk and obj in self._seen:
            if _definition(last or now) != _definition(new) or (isinstance(obj, Join) and obj.name != new["name"]):
                return self._skip(subject, _("The manifest defines it twice, in different ways. The first is used."))
            return Action.SAME
        action, merged = _merge(now, last, new) if obj.pk else (Action.ADD, new)
        if action is not Action.SAME:
            self.attempted.append([subject, now, merged])
            if Action.REPLACE in inputs.values():  # or it would be built on a steward's metric of that name
                action = Action.REPLACE
        entry = Entry(action, subject, _kind(obj), *_texts(obj, now, merged, text_of))
        if action is Action.REPLACE and not self.replace:
            self.entries.append(entry)
            return action
        if (text := new.get("description")) and text != merged["description"]:
            self.attempted.append([subject, merged["description"], text])
            self.entries.append(Entry(Action.REPLACE, subject, "description", text, merged["description"]))
            merged = merged | {"description": text} if self.replace else merged
        try:
            if missing := [name for name, outcome in inputs.items() if outcome is Action.SKIP]:
                raise not_imported(missing[0])
            if subject in self.refused:
                raise Invalid(self.refused[subject])
            if merged != now or not obj.pk:
                self._save(obj, merged, stored)
        except (StewardError, ValidationError) as error:
            for name, value in now.items():
                setattr(obj, name, value)
            return self._skip(subject, error.message if isinstance(error, StewardError) else " ".join(error.messages))
        self._seen[obj] = subject
        if last != new:
            self.last[_kind(obj), obj.pk], _created = DbtDefinition.objects.update_or_create(
                source=self.source, kind=_kind(obj), object_id=obj.pk, defaults={"values": new}
            )
        self.entries.append(entry)
        return action

    def _save(self, obj: Definition, values: Values, stored: list[Any]) -> None:
        if any("\0" in str(each) for each in (*values.values(), *values.get("synonyms", ()))):
            raise Invalid(_("It holds a NUL character."))
        for name, value in values.items():
            setattr(obj, name, value)
        is_new = not obj.pk
        curation.save(self.actor, obj)
        stored += [obj] * is_new
        self.saved += 1

    def _skip(self, subject: str, reason: str) -> Action:
        self.entries.append(Entry(Action.SKIP, subject, text=reason))
        return Action.SKIP


def _merge(now: Values, last: Values | None, new: Values) -> tuple[Action, Values]:
    """Apply what dbt has changed since `last`. Without that, all that is stored is a steward's."""
    ours, theirs = _definition(now), _definition(new)
    base = _definition(last) if last else None
    merged = now | (theirs if theirs != base else {})
    conflict = theirs not in (ours, base) and ours != base
    last = last or {}
    for name in new.keys() & {"name", "description"}:
        if now[name] in ("", last.get(name)):
            merged[name] = new[name]
    if "synonyms" in new:
        old = last.get("synonyms", [])
        kept = [each for each in now["synonyms"] if each in new["synonyms"] or each not in old]
        merged["synonyms"] = kept + [each for each in new["synonyms"] if each not in old and each not in kept]
    elif merged["name"] != new["name"]:  # a join, which dbt's dimensions find by its name
        conflict, merged["name"] = True, new["name"]
    return Action.REPLACE if conflict else Action.SAME if merged == now else Action.UPDATE, merged


def _definition(values: Values) -> Values:
    return {name: value for name, value in values.items() if name not in _WORDS}


def _values(info: MetricInfo | DimensionInfo, *names: str) -> Values:
    found = {name: getattr(info, name) for name in (*_WORDS, *names)}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in found.items()}


def _kind(obj: Definition) -> str:
    return type(obj).__name__.lower()


def _texts(obj: Definition, now: Values, merged: Values, text_of: Callable[[Values], str]) -> tuple[str, str]:
    """Return it after and before. If its SQL stays the same, they show the fields that change."""
    if not obj.pk or now == merged:
        return text_of(merged), ""
    if text_of(now) != text_of(merged):
        return text_of(merged), text_of(now)
    changed = [each for each in obj._meta.concrete_fields if now.get(each.attname) != merged.get(each.attname)]

    def shown(values: Values) -> str:
        return "; ".join(f"{each.verbose_name}: {_in_words(each, values[each.attname])}" for each in changed)

    return shown(merged), shown(now)


def _in_words(field: Any, value: Any) -> str:
    if field.is_relation and value:
        return str(field.related_model.objects.get(pk=value))
    return ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)


def _dimension_text(values: Values) -> str:
    return str(values["expression"] or Column.objects.get(pk=values["column_id"]).name)


def _metric_text(values: Values) -> str:
    return str(values["formula"] or " WHERE ".join(filter(None, [values["aggregate"], values["filter"]])))
