"""DuckDB sorts an enum in its own order, but compares it with text by letter, where PostgreSQL keeps to the order."""

import json
from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext as _

from catalog.errors import QueryFailed

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_COMPARISONS = ("COMPARE_LESSTHAN", "COMPARE_GREATERTHAN", "COMPARE_BETWEEN", "COMPARE_NOT_BETWEEN")
_FUNCTIONS = {"greatest", "least", "min", "max"}


def refuse_enums_by_letter(connection: "DuckDBPyConnection", sql: str) -> None:
    """Only DuckDB's binder knows where it has turned an enum into text, so its plan is read."""
    [(plan,)] = connection.execute("SELECT json_serialize_plan(?)", [sql]).fetchall()
    if '"ENUM"' in plan:
        json.loads(plan, object_hook=_check)


def _check(node: dict[str, Any]) -> dict[str, Any]:
    operator = str(node.get("comparison") or node.get("type"))  # a join's condition has the first
    if operator.startswith(_COMPARISONS) or _FUNCTIONS.intersection(node.get("qname", {}).get("path", ())):
        operands = node.get("children") or [node[side] for side in ("left", "right") if side in node]
        if any(map(_is_enum_as_text, operands)):
            message = _(
                "The embedded mart store would compare this enum with text by letter, not in the enum's order."
                " List the values that you want with IN."
            )
            raise QueryFailed(message)
    return node


def _is_enum_as_text(node: dict[str, Any]) -> bool:
    if node.get("type") == "OPERATOR_COALESCE":
        return any(map(_is_enum_as_text, node["children"]))
    cast = node.get("type") == "OPERATOR_CAST" and node["return_type"]["id"] == "VARCHAR"
    return cast and node["arguments"][0]["id"] == "ENUM"
