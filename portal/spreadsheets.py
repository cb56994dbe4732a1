"""CSV that a spreadsheet opens as data, never as formulas."""

import codecs
import csv
import json
import re
from collections.abc import Iterable, Sequence

from django.http import HttpResponse
from django.utils.http import content_disposition_header

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"-(\d+(\.\d+)?|Infinity)")  # decimals travel as text, but are numbers


def csv_response(filename: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=filename) or ""
    response = HttpResponse(content_type="text/csv; charset=utf-8", headers={"Content-Disposition": disposition})
    response.write(codecs.BOM_UTF8)  # without it, Excel reads Korean in the system's own encoding
    writer = csv.writer(response)
    writer.writerow(map(cell, header))
    writer.writerows(map(cell, row) for row in rows)
    return response


def cell(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value
