"""Tools that describe the catalog, and list a column's values. In their names, a catalog is a source."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Offer, Output, Priority, ToolContext, tool
from agent.tools.audiences import reads_data
from catalog.engines import ENGINES, dialect_of, spelling_of, table_sql
from catalog.engines.base import quote_name
from catalog.errors import Invalid, NotFound
from catalog.info import ColumnInfo, SourceInfo, TableInfo
from catalog.search.tables import Located, each_once, table_search
from catalog.semantic.aggregates import plain_text
from catalog.semantic.scan import column_of
from catalog.sql.types import Kind
from catalog.text.normalize import fold
from governance.access.mart_masks import shown_masks
from governance.gateway import QueryResult
from governance.metrics.queries import may_see_values

Listing = list[dict[str, Any]]
MATCHES = 10


@tool(gettext_lazy("Search the catalog"), Output.CATALOG, offered={Offer.ALWAYS: 2}, listed=reads_data)
def search_catalog(
    context: ToolContext, query: Annotated[str, Field(min_length=1)], source: str | None = None
) -> Listing:
    """Find tables by keywords in their names, columns and descriptions."""
    found = table_search(tuple(context.sources(source)), context.access.terms).matches(query)[:MATCHES]
    return [_table(match) | {"columns": ", ".join(column.name for column in match.table.columns)} for match in found]


@tool(gettext_lazy("List columns"), Output.CATALOG, offered={Offer.ALWAYS: 3, "catalog": 1}, listed=reads_data)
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


@tool(
    gettext_lazy("List joins"),
    Output.CATALOG,
    priority=Priority.HIGH,
    offered={"catalog": 2, "lineage": 2},
    listed=reads_data,
)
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


@tool(
    gettext_lazy("List tables"),
    Output.CATALOG,
    priority=Priority.HIGH,
    offered={"catalog": 3, "sources": 2},
    listed=reads_data,
)
def get_tables(context: ToolContext, source: str | None = None, schema: str | None = None) -> Listing:
    """List tables and views."""
    return [
        _table(Located(home, table))
        for home in context.sources(source)
        for table in home.tables.values()
        if not schema or table.schema.casefold() == schema.casefold()
    ]


@tool(gettext_lazy("List sources"), Output.CATALOG, offered={Offer.ALWAYS: 8, "sources": 1})
def get_catalogs(context: ToolContext) -> Listing:
    """List the data sources that the user can read."""
    return [
        {"source": s.name, "engine": ENGINES[s.engine].label, "tables": len(s.tables), "description": s.description}
        for s in context.access.sources.values()
    ]


@tool(gettext_lazy("List schemas"), Output.CATALOG, priority=Priority.HIGH, listed=reads_data)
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
    if len(found := each_once(found)) > 1:
        choices = ", ".join(f"{each.source.name}: {each.source.short_name(each.table)}" for each in found)
        message = _("Several tables are named %(table)s. Say which: %(choices)s.")
        raise Invalid(message % {"table": name, "choices": choices}, code="ambiguous_table")
    if not found:
        message = _("No table named %(table)s is available to you.") % {"table": name}
        if near := difflib.get_close_matches(wanted, [each.source.short_name(each.table) for each in tables]):
            message += " " + _("Similar names: %(names)s.") % {"names": ", ".join(near)}
        raise NotFound(message, code="unknown_table")
    return found[0]


class Members(NamedTuple):
    source: SourceInfo
    table: TableInfo
    column: ColumnInfo
    names: Mapping[str, tuple[str, ...]]  # stored value -> its curated names, if the user may know them
    expression: str = ""  # which gives the values, in place of a stored column


@tool(gettext_lazy("List a dimension's values"), Output.VALUES, priority=Priority.LOW, listed=reads_data)
def get_dimension_members(
    context: ToolContext,
    dimension: Annotated[str, Field(min_length=1, max_length=800, description="A dimension, or table.column.")],
    source: str | None = None,
    contains: Annotated[str | None, Field(max_length=200)] = None,
) -> QueryResult:
    """List the distinct values of a dimension or column. Use it to check a value's spelling before filtering on it."""
    home, table, column, names, expression = _find_members(context, dimension, source)
    name, spelling = quote_name(column.name), spelling_of(home)
    text = spelling.text(name, column.kind)
    shown = f"{text} AS {name}" if column.kind in (Kind.JSON, Kind.OTHER) else name  # not all of these can be sorted
    rows = table_sql(home, table)
    rows = f"(SELECT {plain_text(expression, home)} AS {name} FROM {rows}) members" if expression else rows
    lines = [f"SELECT DISTINCT {shown}", f"FROM {rows}"]
    if contains := (contains or "").strip():
        # Not LIKE, in which % and _ would be wildcards.
        position = dialect_of(home).position_function
        lines.append(f"WHERE {position}(lower({text}), lower({spelling.string(contains)})) > 0")
        if named := [value for value, own in names.items() if any(fold(contains) in fold(each) for each in own)]:
            lines.append(f"  OR {text} IN ({', '.join(map(spelling.string, named))})")
    return context.run_query(home.name, "\n".join([*lines, f"ORDER BY {spelling.order(name)}"]))


def _find_members(context: ToolContext, name: str, source: str | None) -> Members:
    sources = context.sources(source)
    dimensions = [(home, dimension) for home in sources for dimension in home.dimensions]
    # A dimension's own name comes before another's synonym.
    chosen = [(home, each) for home, each in dimensions if fold(each.name) == fold(name)] or [
        (home, each) for home, each in dimensions if fold(name) in map(fold, each.synonyms)
    ]
    found = []
    for home, each in chosen:
        table = home.tables[each.table_id]
        names = each.values if may_see_values(context.access, home, each) else {}
        found.append(
            Members(home, table, replace(column_of(each, home), name=each.column or each.name), names, each.expression)
        )
    found = found or [members for home in sources for members in _columns(home, name.strip().replace('"', ""))]
    if len(found) == 1:
        return found[0]
    if found:
        choices = ", ".join(f"{m.source.name}: {m.source.short_name(m.table)}.{m.column.name}" for m in found)
        message = _("%(name)s can mean several columns. Say which source and column: %(choices)s.")
        raise Invalid(message % {"name": name, "choices": choices}, code="ambiguous_dimension")
    message = _("No dimension or table.column named %(name)s is available to you.") % {"name": name}
    if near := difflib.get_close_matches(name, {each.name for _home, each in dimensions}):
        message += " " + _("Similar names: %(names)s.") % {"names": ", ".join(near)}
    raise NotFound(message, code="unknown_dimension")


def _columns(source: SourceInfo, name: str) -> Iterator[Members]:
    for at in (at for at, character in enumerate(name) if character == "."):  # a name can have a dot of its own
        if (table := source.find_table(name[:at])) and (column := table.find_column(name[at + 1 :])):
            yield Members(source, table, column, {})
