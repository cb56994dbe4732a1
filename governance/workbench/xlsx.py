"""A workbook of one sheet, written as a stream.

openpyxl and XlsxWriter both put the rows in a temporary file first, and round a float to 16 digits.
"""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from xml.sax.saxutils import escape

from django.utils.translation import gettext as _

from catalog.engines import ResultColumn
from catalog.errors import Invalid
from catalog.sql.types import Kind
from governance.spreadsheets import Rows

XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
MAX_ROWS, MAX_COLUMNS, MAX_CELL = 1_048_575, 16_384, 32_767  # Excel's own; the header takes one more row
MAX_DIGITS = 15  # Excel turns any further ones into zeros
DAY_ZERO = datetime.fromisoformat("1899-12-30")
FIRST_DAY = datetime.fromisoformat("1900-03-01")  # before it, Excel counts a day that never was
GENERAL, TEXT, HEADER, DATE, TIMESTAMP, FIXED = range(6)  # places in `cellXfs`; FIXED + 2 shows two decimals
GENERAL_BELOW = 1e11  # from there on, the General format shows 1.23457E+11

_DECIMAL = re.compile(r"-?(\d{1,15})(?:\.(\d{0,30}?)0*)?")
# What XML cannot hold or would change, and text that Excel would read as such an escape.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")

_FORMATS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_FORMATS}/spreadsheetml/2006/main"'
_LINKS = f"{_FORMATS}/officeDocument/2006/relationships"
_PART = XLSX_TYPE.removesuffix(".sheet")
_NUMBER_FORMATS = dict(
    enumerate(["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", *(f"{0:.{places}f}" for places in range(MAX_DIGITS + 1))], 164)
)
_FORMAT_CODES = "".join(f'<numFmt numFmtId="{key}" formatCode="{code}"/>' for key, code in _NUMBER_FORMATS.items())
_FORMAT_STYLES = "".join(f'<xf numFmtId="{key}" applyNumberFormat="1"/>' for key in _NUMBER_FORMATS)
_FILES = {
    "[Content_Types].xml": f"""<Types xmlns="{_FORMATS}/package/2006/content-types">
        <Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
        <Override PartName="/xl/workbook.xml" ContentType="{_PART}.sheet.main+xml"/>
        <Override PartName="/xl/styles.xml" ContentType="{_PART}.styles+xml"/>
        <Override PartName="/xl/worksheets/sheet1.xml" ContentType="{_PART}.worksheet+xml"/></Types>""",
    "_rels/.rels": f"""<Relationships xmlns="{_FORMATS}/package/2006/relationships">
        <Relationship Id="rId1" Type="{_LINKS}/officeDocument" Target="xl/workbook.xml"/></Relationships>""",
    "xl/_rels/workbook.xml.rels": f"""<Relationships xmlns="{_FORMATS}/package/2006/relationships">
        <Relationship Id="rId1" Type="{_LINKS}/worksheet" Target="worksheets/sheet1.xml"/>
        <Relationship Id="rId2" Type="{_LINKS}/styles" Target="styles.xml"/></Relationships>""",
    "xl/workbook.xml": f"""<workbook {_MAIN} xmlns:r="{_LINKS}"><bookViews><workbookView/></bookViews>
        <sheets><sheet name="Steward" sheetId="1" r:id="rId1"/></sheets></workbook>""",
    # With `quotePrefix`, text stays text even after its cell has been edited.
    "xl/styles.xml": f"""<styleSheet {_MAIN}>
        <numFmts>{_FORMAT_CODES}</numFmts>
        <fonts><font><sz val="11"/><name val="Calibri"/></font>
        <font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
        <fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>
        <borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>
        <cellXfs><xf/><xf quotePrefix="1"/><xf fontId="1" applyFont="1" quotePrefix="1"/>
        {_FORMAT_STYLES}</cellXfs>
        <cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>""",
}
_SHEET_START = f"""<worksheet {_MAIN}><sheetViews><sheetView workbookViewId="0">
    <pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>
    <sheetFormatPr defaultColWidth="20" defaultRowHeight="15"/><sheetData>"""


class _Pipe(io.BytesIO):
    """ZipFile does not go back in a file that cannot seek, so what it has written can be taken away."""

    def seek(self, *_place: int) -> int:
        raise io.UnsupportedOperation

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        written = self.getvalue()
        self.truncate(super().seek(0))
        return written


