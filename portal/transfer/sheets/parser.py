"""Parses an uploaded CSV or XLSX file: finds a sheet's header in it, and the rows under that."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from difflib import get_close_matches
from functools import partial
from itertools import islice, zip_longest
from typing import Any

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.text.normalize import compose
from governance.curation.fields import Field
from governance.spreadsheets import uncell
from portal.http.uploads import decode
from portal.transfer.sheets.layouts import Sheet, squeeze

MAX_MEGABYTES = 5
MAX_UNPACKED_MEGABYTES = 20
MAX_ROWS = 20_000
MAX_COLUMNS = 100
TITLE_ROWS = 30  # the header is among the first rows that are not blank
EXCEL_ROWS = 2**20

Line = tuple[int, list[str]]


class Converted(str):
    """A cell that the spreadsheet holds as a number, a date or a formula. What was typed there is lost."""


@dataclass(frozen=True)
class Row:
    number: int
    cells: dict[str, str]  # by field; a field that the file leaves out is absent
    faults: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Contents:
    rows: list[Row]
    ignored: list[str]  # the headings that stand for no field


def read_file(sheet: Sheet, data: bytes, encoding: str) -> Contents:
    """Raise `Invalid` for what is wrong with the whole file. A row's own faults are left on the row."""
    check_length(data)
    headings = sheet.headings()
    workbook = is_workbook(data)
    readings = worksheets(data) if workbook else csv_readings(data, encoding)
    found = [(header, lines) for lines in readings if (header := _find_header(sheet, headings, lines))]
    if not found:
        message = _("No header was found. One of the first rows must have these headings: %(headings)s.")
        raise Invalid(message % {"headings": ", ".join(sheet.required)}, code="no_header")
    if workbook and len(found) > 1:
        raise Invalid(_("Several worksheets have these headings. Hide or delete all but one, and import each in turn."))
    header, lines = max(found, key=lambda pair: _known(headings, pair[0]))
    while not header[-1]:
        header.pop()
    keys = _keys(headings, header)
    edited = {field.key for field in sheet.fields if field.writable or field.key in sheet.identity}
    rows = [_row(line, keys, edited) for line in lines]
    if len(rows) > MAX_ROWS:
        raise too_many_rows()
    return Contents(rows, [heading for heading, key in zip(header, keys, strict=True) if heading and not key])


def _known(headings: Mapping[str, Field], cells: list[str]) -> int:
    return sum(squeeze(cell) in headings for cell in cells[:MAX_COLUMNS])


def _find_header(sheet: Sheet, headings: Mapping[str, Field], lines: Iterator[Line]) -> list[str] | None:
    """Take lines up to the header. It has two known headings at least: a title may be one, such as "Term"."""
    try:
        for _number, cells in islice(lines, TITLE_ROWS):
            keys = {headings[name].key for name in map(squeeze, cells[:MAX_COLUMNS]) if name in headings}
            if len(keys) > 1 and keys.issuperset(sheet.required):
                return cells
    except Invalid:  # under the wrong separator, quotation marks are out of place
        pass
    return None


def _keys(headings: Mapping[str, Field], header: list[str]) -> list[str]:
    """The field of each column, or "" if it has none."""
    if len(header) > MAX_COLUMNS:
        message = _("The file has more than %(limit)d columns. Delete those that are not needed.")
        raise Invalid(message % {"limit": MAX_COLUMNS}, code="too_large")
    keys = [headings[name].key if name in headings else "" for name in map(squeeze, header)]
    absent = [name for name, field in headings.items() if field.key not in keys]
    for heading, key in zip(header, keys, strict=True):
        if key and keys.count(key) > 1:
            twins = ", ".join(other for other, its_key in zip(header, keys, strict=True) if its_key == key)
            raise Invalid(_("These headings mean the same: %(headings)s. Keep one.") % {"headings": twins})
        # To ignore a misspelt "level" or "source" would show new things to more people than was meant.
        if not key and (near := get_close_matches(squeeze(heading), absent, n=1, cutoff=0.8)):
            message = _("The heading %(heading)s is not known. Rename it %(near)s, or delete the column.")
            raise Invalid(message % {"heading": heading, "near": headings[near[0]].key})
    return keys


def _row(line: Line, keys: list[str], edited: set[str]) -> Row:
    number, cells = line
    given = {key: cell for key, cell in zip_longest(keys, cells[: len(keys)], fillvalue="") if key in edited}
    converted = _(
        "%(heading)s: The spreadsheet holds this as a number, a date or a formula (%(value)s), which may not be what "
        "was typed. Format the cell as Text, and type it again."
    )
    faults = [converted % {"heading": key, "value": cell} for key, cell in given.items() if isinstance(cell, Converted)]
    if any(cells[len(keys) :]):
        faults.append(_("This row has more cells than the header. Put quotes around text that holds the separator."))
    return Row(number, given, faults)


# From bytes to lines of text cells, numbered as a spreadsheet shows them.


def check_length(data: bytes) -> None:
    if len(data) > MAX_MEGABYTES << 20:
        message = _("The file is larger than %(limit)d MB. Split it.")
        raise Invalid(message % {"limit": MAX_MEGABYTES}, code="too_large")


def plain(cell: str) -> str:
    return compose(re.sub("\r\n?", "\n", cell)).strip()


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


def worksheets(data: bytes, *, as_shown: bool = False) -> list[Iterator[Line]]:
    """Those that are not hidden. `as_shown` gives formulas' results, and keeps a format's % and leading zeros."""
    import openpyxl  # slow to import

    try:
        _check_size(zipfile.ZipFile(io.BytesIO(data)))
        load = partial(openpyxl.load_workbook, read_only=True, keep_links=False)
        book, results = load(io.BytesIO(data)), load(io.BytesIO(data), data_only=True) if as_shown else None
        visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        return [iter(_worksheet_lines(sheet, results and results[sheet.title])) for sheet in visible]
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


def _worksheet_lines(sheet: Any, results: Any) -> list[Line]:
    """`results` is the same worksheet with saved results for its formulas, if cells are wanted as they are shown."""
    from openpyxl.cell.read_only import EmptyCell

    def read(worksheet: Any) -> list[Line]:
        rows = enumerate(worksheet.iter_rows(max_row=EXCEL_ROWS, max_col=MAX_COLUMNS), 1)
        text = _shown if results else _text
        return list(_limited((n, list(map(text, row))) for n, row in rows if set(map(type, row)) - {EmptyCell}))

    lines = read(sheet)
    formulas = [(n, cells, at) for n, cells in lines for at, cell in enumerate(cells) if is_formula(cell)]
    if results and formulas:
        saved = dict(read(results))
        # Excel saves a result with each formula, so among others a missing one is empty text. A script saves none.
        found = [saved[n][at] if n in saved else "" for n, _cells, at in formulas]
        for (_n, cells, at), result in zip(formulas, found, strict=True) if any(found) else ():
            cells[at] = result
    _spread_merged_cells(sheet, lines := [line for line in lines if any(line[1])])
    return lines


def is_formula(cell: str) -> bool:
    return isinstance(cell, Converted) and cell.startswith("=")


def _shown(cell: Any) -> str:
    if cell.value is None or cell.data_type not in "nd":
        return _text(cell)
    if cell.data_type == "d":
        return Converted(str(cell.value).removesuffix(" 00:00:00"))
    value = Decimal(
        f"{cell.value:.15g}" if isinstance(cell.value, float) else cell.value
    )  # as many digits as Excel has
    if "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):  # a quoted or escaped % does not multiply
        return Converted(f"{value.scaleb(2):f}%")
    return Converted(f"{value:f}".zfill(len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0))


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
