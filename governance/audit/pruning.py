"""Deletes the oldest audit records, and appends one with the last deleted hash so that the rest still verify."""

import json
from datetime import datetime
from itertools import takewhile

from django.db import connection, transaction
from django.utils.translation import gettext as _

from catalog.errors import Conflict
from governance.actors import Actor
from governance.audit import trail
from governance.audit.events import Event
from governance.audit.trail import append
from governance.audit.triggers import TABLE
from governance.audit.verification import Head, follows, last_cut
from governance.models import AuditRecord


@transaction.atomic
def cut(actor: Actor, older_than: datetime) -> int:
    """Remove one batch, and return its size. Only sound records go, or a cut would cover up a changed or lost one."""
    earlier, head = last_cut()
    if earlier and not _is_genuine(earlier, head):
        raise _unsound(earlier.number)
    oldest = AuditRecord.objects.order_by("number")[: trail.BATCH]
    due = list(takewhile(lambda entry: entry.at < older_than, oldest))
    for entry in due:
        if not follows(entry, head.digest):
            raise _unsound(entry.number)
        head = Head(entry.number, entry.digest)
    if due:
        # Not through `record`, whose filter could take a run of the hash's digits for a telephone number.
        details = json.dumps({"hash": head.digest, "records": len(due), "older_than": older_than.isoformat()})
        last = {"object_type": AuditRecord._meta.label_lower, "object_id": str(head.number)}
        append(actor, AuditRecord(event=Event.TRAIL_CUT.value, object_name=f"#{head.number}", details=details, **last))
        with connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM {TABLE} WHERE number <= %s", [head.number])
    return len(due)


def _is_genuine(earlier: AuditRecord, start: Head) -> bool:
    before = AuditRecord.objects.filter(number=earlier.number - 1).first()
    return follows(earlier, before.digest if before else start.digest)


def _unsound(number: int) -> Conflict:
    message = _("The audit trail is not sound at record %(number)d, so it was not cut there. Run steward audit verify.")
    return Conflict(message % {"number": number}, code="trail_unsound")
