"""The cost and compliance reports as files, for the admin site and REST alike."""

from collections.abc import Sequence

from django.http import HttpResponse
from django.utils.translation import gettext as _

from agent.llm import cost
from catalog.errors import Invalid
from governance import compliance
from portal.http.downloads import csv_response
from portal.transfer.sheets.exporting import xlsx_response
from portal.transfer.sheets.parser import MAX_ROWS


def cost_file(summary: cost.Summary, dimensions: Sequence[cost.Dimension]) -> HttpResponse:
    return csv_response(f"cost-{summary.period}.csv", *summary.table(dimensions))


def compliance_file(report: compliance.Report, section: compliance.Section | None) -> HttpResponse:
    """One section as CSV, or all of them as a workbook."""
    if section:
        return csv_response(f"compliance-{section}-{report.period}.csv", *report.table(section, report.rows(section)))
    sheets = {}
    for each in compliance.SECTIONS:
        header, rows = report.table(each, report.rows(each))
        if len(rows) > MAX_ROWS:
            message = _("A list has more than %(limit)d rows. Narrow the report, or export each list as CSV.")
            raise Invalid(message % {"limit": MAX_ROWS}, code="too_large")
        sheets[str(each)] = [header, *([str(cell) for cell in row] for row in rows)]
    if gap := report.gap:
        sheets["note"] = [[gap]]
    return xlsx_response(f"compliance-{report.period}.xlsx", sheets)
