"""What an answer says of the failing tables that it read."""

from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.info import SourceInfo
from catalog.models.schema import MART_STORE
from governance.access import Access, granted_access
from governance.connections import fetch
from governance.mart_access import built_marts

# By hand: every answer asks, and the ORM takes far longer to write this than it takes to run.
# A run that could not check a rule has not cleared it, so its last verdict stands.
_FAILING = """
    SELECT c.table_id, c.name, t.table_id, t.name
    FROM workbench_qualitycheck k JOIN workbench_qualityrule r ON r.id = k.rule_id
        JOIN catalog_column c ON c.id = r.column_id
        JOIN catalog_column t ON t.id = COALESCE(r.target_column_id, r.column_id)
    WHERE k."current" AND k.status IN ('failed', 'unchecked') AND 'failed' = (
        SELECT v.status FROM workbench_qualitycheck v
        WHERE v.rule_id = r.id AND v.status <> 'unchecked' ORDER BY v.id DESC LIMIT 1
    )
"""


def caveats_for(access: Access) -> dict[int, str]:
    """By table id. Each says no more than that the table fails, and only for rules on columns that the asker sees."""
    rules = fetch(_FAILING)
    message = _("%(table)s failed its latest data quality check, so figures from it may be wrong.")
    caveats = {pk: message % {"table": name} for pk, name in _failing(access, rules).items()}
    return caveats | _of_marts(access.sources[MART_STORE], rules) if rules and MART_STORE in access.sources else caveats


def _of_marts(store: SourceInfo, rules: Sequence[Any]) -> dict[int, str]:
    """A mart holds what its owner saw, so their sight counts. Its readers may not know the input's name."""
    marts = [mart for mart in built_marts(snapshot.current()) if mart.table_id in store.tables]
    owners = granted_access({mart.owner_id for mart in marts})
    failing = {owner: set(map(str, _failing(access, rules))) for owner, access in owners.items()}
    message = _(
        "The mart %(mart)s is built on a table that failed its latest data quality check, so its figures may be wrong."
    )
    return {
        mart.table_id: message % {"mart": store.short_name(store.tables[mart.table_id])}
        for mart in marts
        if failing.get(mart.owner_id, set()).intersection(mart.exposure["inputs"])
    }


def _failing(access: Access, rules: Sequence[Any]) -> dict[int, str]:
    return {
        table_id: source.short_name(source.tables[table_id])
        for table_id, column, target_id, target in rules
        for source in access.sources.values()
        if _shows(source, table_id, column) and _shows(source, target_id, target)
    }


def _shows(source: SourceInfo, table_id: int, column: str) -> bool:
    return table_id in source.tables and column in source.tables[table_id].column_named
