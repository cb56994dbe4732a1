"""A sheet as a file to download."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from catalog.errors import Invalid
from governance import audit, curation
from governance.actors import Actor, require_role
from portal.http.downloads import csv_response
from portal.transfer.sheets.layouts import Sheet
from portal.transfer.sheets.parser import MAX_ROWS

XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
CELL_CHARS = 32_767
_TEXT_FORMAT = "@"
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")  # XLSX spells these _xHHHH_


def export_sheet(actor: Actor, sheet: Sheet, chosen: QuerySet[Any], extension: str) -> HttpResponse:
    """Those of `chosen` that the actor may see, as "csv" or "xlsx"."""
    require_role(actor, curation.reading_role(sheet.model))
    objects = sheet.resource.rows(curation.visible(actor, sheet.model).filter(pk__in=chosen.values("pk")))
    if objects.count() > MAX_ROWS:
        message = _("The list has more than %(limit)d rows. Narrow it with a filter or a search, and export again.")
        raise Invalid(message % {"limit": MAX_ROWS}, code="too_large")
    header, rows = [field.key for field in sheet.fields], [list(sheet.row(obj).values()) for obj in objects]
    name = f"{sheet.name}-{timezone.localdate()}.{extension}"
    response = (
        csv_response(name, header, rows) if extension == "csv" else xlsx_response(name, {sheet.name: [header, *rows]})
    )
    audit.record(actor, audit.Event.SHEET_EXPORTED, sheet=sheet.name, file=name, rows=len(rows))
    return response


def xlsx_response(name: str, sheets: Mapping[str, Sequence[Sequence[str]]]) -> HttpResponse:
    """Every cell is text, and so is each column below its last row: a spreadsheet then keeps a typed 007."""
    from openpyxl import Workbook  # slow to import
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    book = Workbook()
    book.remove(book.worksheets[0])
    for title, (header, *rows) in sheets.items():
        page = book.create_sheet(title)
        page.freeze_panes = "A2"
        for number, row in enumerate([header, *rows], 1):
            for at, text in enumerate(row, 1):
                cell = page.cell(number, at, _escaped(text))
                cell.data_type, cell.number_format = "s", _TEXT_FORMAT
        for at, heading in enumerate(page[1]):
            heading.font = Font(bold=True)
            column = page.column_dimensions[get_column_letter(at + 1)]
            column.number_format = _TEXT_FORMAT
            column.width = min(60, max([16, *(len(row[at]) + 2 for row in rows)]))
    book.save(data := io.BytesIO())
    disposition = content_disposition_header(as_attachment=True, filename=name) or ""
    return HttpResponse(data.getvalue(), XLSX_TYPE, headers={"Content-Disposition": disposition})


def _escaped(text: str) -> str:
    text = _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(text) > CELL_CHARS:
        raise Invalid(_("A text here is too long for a cell of an XLSX file. Export the list as CSV."))
    return text
