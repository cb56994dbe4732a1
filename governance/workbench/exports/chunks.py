"""An export's bytes, written and read a compressed chunk at a time."""

import zlib
from collections.abc import Iterable, Iterator

from django.db.models import Sum
from django.db.models.functions import Length
from django.utils.translation import gettext as _

from catalog.errors import Invalid, NotFound
from governance import disk
from governance.workbench.jobs import Work
from governance.workbench.models.exports import Export, ExportChunk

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
