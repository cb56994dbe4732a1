"""A user's exports and long queries, and the jobs that make them. No one else can see them, not even admins.

An export's bytes are written and read a compressed chunk at a time.
"""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet, Sum
from django.db.models.functions import Length
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Invalid, NotFound, Refused, TooMany
from governance import audit, gateway
from governance.access import access_of
from governance.actors import Actor
from governance.models import User
from governance.runtime import disk
from governance.runtime.db import release_connection
from governance.spreadsheets import CSV_TYPE, Rows, csv_parts
from governance.workbench import jobs
from governance.workbench.jobs import Work
from governance.workbench.models.jobs import UNFINISHED, Export, ExportChunk, Job
from governance.workbench.xlsx import XLSX_TYPE, xlsx_parts

CHUNK_BYTES = 2**20
MAX_STORED_BYTES = 2 * 2**30  # compressed, of all one user's exports together


def write(work: Work, export: Export, parts: Iterable[bytes]) -> int:
    """Store the file in place of whatever an earlier attempt left, and return its size."""
    with work.committing():
        export.chunks.all().delete()
    owned = ExportChunk.objects.filter(export__owner=export.owner_id)
    stored = owned.aggregate(total=Sum(Length("data"), default=0))["total"]
    size = 0
    for chunk in _evened(parts):
        data = zlib.compress(chunk, 3)
        stored += len(data)
        if stored > MAX_STORED_BYTES:
            message = _("Your exports can take up %(limit)d MB in all. Delete some, or export less.")
            raise Invalid(message % {"limit": MAX_STORED_BYTES // 2**20}, code="export_space_full")
        disk.require_room()
        with work.committing():
            export.chunks.create(attempt=work.job.attempt, start=size, data=data)
        size += len(chunk)
    return size


def discard(work: Work, export: Export) -> None:
    export.chunks.filter(attempt=work.job.attempt).delete()


def read(export: Export) -> Iterator[bytes]:
    """Yield the whole file, or raise."""
    start = 0
    while start < (export.size or 0):
        data = export.chunks.filter(start=start).values_list("data", flat=True).first()
        if data is None:
            raise NotFound(_("The export has been deleted."))
        chunk = zlib.decompress(data)
        start += len(chunk)
        yield chunk


def _evened(parts: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for part in parts:
        held += part
        while len(held) >= CHUNK_BYTES:
            yield bytes(held[:CHUNK_BYTES])
            del held[:CHUNK_BYTES]
    if held:
        yield bytes(held)


EXPORT, LONG_QUERY = "export", "long_query"  # kinds of job
CONTENT_TYPES: dict[str, str] = {Export.Format.CSV: CSV_TYPE, Export.Format.XLSX: XLSX_TYPE}
LONG_QUERIES_KEPT = 20  # for each user


def start_export(actor: Actor, source: str, sql: str, file_format: str, name: str = "") -> Export:
    if file_format not in CONTENT_TYPES:
        raise Invalid(_("The format must be one of %(formats)s.") % {"formats": ", ".join(CONTENT_TYPES)})
    return _start(actor, source, sql, file_format, EXPORT, name)


def start_long_query(actor: Actor, source: str, sql: str) -> Export:
    started = _start(actor, source, sql, Export.Format.RESULT, LONG_QUERY)
    older = list(owned(actor, LONG_QUERY).values_list("pk", flat=True)[LONG_QUERIES_KEPT:])
    Export.objects.filter(pk__in=older).exclude(job__status__in=UNFINISHED).delete()
    return started


def _start(actor: Actor, source: str, sql: str, file_format: str, kind: str, name: str = "") -> Export:
    gateway.check_query(actor, source, sql)
    source_id = access_of(actor).policy(source).source.id
    with transaction.atomic():
        _require_room(actor, kind)
        job = jobs.start(actor, kind)
        export = Export.objects.create(
            owner=actor.user, source_id=source_id, sql=sql, format=file_format, name=name, job=job
        )
        details = {"source": source, "sql": sql, "format": file_format}
        audit.record(actor, audit.Event.EXPORT_REQUESTED, export, source_id=source_id, **details)
    return export


def _require_room(actor: Actor, kind: str) -> None:
    """Nobody takes more than half of a worker's pool for the kind."""
    limit = max(1, settings.STEWARD_JOB_THREADS // 2)
    list(User.objects.filter(pk=actor.user.pk).select_for_update(no_key=True).values("pk"))  # requests take turns
    if Job.objects.filter(user=actor.user, kind=kind, status__in=UNFINISHED).count() >= limit:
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
    result: dict[str, Any] = json.loads(b"".join(read(long_query)))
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
    for chunk in read(export):
        _require_access(actor, export)
        release_connection()  # the reader may be slow
        yield chunk


def _require_access(actor: Actor, export: Export) -> None:
    if not access_of(actor).matches(export.fingerprint):
        raise Refused(_("Your access has changed since this result was stored. Run it again."), code="result_withheld")


def run_export(work: Work) -> None:
    _keep(work, _write_file)


def run_long_query(work: Work) -> None:
    _keep(work, _write_result)


def _keep(work: Work, write: Callable[[Work, Export], None]) -> None:
    """An export becomes ready in the commit that ends its job. Short of that, none of its data stays."""
    export = Export.objects.select_related("source").filter(job=work.job).first()
    if export is None:
        raise NotFound(_("The export has been deleted."))
    try:
        write(work, export)
        with work.committing():
            export.save(update_fields=["fingerprint", "caveats", "size"])
            work.finish()
    except Exception:
        discard(work, export)
        raise


def _write_file(work: Work, export: Export) -> None:
    with gateway.stream_query(
        work.actor,
        export.source.name,
        export.sql,
        max_rows=settings.STEWARD_EXPORT_ROWS,
        cancellation=work.cancellation,
    ) as stream:
        batches = _counted(work, stream)
        if export.format == Export.Format.XLSX:
            parts = xlsx_parts(stream.columns, batches)
        else:
            parts = csv_parts([column.name for column in stream.columns], batches)
        export.size = write(work, export, parts)
    export.fingerprint, export.caveats = stream.fingerprint, stream.caveats


def _counted(work: Work, stream: gateway.Stream) -> Iterator[Rows]:
    count = 0
    for rows in stream.batches():
        count += len(rows)
        work.progress(count)
        yield rows
    work.progress(count, count)


def _write_result(work: Work, export: Export) -> None:
    found = gateway.run_query(
        work.actor, export.source.name, export.sql, cancellation=work.cancellation, timeout=settings.STEWARD_JOB_TIMEOUT
    )
    work.progress(len(found.rows), len(found.rows))
    export.size = write(work, export, [json.dumps(found.shown()).encode()])
    export.fingerprint, export.caveats = found.fingerprint, found.caveats


def register() -> None:
    jobs.register(EXPORT, run_export)
    jobs.register(LONG_QUERY, run_long_query, awaited=True)
