from dataclasses import replace
from typing import Annotated

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import AmbiguousSource, ToolContext, source_of, tool
from governance.gateway import QueryResult


@tool(gettext_lazy("Run a SQL query"))
def run_select_query(
    context: ToolContext,
    sql: Annotated[str, Field(min_length=1, description="One SELECT statement, in the source's dialect.")],
    source: Annotated[str | None, Field(description="The source that holds the tables.")] = None,
) -> QueryResult:
    """Run a read-only SQL query. The user sees its result as a table."""
    if source:
        return context.run_query(source, sql)
    try:
        return context.run_query(source_of(context, sql), sql)
    except AmbiguousSource as error:
        if context.access.default_path is None or context.access.default_path[0].name not in error.sources:
            raise
    home, path = context.access.default_path
    found = context.run_query(home.name, sql)
    message = _("Several sources have these tables. %(source)s was read, as it holds the default path, %(path)s.")
    return replace(found, caveats=[*found.caveats, message % {"source": home.name, "path": path.name}])
