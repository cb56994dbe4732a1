"""What holds do to grants. Grants are not rewritten, so applying a workspace file again cannot undo it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from catalog.info import HoldInfo, SourceInfo

if TYPE_CHECKING:
    from governance.policies import GrantTerms

HIDDEN = "hidden"
_STRICTEST_FIRST = (HIDDEN, "full", "partial", "")


def mentions(sql: str, name: str) -> bool:
    name, sql = name.casefold(), sql.casefold()
    return name in sql and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql))


def relies_on(grant: "GrantTerms", hold: HoldInfo) -> bool:
    """Whether the grant opens the held name, or chooses its rows by it."""
    own = grant.table_id == hold.table_id
    if not (own or mentions(grant.rows, hold.table)):
        return False
    return not hold.column or mentions(grant.rows, hold.column) or (own and hold.column in grant.reveal)


def is_closed(grant: "GrantTerms", source: SourceInfo) -> bool:
    return any(hold.closes_grants and relies_on(grant, hold) for hold in source.holds)


def under_holds(grant: "GrantTerms", others: Sequence["GrantTerms"], source: SourceInfo) -> "GrantTerms":
    """Hide or mask each held column as its origin is. `others` are all that the user has on the source."""
    table = source.tables.get(grant.table_id or 0)
    hide, masks = set(grant.hide), dict(grant.mask)
    for hold in source.holds:
        if table and hold.binds_grants and hold.table_id == table.id and hold.column in table.column_named:
            on_origin = [each for each in others if each.table_id in (None, hold.origin_table_id)]
            deciding = [grant] if hold.origin_table_id == table.id else on_origin
            given = [_treatment(each, hold.origin_column) for each in deciding]
            loosest = max(given, key=_STRICTEST_FIRST.index, default="")
            if loosest == HIDDEN:
                hide.add(hold.column)
            elif loosest and masks.get(hold.column) != "full":
                masks[hold.column] = loosest
    return replace(grant, hide=frozenset(hide), mask=tuple(sorted(masks.items())))


def _treatment(grant: "GrantTerms", column: str) -> str:
    return HIDDEN if column in grant.hide else dict(grant.mask).get(column, "")
