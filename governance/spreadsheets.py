"""CSV that a spreadsheet opens as data, never as formulas."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence

Rows = Iterable[Sequence[object]]

CSV_TYPE = "text/csv; charset=utf-8"
_FORMULA = re.compile(r"'*([\t\r\n]|\s*[=+\-@＝＋－＠])")  # past any apostrophes, so that `uncell` is exact
_NUMBER = re.compile(r"-(\d+(\.\d+)?|Infinity)")  # decimals travel as text, but are numbers


def csv_parts(header: Sequence[str], batches: Iterable[Rows]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8 + _lines([header])  # without the mark, Excel reads Korean in the system's own encoding
    yield from map(_lines, batches)


def _lines(rows: Rows) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in rows)
    return text.getvalue().encode()


def cell(value: object) -> str:
    if value is None:
        return ""
    if type(value) is int:  # the commonest, and ten times as quick this way
        return str(value)
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if _FORMULA.match(value) and not _NUMBER.fullmatch(value) else value


def uncell(text: str) -> str:
    """Take off the apostrophe that `cell` put on, and no other."""
    return text[1:] if cell(text[1:]) == text else text
