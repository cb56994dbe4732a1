"""Tools for the user's own saved queries."""

from typing import Annotated

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Findings, Notice, Tier, ToolContext, source_of, tool
from catalog.errors import StewardError
from catalog.fields import Level
from catalog.sql.tokens import MAX_LENGTH
from governance.guard import guard
from governance.runtime.links import Link
from governance.workbench import editor
from governance.workbench.models.queries import NAME_CHARS, SavedQuery

WITH_SQL = 50  # each must be parsed to learn its level


@tool(gettext_lazy("Save a query"), tier=Tier.CONFIRM, destructive=False)
def save_query(
    context: ToolContext,
    name: Annotated[str, Field(min_length=1, max_length=NAME_CHARS)],
    sql: Annotated[str, Field(min_length=1, max_length=MAX_LENGTH)],
    source: str | None = None,
) -> Notice:
    """Save SQL under a name, for the user to open later in the SQL editor."""
    source = source or context.source or source_of(context, sql)
    guard(sql, context.access.policy(source))
    query = editor.save(context.actor, name=name, source=source, sql=sql)
    return Notice(
        _("The query “%(name)s” is saved. Only you can see it.") % {"name": query.name}, Link.SAVED_QUERY.to(query.pk)
    )


@tool(gettext_lazy("List my saved queries"))
def list_saved_queries(
    context: ToolContext,
    query: Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$", description="Words in the name or SQL.")] = "",
) -> Findings:
    """List the queries that the user has saved, with their SQL."""
    entries, levels, tables = [], [int(Level.PUBLIC)], set[int]()
    for place, saved in enumerate(editor.find(context.actor, query).order_by("-updated_at")):
        level, read = _reach(context, saved) if place < WITH_SQL else (Level.RESTRICTED, set())
        sql = _("Not shown here. Open it in the editor.")
        if level <= context.ceiling:
            sql = saved.sql
            levels.append(level)
            tables |= read
        elif query and not all(word.casefold() in saved.name.casefold() for word in query.split()):
            continue  # a match would give away what the SQL holds
        entries.append(
            {"name": saved.name, "source": saved.source.name, "sql": sql, "link": Link.SAVED_QUERY.to(saved.pk)}
        )
    return Findings(entries, fingerprint=context.access.fingerprint(tables), level=max(levels))


def _reach(context: ToolContext, saved: SavedQuery) -> tuple[int, set[int]]:
    """The security level and the tables of what it reads. SQL that the guard refuses could quote anything."""
    try:
        guarded = guard(saved.sql, context.access.policy(saved.source.name))
    except StewardError:
        return Level.RESTRICTED, set()
    return guarded.level, set(guarded.tables)
