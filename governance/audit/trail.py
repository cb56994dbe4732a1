"""Appends to the audit trail, without personal data. Each record's keyed hash covers it and the previous hash."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models, transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from catalog.errors import StewardError, Unavailable
from catalog.models import Source
from governance.actors import Actor, outage_as_told
from governance.audit.events import Event
from governance.models import AuditRecord, User
from governance.pii.detector import PersonalKind, find
from governance.runtime.db import fetch

QUOTING = "shared_query"  # in the details of a query that its actor did not write


def redacted(value: Any) -> Any:
    """Filter each text of a JSON value by itself, so that the structure and the SQL around a finding stay whole."""
    match value:
        case str():
            return _text(value)
        case dict():
            return {_text(name): redacted(item) for name, item in value.items()}
        case list():
            return [redacted(item) for item in value]
        case int() if find(str(value)):
            return _text(str(value))
    return value


def _text(text: str) -> str:
    if not (findings := find(text)):
        return text
    # Where addresses are user names, "[email] was made an admin" would hold nobody to account.
    addresses = list({text[start:end] for start, end, kind in findings if kind == PersonalKind.EMAIL})[:500]
    users = dict(User.objects.filter(username__in=addresses).values_list("username", "pk"))
    parts, position = [], 0
    for start, end, kind in findings:
        user = users.get(text[start:end])
        parts += [text[position:start], f"[user {user}]" if user else f"[{kind.value}]"]
        position = end
    return "".join(parts) + text[position:]


# By hand, because every query passes here and all other writers wait meanwhile. The first statement takes the lock.
_TAKE_NUMBER = """
    INSERT INTO governance_audithead (id, number, digest) VALUES (1, 1, '')
    ON CONFLICT (id) DO UPDATE SET number = governance_audithead.number + 1 RETURNING number, digest
"""
_MOVE_HEAD = "UPDATE governance_audithead SET digest = %s RETURNING id"


def record(
    actor: Actor, event: Event, subject: models.Model | None = None, *, source_id: int | None = None, **details: Any
) -> AuditRecord:
    """Call it last in the transaction that makes the change: it holds the trail's lock until the commit."""
    details |= {QUOTING: True} if actor.quoting else {}
    details = redacted(json.loads(json.dumps(details, cls=DjangoJSONEncoder)))
    entry = AuditRecord(
        event=event.value,
        source_id=source_id,
        details=json.dumps(details, ensure_ascii=False).encode(errors="replace").decode(),
    )
    if subject is not None:
        entry.object_type = subject._meta.label_lower
        entry.object_id = str(subject.pk)
        entry.object_name = redacted(str(subject))
    return append(actor, entry)


def append(actor: Actor, entry: AuditRecord) -> AuditRecord:
    """It filters nothing: use `record` for anything that holds someone's words."""
    entry.actor, entry.door, entry.request_id = actor.user.username, actor.entry_point.value, actor.request_id
    with transaction.atomic(savepoint=False):
        ((entry.number, previous),) = fetch(_TAKE_NUMBER)
        entry.at = timezone.now()
        entry.digest = digest(entry, previous)
        entry.save(force_insert=True)
        fetch(_MOVE_HEAD, entry.digest)
    return entry


def record_refusal(actor: Actor, error: StewardError, **details: Any) -> None:
    """For an entry point's error handler: call it after the rollback, which would otherwise erase the record."""
    if not error.audited:
        record(actor, Event.REQUEST_REFUSED, code=error.code, reason=error.message, **details)
        error.audited = True


@contextmanager
def recording_failure(actor: Actor, event: Event, source: Source) -> Iterator[None]:
    """For work that connects to a source. Use it outside any transaction."""
    try:
        yield
    except StewardError as cause:
        error = outage_as_told(actor, source.name, cause) if isinstance(cause, Unavailable) else cause
        record(actor, event, source, source_id=source.pk, ok=False, code=error.code)  # its stewards read this
        error.audited = True
        raise error from None


def digest(entry: AuditRecord, previous: str) -> str:
    fields = [
        previous,
        entry.number,
        entry.at.isoformat(timespec="microseconds"),
        entry.event,
        entry.actor,
        entry.door,
        entry.request_id,
        entry.source_id,
        entry.object_type,
        entry.object_id,
        entry.object_name,
        entry.details,
    ]
    return salted_hmac("steward.audit", json.dumps(fields), algorithm="sha256").hexdigest()


BATCH = 1000


def batches(records: QuerySet[AuditRecord]) -> Iterator[list[AuditRecord]]:
    """Oldest first. A query each, so that no cursor stays open while the reader takes its time."""
    records = rest = records.order_by("number")
    while batch := list(rest[:BATCH]):
        yield batch
        rest = records.filter(number__gt=batch[-1].number)
