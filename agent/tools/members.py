"""The values of a dimension or a column, read live."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Annotated, NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.nlq.suggestions import may_see_values
from agent.tool_registry import ToolContext, tool
from catalog.engines import dialect_of, spelling_of, table_sql
from catalog.engines.base import quote_name
from catalog.errors import Invalid, NotFound
from catalog.info import ColumnInfo, SourceInfo, TableInfo
from catalog.sql.types import Kind
from catalog.text.normalize import fold
from governance.gateway import QueryResult


class Members(NamedTuple):
    source: SourceInfo
    table: TableInfo
    column: ColumnInfo
    names: Mapping[str, tuple[str, ...]]  # stored value -> its curated names, if the user may know them


@tool(gettext_lazy("List a dimension's values"))
def get_dimension_members(
    context: ToolContext,
    dimension: Annotated[str, Field(min_length=1, max_length=800, description="A dimension, or table.column.")],
    source: str | None = None,
    contains: Annotated[str | None, Field(max_length=200)] = None,
) -> QueryResult:
    """List the distinct values of a dimension or column. Use it to check a value's spelling before filtering on it."""
    home, table, column, names = _find(context, dimension, source)
    name, spelling = quote_name(column.name), spelling_of(home)
    text = spelling.text(name, column.kind)
    shown = f"{text} AS {name}" if column.kind in (Kind.JSON, Kind.OTHER) else name  # not all of these can be sorted
    lines = [f"SELECT DISTINCT {shown}", f"FROM {table_sql(home, table)}"]
    if contains := (contains or "").strip():
        # Not LIKE, in which % and _ would be wildcards.
        position = dialect_of(home).position_function
        lines.append(f"WHERE {position}(lower({text}), lower({spelling.string(contains)})) > 0")
        if named := [value for value, own in names.items() if any(fold(contains) in fold(each) for each in own)]:
            lines.append(f"  OR {text} IN ({', '.join(map(spelling.string, named))})")
    return context.run_query(home.name, "\n".join([*lines, f"ORDER BY {spelling.order(name)}"]))


def _find(context: ToolContext, name: str, source: str | None) -> Members:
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
        found.append(Members(home, table, table.column_named[each.column], names))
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
