"""A user's own exports and long queries. To anyone else, admins included, they do not exist."""

import json
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Invalid, NotFound, Refused, TooMany
from governance import audit, gateway
from governance.access import access_of
from governance.actors import Actor
from governance.connections import release_connection
from governance.models import User
from governance.spreadsheets import CSV_TYPE
from governance.workbench import jobs
from governance.workbench.exports import chunks
from governance.workbench.exports.xlsx import XLSX_TYPE
from governance.workbench.models.exports import Export
from governance.workbench.models.jobs import UNFINISHED

EXPORT, LONG_QUERY = "export", "long_query"  # kinds of job
CONTENT_TYPES: dict[str, str] = {Export.Format.CSV: CSV_TYPE, Export.Format.XLSX: XLSX_TYPE}
LONG_QUERIES_KEPT = 20  # for each user


def start_export(actor: Actor, source: str, sql: str, file_format: str) -> Export:
    if file_format not in CONTENT_TYPES:
        raise Invalid(_("The format must be one of %(formats)s.") % {"formats": ", ".join(CONTENT_TYPES)})
    return _start(actor, source, sql, file_format, EXPORT)


def start_long_query(actor: Actor, source: str, sql: str) -> Export:
    started = _start(actor, source, sql, Export.Format.RESULT, LONG_QUERY)
    older = list(owned(actor, LONG_QUERY).values_list("pk", flat=True)[LONG_QUERIES_KEPT:])
    Export.objects.filter(pk__in=older).exclude(job__status__in=UNFINISHED).delete()
    return started


def _start(actor: Actor, source: str, sql: str, file_format: str, kind: str) -> Export:
    gateway.check_query(actor, source, sql)
    source_id = access_of(actor).policy(source).source.id
    with transaction.atomic():
        _require_room(actor, kind)
        job = jobs.start(actor, kind)
        export = Export.objects.create(owner=actor.user, source_id=source_id, sql=sql, format=file_format, job=job)
        details = {"source": source, "sql": sql, "format": file_format}
        audit.record(actor, audit.Event.EXPORT_REQUESTED, export, source_id=source_id, **details)
    return export


def _require_room(actor: Actor, kind: str) -> None:
    """Nobody takes more than half of a worker's pool for the kind."""
    limit = max(1, settings.STEWARD_JOB_THREADS // 2)
    list(User.objects.filter(pk=actor.user.pk).select_for_update(no_key=True).values("pk"))  # requests take turns
    if jobs.Job.objects.filter(user=actor.user, kind=kind, status__in=UNFINISHED).count() >= limit:
        if kind == EXPORT:
            message = _("You can have %(limit)d exports going at once. Wait for one, or cancel it.")
        else:
            message = _("You can have %(limit)d queries going at once. Wait for one, or cancel it.")
        raise TooMany(message % {"limit": limit}, retry_after=5, code="too_many_jobs")


def owned(actor: Actor, kind: str) -> QuerySet[Export]:
    return Export.objects.filter(owner=actor.user, job__kind=kind).select_related("job", "source")


def get(actor: Actor, kind: str, export_id: UUID) -> Export:
    if export := owned(actor, kind).filter(pk=export_id).first():
        return export
    raise NotFound(_("There is no such export.") if kind == EXPORT else _("There is no such long query."))


@transaction.atomic
def delete(actor: Actor, kind: str, export_id: UUID) -> None:
    export = get(actor, kind, export_id)
    jobs.stop(actor, export.job)  # waits out, and then fences off, a worker that is adding to it
    Export.objects.filter(pk=export.pk).delete()
    audit.record(actor, audit.Event.OBJECT_DELETED, export, source_id=export.source_id)


def result_of(actor: Actor, long_query: Export) -> dict[str, Any] | None:
    """Return nothing until it is ready, or once the actor's access has changed."""
    if not long_query.ready or not access_of(actor).matches(long_query.fingerprint):
        return None
    result: dict[str, Any] = json.loads(b"".join(chunks.read(long_query)))
    return result


def download(actor: Actor, export_id: UUID) -> tuple[Export, Iterator[bytes]]:
    """Return the export and its file, which breaks off with an error if the actor's access changes meanwhile."""
    export = get(actor, EXPORT, export_id)
    if not export.ready:
        raise Conflict(_("This export has no file, as its job has not succeeded."), code="export_not_ready")
    _require_access(actor, export)
    details = {"source": export.source.name, "sql": export.sql, "rows": export.job.done, "format": export.format}
    audit.record(actor, audit.Event.RESULT_EXPORTED, export, source_id=export.source_id, **details)
    return export, _while_permitted(actor, export)


def _while_permitted(actor: Actor, export: Export) -> Iterator[bytes]:
    for chunk in chunks.read(export):
        _require_access(actor, export)
        release_connection()  # the reader may be slow
        yield chunk


def _require_access(actor: Actor, export: Export) -> None:
    if not access_of(actor).matches(export.fingerprint):
        raise Refused(_("Your access has changed since this result was stored. Run it again."), code="result_withheld")
