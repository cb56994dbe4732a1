"""Steward's own records as a tool's result, so that a model gets of them only what it would of a query's."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.conf import settings

from agent.tool_registry import ToolContext
from catalog.engines import ResultColumn
from catalog.fields import Level
from catalog.sql.types import Kind
from governance.access import Fingerprint
from governance.access.dependencies import role_fingerprint
from governance.gateway import QueryResult, cut_off_caveat

_KINDS = {bool: Kind.BOOLEAN, int: Kind.INTEGER, float: Kind.FLOAT, list: Kind.JSON, dict: Kind.JSON}
_WIDEST_FIRST = (Kind.JSON, Kind.TEXT, Kind.FLOAT, Kind.INTEGER, Kind.BOOLEAN)
_KINDS_BY_NAME = {"day": Kind.DATE, "cost": Kind.DECIMAL, "checked_at": Kind.TIMESTAMPTZ}


def listing(
    context: ToolContext,
    names: Sequence[str],
    rows: Sequence[Sequence[Any]],
    *,
    levels: Iterable[int] = (Level.INTERNAL,),
    private: Collection[str] = (),
    caveats: Iterable[str] = (),
    limit: int | None = None,
    fingerprint: Fingerprint | None = None,
) -> QueryResult:
    """`levels` are those of all that it names. A model gets the `private` columns only as placeholders."""
    shown = [list(row) for row in rows[: min(limit or settings.STEWARD_MAX_ROWS, settings.STEWARD_MAX_ROWS)]]
    notes = [note for note in caveats if note]
    if truncated := len(shown) < len(rows):
        notes.append(cut_off_caveat(len(shown)))
    return QueryResult(
        source="",
        sql="",
        template="",
        columns=[ResultColumn(name, _kind(name, (row[place] for row in shown))) for place, name in enumerate(names)],
        rows=shown,
        truncated=truncated,
        caveats=notes,
        fingerprint=listing_fingerprint(context) if fingerprint is None else fingerprint,
        level=max(levels, default=Level.PUBLIC),
        personal=[place for place, name in enumerate(names) if name in private],
    )


def listing_fingerprint(context: ToolContext) -> Fingerprint:
    """For output that can name anything that the user's grants, role or stewardship show."""
    return context.access.catalog_fingerprint | role_fingerprint(context.actor)


def _kind(name: str, values: Iterable[object]) -> Kind:
    """By all of its values: an empty cell tells nothing, and one fraction makes a column of whole numbers a float."""
    kinds = {_KINDS.get(type(value), Kind.TEXT) for value in values if value is not None}
    return _KINDS_BY_NAME.get(name) or next((kind for kind in _WIDEST_FIRST if kind in kinds), Kind.TEXT)
