"""Tools that describe the catalog. In their names, a catalog is a source."""

import difflib
from collections import Counter
from typing import Annotated, Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import ToolContext, tool
from catalog.engines import ENGINES
from catalog.errors import Invalid, NotFound
from catalog.search.tables import Located, table_search
from governance.access.mart_masks import shown_masks

Listing = list[dict[str, Any]]
MATCHES = 10


@tool(gettext_lazy("Search the catalog"))
def search_catalog(
    context: ToolContext, query: Annotated[str, Field(min_length=1)], source: str | None = None
) -> Listing:
    """Find tables by keywords in their names, columns and descriptions."""
    found = table_search(tuple(context.sources(source)), context.access.terms).matches(query)[:MATCHES]
    return [_table(match) | {"columns": ", ".join(column.name for column in match.table.columns)} for match in found]


@tool(gettext_lazy("List columns"))
def get_columns(context: ToolContext, table: str, source: str | None = None) -> Listing:
    """List a table's columns with their types and descriptions."""
    home, found = locate(context, table, source)
    masked = shown_masks(context.access.policy(home.name), found.id)
    return [
        {
            "column": column.name,
            "type": column.type,
            "primary_key": column.primary_key,
            "nullable": column.nullable,
            "masked": column.name in masked,
            "description": column.description,
        }
        for column in found.columns
    ]


@tool(gettext_lazy("List joins"))
def get_relationships(context: ToolContext, table: str | None = None, source: str | None = None) -> Listing:
    """List the many-to-one joins of a table, or of a whole source."""
    only = locate(context, table, source) if table else None
    return [
        {
            "source": home.name,
            "from_table": home.short_name(home.tables[join.table_id]),
            "from_columns": ", ".join(join.columns),
            "to_table": home.short_name(home.tables[join.target_id]),
            "to_columns": ", ".join(join.target_columns),
        }
        for home in context.sources(only.source.name if only else source)
        for join in home.joins
        if only is None or only.table.id in (join.table_id, join.target_id)
    ]


@tool(gettext_lazy("List tables"))
def get_tables(context: ToolContext, source: str | None = None, schema: str | None = None) -> Listing:
    """List tables and views."""
    return [
        _table(Located(home, table))
        for home in context.sources(source)
        for table in home.tables.values()
        if not schema or table.schema.casefold() == schema.casefold()
    ]


@tool(gettext_lazy("List sources"))
def get_catalogs(context: ToolContext) -> Listing:
    """List the data sources that the user can read."""
    return [
        {"source": s.name, "engine": ENGINES[s.engine].label, "tables": len(s.tables), "description": s.description}
        for s in context.access.sources.values()
    ]


@tool(gettext_lazy("List schemas"))
def get_schemas(context: ToolContext, source: str | None = None) -> Listing:
    """List schemas."""
    return [
        {"source": home.name, "schema": schema, "tables": count}
        for home in context.sources(source)
        for schema, count in Counter(table.schema for table in home.tables.values()).items()
    ]


def _table(located: Located) -> dict[str, Any]:
    source, table = located
    kind = "view" if table.is_view else "table"
    return {"source": source.name, "table": source.short_name(table), "kind": kind, "description": table.description}


def locate(context: ToolContext, name: str, source: str | None) -> Located:
    """Find a table that the user can read, by `table`, `schema.table` or `source.table`."""
    tables = [Located(home, table) for home in context.sources(source) for table in home.tables.values()]
    wanted = name.replace('"', "")
    spelled = [
        (each, (each.table.name, f"{each.table.schema}.{each.table.name}", f"{each.source.name}.{each.table.name}"))
        for each in tables
    ]
    found = [each for each in tables if each.source.short_name(each.table) == wanted] or [
        each for each, spellings in spelled if wanted.casefold() in map(str.casefold, spellings)
    ]
    if len(found) > 1:
        choices = ", ".join(f"{each.source.name}: {each.source.short_name(each.table)}" for each in found)
        message = _("Several tables are named %(table)s. Say which: %(choices)s.")
        raise Invalid(message % {"table": name, "choices": choices}, code="ambiguous_table")
    if not found:
        message = _("No table named %(table)s is available to you.") % {"table": name}
        if near := difflib.get_close_matches(wanted, [each.source.short_name(each.table) for each in tables]):
            message += " " + _("Similar names: %(names)s.") % {"names": ", ".join(near)}
        raise NotFound(message, code="unknown_table")
    return found[0]
