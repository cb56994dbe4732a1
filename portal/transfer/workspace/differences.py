"""What applying a file does, told from the audit records that it makes. Those hold no secrets."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from django.apps import apps
from django.utils.translation import gettext as _

from governance.audit import Event
from governance.models import AuditRecord

_SIGNS: dict[str, str] = {Event.OBJECT_CREATED: "+", Event.OBJECT_CHANGED: "~", Event.OBJECT_DELETED: "-"}
_DERIVED = {"is_staff", "is_superuser", "date_joined"}
_NOTHING: tuple[Any, ...] = (None, "", [], {})


def count_changes(records: Iterable[AuditRecord]) -> dict[str, int]:
    signs = Counter(map(_sign, records))
    return {"created": signs["+"], "changed": signs["~"], "removed": signs["-"]}


def _sign(record: AuditRecord) -> str | None:
    if record.event != Event.PIPELINE_SCHEDULED:
        return _SIGNS.get(record.event)
    details = json.loads(record.details)
    return "+" if not details["before"] else "~" if details["after"] else "-"


def differences(records: Iterable[AuditRecord]) -> Iterator[str]:
    for record in records:
        details = json.loads(record.details)
        if record.event in _SIGNS:
            kind = apps.get_model(record.object_type)._meta.verbose_name
            yield f"{_SIGNS[record.event]} {kind} {record.object_name}"
            yield from (f"    {line}" for line in _fields(details.get("before", {}), details.get("after", {})))
        elif record.event == Event.PIPELINE_SCHEDULED:
            kind, _colon, key = details["pipeline"].partition(":")
            names = {"pipeline": kind, "name": details.get("name", f"#{key}")}
            yield f"{_sign(record)} {_('schedule %(pipeline)s: %(name)s') % names}"
            yield f"    when: {' → '.join(json.dumps(details[side]) for side in ('before', 'after') if details[side])}"
        elif record.event == Event.USE_SUSPENDED:
            message = _("Sync suspends the %(kind)s %(name)s, until it is reviewed under Schema changes.")
            yield message % {"kind": apps.get_model(record.object_type)._meta.verbose_name, "name": record.object_name}
        elif record.event == Event.SOURCE_SYNCED:
            for key, message in (
                ("added", _("Sync finds new tables in %(source)s: %(tables)s")),
                ("changed", _("Sync finds changed tables in %(source)s: %(tables)s")),
                ("removed", _("Sync finds tables gone from %(source)s: %(tables)s")),
            ):
                if details[key]:
                    yield message % {"source": record.object_name, "tables": ", ".join(details[key])}


def _fields(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    for name in before | after:
        values = [side[name] for side in (before, after) if name in side]
        if name not in _DERIVED and any(value not in _NOTHING for value in values):
            yield f"{name}: {' → '.join(json.dumps(value, ensure_ascii=False) for value in values)}"
