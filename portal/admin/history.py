"""Audit records as a person reads them, and those of one object."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import CharField, Model, Q, QuerySet
from django.db.models.functions import Cast

from catalog.models import Metric
from governance.actors import Actor
from governance.audit import Event
from governance.compliance.audit_trail import Showing, visible_records
from governance.models import AuditRecord


@dataclass(frozen=True)
class Entry:
    record: AuditRecord
    changes: list[tuple[str, str, str]]  # a field, before and after
    facts: list[tuple[str, str]]
    readable: bool = True  # otherwise only its time, event and actor may be shown

    @classmethod
    def of(cls, record: AuditRecord) -> "Entry":
        details = json.loads(record.details)
        sides = {side: details.pop(side) for side in ("before", "after") if isinstance(details.get(side), dict)}
        before, after = sides.get("before", {}), sides.get("after", {})
        changes = [(name, _text(before.get(name)), _text(after.get(name))) for name in before | after]
        facts = [(name, _text(value)) for name, value in details.items()]
        return cls(record, [change for change in changes if any(change[1:])], [fact for fact in facts if fact[1]])

    @property
    def event(self) -> str:
        return event_label(self.record)


def entries(actor: Actor, records: Iterable[AuditRecord]) -> list[Entry]:
    showing, records = Showing(actor), list(records)
    readable = set(visible_records(actor).filter(pk__in=[each.pk for each in records]).values_list("pk", flat=True))
    return [Entry.of(showing.record(each)) if each.pk in readable else Entry(each, [], [], False) for each in records]


def event_label(record: AuditRecord) -> str:
    return str(Event(record.event).label) if record.event in Event.values else record.event


def _text(value: object) -> str:
    if value in (None, [], {}):
        return ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def records_about(obj: Model, parts: Collection[type[Model]]) -> QuerySet[AuditRecord]:
    """Those of its `parts` too, such as a table's columns, which are edited on its page. Show them by `entries`."""
    about = Q(object_type=obj._meta.label_lower, object_id=str(obj.pk))
    if isinstance(obj, Metric) and obj.role_metric_id:
        about |= Q(object_type="catalog.rolemetric", object_id=str(obj.role_metric_id))
    for relation in obj._meta.related_objects:
        if (model := relation.field.model) in parts:
            ids = model._default_manager.filter(**{relation.field.name: obj}).values(text=Cast("pk", CharField()))
            about |= Q(object_type=model._meta.label_lower, object_id__in=ids)
    return AuditRecord.objects.filter(about)
