from dataclasses import replace
from typing import Annotated

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tools.registry import ToolContext, tool
from catalog.errors import Invalid, StewardError
from governance.gateway import QueryResult
from governance.guard import guard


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


class AmbiguousSource(Invalid):
    code = "ambiguous_source"

    def __init__(self, sources: list[str]) -> None:
        message = _("Several sources have these tables. Name one of them: %(sources)s.")
        super().__init__(message % {"sources": ", ".join(sources)})
        self.sources = sources


def source_of(context: ToolContext, sql: str) -> str:
    """Return the one source that the SQL can mean. Where several have its tables, guessing could be wrong."""
    names = [source.name for source in context.sources(None)]
    fitting = []
    for name in names if len(names) > 1 else []:
        try:
            tables = guard(sql, context.access.policy(name)).tables
        except StewardError:
            continue
        if not tables:
            return name
        fitting.append(name)
    if len(fitting) > 1:
        raise AmbiguousSource(fitting)
    if fitting:
        return fitting[0]
    # None takes it. The gateway refuses it, on record, for the source whose tables it mentions most.
    words = sql.casefold()
    sources = context.access.sources
    return max(
        names, key=lambda name: sum(t.name.casefold() in words for t in sources[name].tables.values()), default=""
    )
