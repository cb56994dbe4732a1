"""What an answer says of the failing tables that it read."""

from django.utils.translation import gettext as _

from catalog.info import SourceInfo
from governance.access import Access
from governance.connections import fetch

# By hand: every answer asks, and the ORM takes far longer to write this than it takes to run.
_FAILING = """
    SELECT c.table_id, c.name, t.table_id, t.name
    FROM workbench_qualitycheck k JOIN workbench_qualityrule r ON r.id = k.rule_id
        JOIN catalog_column c ON c.id = r.column_id
        JOIN catalog_column t ON t.id = COALESCE(r.target_column_id, r.column_id)
    WHERE k."current" AND k.status = 'failed'
"""


def caveats_for(access: Access) -> dict[int, str]:
    """By table id. Each says no more than that the table fails, and only for rules on columns that the asker sees."""
    message = _("%(table)s failed its latest data quality check, so figures from it may be wrong.")
    return {
        table_id: message % {"table": source.short_name(source.tables[table_id])}
        for table_id, column, target_id, target in fetch(_FAILING)
        for source in access.sources.values()
        if _shows(source, table_id, column) and _shows(source, target_id, target)
    }


def _shows(source: SourceInfo, table_id: int, column: str) -> bool:
    return table_id in source.tables and column in source.tables[table_id].column_named
