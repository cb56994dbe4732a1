"""CSV that a spreadsheet opens as data, never as formulas."""

import codecs
import csv
import io
import json
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence

from asgiref.sync import sync_to_async
from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

Rows = Iterable[Sequence[object]]

_FORMULA = re.compile(r"'*([\t\r\n]|\s*[=+\-@＝＋－＠])")  # past any apostrophes, so that `uncell` is exact
_NUMBER = re.compile(r"-(\d+(\.\d+)?|Infinity)")  # decimals travel as text, but are numbers


def csv_response(filename: str, header: Sequence[str], rows: Rows) -> HttpResponse:
    return HttpResponse(_first_line(header) + _lines(rows), headers=_headers(filename))


def csv_stream(filename: str, header: Sequence[str], batches: Iterator[Rows]) -> StreamingHttpResponse:
    """Holds one batch at a time. It is asynchronous, because under ASGI Django reads any other iterator whole."""

    def read() -> bytes:
        return _lines(next(batches, []))

    async def chunks() -> AsyncIterator[bytes]:
        yield _first_line(header)
        while chunk := await sync_to_async(read)():
            yield chunk

    return StreamingHttpResponse(chunks(), headers=_headers(filename))


def _headers(filename: str) -> dict[str, str]:
    disposition = content_disposition_header(as_attachment=True, filename=filename) or ""
    return {"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": disposition}


def _first_line(header: Sequence[str]) -> bytes:
    return codecs.BOM_UTF8 + _lines([header])  # without the mark, Excel reads Korean in the system's own encoding


def _lines(rows: Rows) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in rows)
    return text.getvalue().encode()


def cell(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def uncell(text: str) -> str:
    """Take off the apostrophe that `cell` put on, and no other."""
    return text[1:] if cell(text[1:]) == text else text
