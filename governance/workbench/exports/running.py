"""The jobs that make an export and run a long query."""

import json
from collections.abc import Callable, Iterator

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.errors import NotFound
from governance import gateway
from governance.spreadsheets import Rows, csv_parts
from governance.workbench.exports import chunks
from governance.workbench.exports.xlsx import xlsx_parts
from governance.workbench.jobs import Work
from governance.workbench.models.exports import Export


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
        chunks.discard(work, export)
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
        export.size = chunks.write(work, export, parts)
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
    export.size = chunks.write(work, export, [json.dumps(found.shown()).encode()])
    export.fingerprint, export.caveats = found.fingerprint, found.caveats
