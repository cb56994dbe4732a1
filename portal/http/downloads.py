"""Files as HTTP downloads."""

from collections.abc import AsyncIterator, Iterator, Sequence

from asgiref.sync import sync_to_async
from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from governance.spreadsheets import CSV_TYPE, Rows, csv_parts


def csv_response(filename: str, header: Sequence[str], rows: Rows) -> HttpResponse:
    return HttpResponse(b"".join(csv_parts(header, [rows])), headers=_headers(filename, CSV_TYPE))


def csv_stream(filename: str, header: Sequence[str], batches: Iterator[Rows]) -> StreamingHttpResponse:
    return file_stream(filename, CSV_TYPE, csv_parts(header, batches))


def file_stream(filename: str, content_type: str, parts: Iterator[bytes]) -> StreamingHttpResponse:
    """Holds one part at a time. It is asynchronous, because under ASGI Django reads any other iterator whole."""

    @sync_to_async
    def read() -> bytes | None:
        return next(parts, None)

    async def chunks() -> AsyncIterator[bytes]:
        while (part := await read()) is not None:
            yield part

    return StreamingHttpResponse(chunks(), headers=_headers(filename, content_type))


def _headers(filename: str, content_type: str) -> dict[str, str]:
    disposition = content_disposition_header(as_attachment=True, filename=filename) or ""
    return {"Content-Type": content_type, "Content-Disposition": disposition}
