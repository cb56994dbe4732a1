"""What an answer says of the failing tables that it read."""

from collections.abc import Collection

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
    WHERE k."current" AND k.status = 'failed' AND c.table_id IN ({})
"""


def caveats_for(access: Access, table_ids: Collection[int]) -> list[str]:
    """Say no more than that a table fails, and only for rules on columns that the asker may see."""
    failing = fetch(_FAILING.format(", ".join(["%s"] * len(table_ids))), *table_ids) if table_ids else []
    names = {
        source.short_name(source.tables[table_id])
        for table_id, column, target_id, target in failing
        for source in access.sources.values()
        if _shows(source, table_id, column) and _shows(source, target_id, target)
    }
    message = _("%(table)s failed its latest data quality check, so figures from it may be wrong.")
    return [message % {"table": name} for name in sorted(names)]


def _shows(source: SourceInfo, table_id: int, column: str) -> bool:
    return table_id in source.tables and column in source.tables[table_id].column_named
