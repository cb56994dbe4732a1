"""Puts a small uploaded sheet among the tables of its source, for those who may read both.

It keeps the table id and the rules that it has as a mart, so one fingerprint holds for it in either place.
"""

from collections.abc import Iterable
from dataclasses import replace

from catalog.info import SheetInfo, TableInfo
from catalog.semantic.dependencies import dimension_reads
from catalog.semantic.sheets import with_sheet
from governance.access.marts import BuiltMart
from governance.access.visible_catalog import visible_source
from governance.guard.policy import Policy, TablePolicy

MASKED = "***"


def with_sheets(policy: Policy, store: Policy, marts: Iterable[BuiltMart]) -> Policy:
    readable = (mart for mart in marts if mart.input_source == policy.source.name and mart.table_id in store.tables)
    if not (sheets := [(store.tables[mart.table_id], mart.sheet) for mart in readable if mart.sheet]):
        return policy
    source, known, tables = policy.source, visible_source(policy), dict(policy.tables)
    listed = {
        each
        for each in known.dimensions
        if tables[each.table_id].shows_in_full(column.name for column in dimension_reads(each, known))
    }
    for seen, sheet in sheets:
        # The columns differ for a moment, if the sheet was replaced after the catalog was read.
        fits = sheet.kinds == {column.name: column.kind for column in seen.table.columns}
        if fits and not known.has_table_named(seen.table.name):
            table = _as_seen(seen, sheet, source.default_schema)
            tables[table.id] = TablePolicy(table, seen.rules)
            source = with_sheet(source, table, known, listed)
    return Policy(source, tables, policy.attributes)


def _as_seen(seen: TablePolicy, sheet: SheetInfo, schema: str) -> TableInfo:
    """Its cells go to the source in the text of a query, so those that the reader may not see are left out here."""
    cells = {
        column.name: [cell and MASKED for cell in sheet.cells[column.name]]
        if column.name in seen.masked
        else sheet.cells[column.name]
        for column in seen.columns
    }
    columns = tuple(replace(column, grain=sheet.grains.get(column.name, "")) for column in seen.table.columns)
    return replace(seen.table, schema=schema, columns=columns, sheet=replace(sheet, cells=cells))