def xlsx_parts(columns: Sequence[ResultColumn], batches: Iterable[Rows]) -> Iterator[bytes]:
    pipe, size = _Pipe(), 0
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        for name, text in _FILES.items():
            archive.writestr(name, text)
        with archive.open("xl/worksheets/sheet1.xml", "w") as sheet:
            for text in _sheet(columns, batches):
                data = text.encode()
                size += len(data)
                if size > zipfile.ZIP64_LIMIT:
                    raise _too_large(_("An XLSX sheet holds at most 2 GB. Export it as CSV."))
                sheet.write(data)
                yield pipe.take()
    yield pipe.take()


def _sheet(columns: Sequence[ResultColumn], batches: Iterable[Rows]) -> Iterator[str]:
    from openpyxl.utils import get_column_letter

    if len(columns) > MAX_COLUMNS:
        raise _too_large(_("An XLSX sheet holds at most %(limit)d columns. Export it as CSV.") % {"limit": MAX_COLUMNS})
    places = [(get_column_letter(place), column) for place, column in enumerate(columns, 1)]
    header = "".join(_text(f"{letter}1", column.name, HEADER) for letter, column in places)
    yield f'{_SHEET_START}<row r="1">{header}</row>'
    number = 1
    for batch in batches:
        lines = []
        for row in batch:
            if number > MAX_ROWS:
                raise _too_large(
                    _("An XLSX sheet holds at most %(limit)d rows. Export it as CSV.") % {"limit": MAX_ROWS}
                )
            number += 1
            cells = (
                _cell(f"{at}{number}", value, column.type) for (at, column), value in zip(places, row, strict=True)
            )
            lines.append(f'<row r="{number}">{"".join(cells)}</row>')
        yield "".join(lines)
    yield "</sheetData></worksheet>"


def _cell(place: str, value: object, kind: Kind) -> str:
    """A number or a date is written as one only if Excel holds it exactly."""
    match value:
        case None:
            return ""
        case bool():
            return f'<c r="{place}" t="b"><v>{value:d}</v></c>'
        case int() | float() | str() if _is_number(value, kind):
            return f'<c r="{place}" s="{_number_style(value)}"><v>{value}</v></c>'
        case str() if kind in (Kind.DATE, Kind.TIMESTAMP) and (days := _days(value)):
            return f'<c r="{place}" s="{DATE if kind is Kind.DATE else TIMESTAMP}"><v>{days}</v></c>'
    return _text(place, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), TEXT)


def _is_number(value: int | float | str, kind: Kind) -> bool:
    if not isinstance(value, str):
        return isinstance(value, float) or abs(value) < 10**MAX_DIGITS
    found = _DECIMAL.fullmatch(value) if kind is Kind.DECIMAL else None
    return found is not None and len("".join(found.groups("")).lstrip("0")) <= MAX_DIGITS


def _number_style(value: int | float | str) -> int:
    """The General format shows eleven characters at most, and a CSV saved from the sheet keeps only those."""
    if isinstance(value, float):
        return FIXED if GENERAL_BELOW <= abs(value) < 10**MAX_DIGITS else GENERAL
    whole, _point, fraction = str(value).lstrip("-0").partition(".")
    if len(whole + fraction) > MAX_DIGITS:
        fraction = fraction.rstrip("0")
    return FIXED + len(fraction) if len(fraction) <= MAX_DIGITS else GENERAL


def _days(text: str) -> float | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        in_milliseconds = len(text.partition(".")[2].rstrip("0")) <= 3
        if not moment.tzinfo and moment >= FIRST_DAY and in_milliseconds:
            return (moment - DAY_ZERO) / timedelta(days=1)
    return None


def _text(place: str, text: str, style: int) -> str:
    if len(text.encode("utf-16-le")) > 2 * MAX_CELL:
        message = _("Cell %(cell)s has more than the %(limit)d characters that XLSX allows. Export it as CSV.")
        raise _too_large(message % {"cell": place, "limit": MAX_CELL})
    written = escape(_UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
    return f'<c r="{place}" s="{style}" t="inlineStr"><is><t xml:space="preserve">{written}</t></is></c>'


def _too_large(message: str) -> Invalid:
    return Invalid(message, code="too_large_for_xlsx")
