"""From an uploaded file to lines of text cells, numbered as a spreadsheet shows them."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from governance.spreadsheets import uncell
from portal.http.uploads import decode

MAX_MEGABYTES = 5
MAX_UNPACKED_MEGABYTES = 20
MAX_ROWS = 20_000
MAX_COLUMNS = 100
TITLE_ROWS = 30  # the header is among the first rows that are not blank
EXCEL_ROWS = 2**20

Line = tuple[int, list[str]]


class Converted(str):
    """A cell that the spreadsheet holds as a number, a date or a formula. What was typed there is lost."""


def plain(cell: str) -> str:
    return unicodedata.normalize("NFC", re.sub("\r\n?", "\n", cell)).strip()


def is_workbook(data: bytes) -> bool:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Invalid(_("This is an old or password-protected Excel file. Save it as XLSX, with no password."))
    return data.startswith(b"PK\x03\x04")


def csv_readings(data: bytes, encoding: str) -> list[Iterator[Line]]:
    """Read it with each separator that it may have. The header shows which is right."""
    text = decode(data, encoding)
    if declared := re.match(r'"?sep=([^"\r\n])"?[,;\t]*(\r\n?|\n)', text, re.IGNORECASE):
        return [_limited(_csv_lines(text[declared.end() :], declared[1]))]  # Excel neither shows nor counts that line
    return [_limited(_csv_lines(text, separator)) for separator in ",;\t|"]


def _csv_lines(text: str, separator: str) -> Iterator[Line]:
    number = 0
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for number, cells in enumerate(reader, 1):
            if any(cells):
                yield number, [plain(uncell(cell)) for cell in cells]
    except csv.Error:
        message = _("Row %(row)d has a quotation mark out of place, or a cell that is too long. Correct it.")
        raise Invalid(message % {"row": number + 1}, code="bad_quoting") from None


def _limited(lines: Iterable[Line]) -> Iterator[Line]:
    for count, line in enumerate(line for line in lines if any(line[1])):
        if count > MAX_ROWS + TITLE_ROWS:
            raise too_many_rows()
        yield line


def too_many_rows() -> Invalid:
    return Invalid(_("The file has more than %(limit)d rows. Split it.") % {"limit": MAX_ROWS}, code="too_large")


def worksheets(data: bytes) -> list[Iterator[Line]]:
    """Those that are not hidden."""
    import openpyxl  # slow to import

    try:
        _check_size(zipfile.ZipFile(io.BytesIO(data)))
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
        return [iter(_worksheet_lines(sheet)) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except Invalid:
        raise
    except Exception:  # openpyxl has no error of its own for a damaged file
        raise Invalid(_("This file is damaged, or is not an Excel workbook. Save it again as XLSX or CSV.")) from None


def _check_size(archive: zipfile.ZipFile) -> None:
    """Before any parsing, which is slow. zipfile never unpacks more than the size that an entry declares."""
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_MEGABYTES << 20:
        message = _("The workbook unpacks to more than %(limit)d MB. Split it, or save it as CSV.")
        raise Invalid(message % {"limit": MAX_UNPACKED_MEGABYTES}, code="too_large")
    if sum(archive.read(entry).count(b"<row") for entry in archive.infolist()) > 2 * MAX_ROWS:  # blank ones count here
        raise too_many_rows()


def _worksheet_lines(sheet: Any) -> list[Line]:
    from openpyxl.cell.read_only import EmptyCell

    rows = enumerate(sheet.iter_rows(max_row=EXCEL_ROWS, max_col=MAX_COLUMNS), 1)
    lines = list(_limited((n, list(map(_text, row))) for n, row in rows if set(map(type, row)) - {EmptyCell}))
    _spread_merged_cells(sheet, lines)
    return lines


def _text(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    if cell.value is None:
        return ""
    if cell.data_type == "b":
        return str(cell.value).upper()
    return plain(unescape(cell.value)) if cell.data_type == "s" else Converted(getattr(cell.value, "text", cell.value))


def _spread_merged_cells(sheet: Any, lines: list[Line]) -> None:
    """A cell merged down over several rows is stored in the first, and meant for all."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as xml:
        merged = re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml.read())
    ends = {(top, left): bottom for left, top, _right, bottom in (range_boundaries(ref.decode()) for ref in merged)}
    running: dict[int, tuple[int, str]] = {}
    for number, cells in lines if ends else ():
        for at, cell in enumerate(cells):
            if bottom := ends.get((number, at + 1)):
                running[at] = bottom, cell
            elif at in running and number <= running[at][0]:
                cells[at] = running[at][1]
