"""Finds a sheet's header in a file, and reads the rows under it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice, zip_longest

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from portal.transfer.sheets import files
from portal.transfer.sheets.files import Converted, Line
from portal.transfer.sheets.sheet import Field, Sheet, squeeze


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
    if len(data) > files.MAX_MEGABYTES << 20:
        message = _("The file is larger than %(limit)d MB. Split it.")
        raise Invalid(message % {"limit": files.MAX_MEGABYTES}, code="too_large")
    headings = sheet.headings()
    workbook = files.is_workbook(data)
    readings = files.worksheets(data) if workbook else files.csv_readings(data, encoding)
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
    edited = {field.key for field in sheet.fields if field.put or field.key in sheet.identity}
    rows = [_row(line, keys, edited) for line in lines]
    if len(rows) > files.MAX_ROWS:
        raise files.too_many_rows()
    return Contents(rows, [heading for heading, key in zip(header, keys, strict=True) if heading and not key])


def _known(headings: Mapping[str, Field], cells: list[str]) -> int:
    return sum(squeeze(cell) in headings for cell in cells[: files.MAX_COLUMNS])


def _find_header(sheet: Sheet, headings: Mapping[str, Field], lines: Iterator[Line]) -> list[str] | None:
    """Take lines up to the header. It has two known headings at least: a title may be one, such as "Term"."""
    try:
        for _number, cells in islice(lines, files.TITLE_ROWS):
            keys = {headings[name].key for name in map(squeeze, cells[: files.MAX_COLUMNS]) if name in headings}
            if len(keys) > 1 and keys.issuperset(sheet.required):
                return cells
    except Invalid:  # under the wrong separator, quotation marks are out of place
        pass
    return None


def _keys(headings: Mapping[str, Field], header: list[str]) -> list[str]:
    """The field of each column, or "" if it has none."""
    if len(header) > files.MAX_COLUMNS:
        message = _("The file has more than %(limit)d columns. Delete those that are not needed.")
        raise Invalid(message % {"limit": files.MAX_COLUMNS}, code="too_large")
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
