"""Saves and deletes curated objects: lock, permit, validate, write and audit, in one transaction."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import transaction
from django.db.models import Field, JSONField, Model, QuerySet
from django.utils.translation import gettext as _

from catalog.errors import Invalid, NotFound, Refused
from catalog.fields import EncryptedField, Level
from catalog.models import Source
from governance import audit
from governance.actors import Actor, require_role, require_steward_of
from governance.curation.batches import batch
from governance.curation.registry import M, Rule, editable, related, rule_for

Relations = Mapping[str, Iterable[Model]]


def save(
    actor: Actor, obj: M, *, relations: Relations | None = None, precondition: Callable[[M], None] | None = None
) -> M:
    """Create or change it, or raise `ValidationError`, `Refused` or `NotFound`. If nothing differs, do nothing.

    `relations` replaces the sets that it names: a user's `groups` and `stewarded_sources`, a group's `members`, a
    source's `stewards`. `precondition` gets the object as it is stored, under its lock, and may raise.
    """
    rule = rule_for(obj._meta.model)
    require_role(actor, rule.role)
    if obj._state.adding:
        _refuse_if_synced(rule)
    if rule.prepare:
        rule.prepare(obj)
    with transaction.atomic():
        stored = _lock(actor, obj, rule)
        if stored and precondition:
            precondition(stored)
        _keep(obj, stored, rule)
        if not isinstance(obj, Source) and (source := _source_of(obj)):
            require_steward_of(actor, source)
        _validate(actor, obj, stored, rule)
        _write(actor, obj, stored, {name: list(dict.fromkeys(items)) for name, items in (relations or {}).items()})
    return obj


@transaction.atomic
@batch(keep_faulty=True)
def save_all(actor: Actor, source: Source, objects: Sequence[Model]) -> None:
    """Save thousands of one source's objects, all or none, with the rules and the audit records of `save`.

    The source is locked and permitted once, and references and uniqueness are left to the database. So it is for
    objects that were made from what the caller read under the source's lock, and not for a person's input.
    """
    require_steward_of(actor, source)
    Source.lock(source.pk)
    for model in dict.fromkeys(map(type, objects)):
        rule, alike = rule_for(model), [obj for obj in objects if type(obj) is model]
        require_role(actor, rule.role)
        assert rule.lock is None
        for obj in alike if rule.prepare else ():
            rule.prepare(obj)  # type: ignore[misc]
        assert all(_source_id(obj) == source.pk for obj in alike)
        held: QuerySet[Model] = editable(actor, model).select_for_update(of=["self"], no_key=True)
        stored = held.in_bulk([obj.pk for obj in alike if obj.pk])
        for obj in alike:
            if obj._state.adding:
                _refuse_if_synced(rule)
            elif obj.pk not in stored:
                raise _gone()
            _keep(obj, before := stored.get(obj.pk), rule)
            _validate(actor, obj, before, rule, against_others=False)
            _write(actor, obj, before, {})


@transaction.atomic
def delete(actor: Actor, obj: Model) -> None:
    """Delete it with all that depends on it. The audit record counts what went."""
    model = obj._meta.model
    rule = rule_for(model)
    require_role(actor, rule.role)
    _refuse_if_synced(rule)
    stored = lock(actor, obj)
    if rule.before_delete:
        rule.before_delete(stored)
    before = _values(stored, [field for field in _fields(stored) if not _is_secret(field)])
    before |= {name: _names(related(stored, name)) for name in rule.relations}
    source_id = _audited_source_id(stored)
    for relation in rule.relations.values():
        relation.write(stored, [])
    _total, removed = stored.delete()
    stored.pk = obj.pk
    audit.record(actor, audit.Event.OBJECT_DELETED, stored, source_id=source_id, before=before, removed=removed)


def lock(actor: Actor, obj: M) -> M:
    """Return it as it is stored. Nobody else can save it, or its parts, until the transaction ends."""
    stored = _lock(actor, obj, rule_for(obj._meta.model))
    assert stored is not None
    return stored


@contextmanager
def as_invalid() -> Iterator[None]:
    """For callers with no form to show a `ValidationError` on."""
    try:
        yield
    except ValidationError as error:
        faults = ValidationError(error.update_error_dict({})).message_dict
        places = {name: "" if name == NON_FIELD_ERRORS else f"{name}: " for name in faults}
        raise Invalid(" ".join(places[name] + " ".join(messages) for name, messages in faults.items())) from error


def _refuse_if_synced(rule: Rule) -> None:
    if rule.synced:
        raise Refused(_("Tables and columns come and go with their source. Sync the source instead."))


def _lock(actor: Actor, obj: M, rule: Rule) -> M | None:
    """Return the object as it is stored, or None if it is new."""
    # `no_key`: whoever inserts a row that refers to these checks the reference at commit, with the trail's lock held.
    if rule.lock:
        list(rule.lock().select_for_update(no_key=True))
    if source_id := _source_id(obj):
        Source.lock(source_id)
    if obj._state.adding:
        return None
    stored = editable(actor, type(obj)).select_for_update(of=["self"], no_key=True).filter(pk=obj.pk).first()
    if stored is None:
        raise _gone()
    return stored


def _gone() -> NotFound:
    return NotFound(_("It no longer exists, or it is not yours to change."))


def _keep(obj: M, stored: M | None, rule: Rule) -> None:
    for field in _fields(obj) if stored else ():
        if field.name in rule.kept:
            setattr(obj, field.attname, getattr(stored, field.attname))


def _validate(actor: Actor, obj: M, stored: M | None, rule: Rule, *, against_others: bool = True) -> None:
    for field in _fields(obj):
        value = field.value_from_object(obj)
        # Django does not check empty values, so None would reach a NOT NULL column, and "" a list.
        if field.blank and not field.null and value in (field.empty_values if isinstance(field, JSONField) else [None]):
            setattr(obj, field.attname, field.get_default())
    unchecked = [] if against_others else [field.name for field in _fields(obj) if field.is_relation]
    try:
        obj.clean_fields(exclude=unchecked)  # alone and first: the later checks rely on each field's type
        obj.clean()
        if against_others:
            obj.validate_unique()
            obj.validate_constraints()
        if rule.validate:
            rule.validate(obj, stored)
        if rule.validate_for:
            rule.validate_for(actor, obj, stored)
    except ValidationError as error:
        raise ValidationError(error.update_error_dict({})) from error  # so that each has a `message_dict`


def _write(actor: Actor, obj: M, stored: M | None, relations: Mapping[str, list[Model]]) -> None:
    fields = [f for f in _fields(obj) if not stored or f.value_from_object(stored) != f.value_from_object(obj)]
    held = {name: related(obj, name) for name in relations}
    relations = {name: items for name, items in relations.items() if set(items) != set(held[name])}
    if not fields and not relations:
        return
    obj.save()
    for name, items in relations.items():
        rule_for(obj._meta.model).relations[name].write(obj, items)
    if after_save := rule_for(obj._meta.model).after_save:
        after_save(actor, obj, stored)
    plain = [field for field in fields if not _is_secret(field)]
    secrets = [field for field in fields if _is_secret(field) and (stored or field.value_from_object(obj))]
    details: dict[str, Any] = {}
    if stored:
        details["before"] = _values(stored, plain) | {name: _names(held[name]) for name in relations}
    details["after"] = (
        _values(obj, plain)
        | {field.name: "changed" for field in secrets}
        | {name: _names(items) for name, items in relations.items()}
    )
    event = audit.Event.OBJECT_CHANGED if stored else audit.Event.OBJECT_CREATED
    audit.record(actor, event, obj, source_id=_audited_source_id(obj, stored), **details)


def _fields(obj: Model) -> list[Field[Any, Any]]:
    return [field for field in obj._meta.concrete_fields if not field.primary_key]


def _is_secret(field: Field[Any, Any]) -> bool:
    return isinstance(field, EncryptedField) or field.name == "password"


def _values(obj: Model, fields: Iterable[Field[Any, Any]]) -> dict[str, Any]:
    return {field.name: _readable(field, getattr(obj, field.name)) for field in fields}


def _readable(field: Field[Any, Any], value: Any) -> Any:
    """Other objects appear by name, so that the record still reads well once they are gone."""
    if isinstance(value, Model):
        return str(value)
    return Level(value).name.lower() if value is not None and field.choices == Level.choices else value


def _names(objects: Iterable[Model]) -> list[str]:
    return sorted(map(str, objects))


def _source_of(obj: Model) -> Source | None:
    return obj if isinstance(obj, Source) else getattr(obj, "source", None)


def _audited_source_id(obj: Model, stored: Model | None = None) -> int | None:
    """This source's stewards may read the record."""
    confidential = rule_for(obj._meta.model).confidential
    return None if confidential and any(map(confidential, [obj, stored or obj])) else _source_id(obj)


def _source_id(obj: Model) -> int | None:
    source = _source_of(obj)
    return source.pk if source else None
