"""Tools that run, explain and save SQL, and look up its functions."""

from dataclasses import replace
from typing import Annotated, Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import (
    AmbiguousSource,
    Findings,
    Notice,
    Offer,
    Output,
    Priority,
    Tier,
    ToolContext,
    source_of,
    tool,
)
from agent.tools.audiences import reads_data
from catalog.engines import ENGINES, ResultColumn
from catalog.errors import Invalid, StewardError, Unavailable
from catalog.fields import Level
from catalog.info import SourceInfo
from catalog.sql.tokens import MAX_LENGTH
from catalog.sql.types import Kind
from governance import gateway
from governance.access.clearance import may_send
from governance.gateway import QueryResult
from governance.gateway.functions import find_function, near_names
from governance.guard import guard
from governance.runtime.links import Link
from governance.workbench import editor
from governance.workbench.models.queries import NAME_CHARS, SavedQuery

Select = Annotated[str, Field(min_length=1, description="One SELECT statement, in the source's dialect.")]
SourceName = Annotated[str | None, Field(description="The source that holds the tables.")]
PLAN_COLUMNS = {"operation": Kind.TEXT, "table": Kind.TEXT, "index": Kind.TEXT, "estimated_rows": Kind.INTEGER}
SIGNATURES_SHOWN = 12
SOURCES_ASKED = 5
WITH_SQL = 50  # each must be parsed to learn its level


@tool(gettext_lazy("Run a SQL query"), Output.QUERY, offered={Offer.DATA: 1, Offer.ALWAYS: 1}, listed=reads_data)
def run_select_query(context: ToolContext, sql: Select, source: SourceName = None) -> QueryResult:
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


@tool(gettext_lazy("Explain a query's plan"), Output.OTHER, offered={"sql-editor": 1}, listed=reads_data)
def explain_query(context: ToolContext, sql: Select, source: SourceName = None) -> Findings:
    """Show a query's execution plan without running it: scans, indexes, joins. Use it to see why SQL is slow."""
    plan = gateway.explain_query(
        context.actor,
        source or source_of(context, sql),
        sql,
        cancellation=context.cancellation,
        placeholders=context.placeholders,
    )
    # As a result, its estimates are governed like the values that they come from.
    table = gateway.QueryResult(
        source="",
        sql="",
        template="",
        columns=[ResultColumn(name, kind) for name, kind in PLAN_COLUMNS.items()],
        rows=[["· " * step.depth + step.operation, step.table, step.index, step.rows] for step in plan.steps],
        truncated=False,
        caveats=plan.caveats,
        fingerprint=plan.fingerprint,
        level=plan.level,
        personal=[],
    )
    return Findings({"executed": False, "notes": plan.caveats}, results=[table])


@tool(
    gettext_lazy("Look up a SQL function"),
    Output.CATALOG,
    priority=Priority.LOW,
    offered={"sql-editor": 3},
    listed=reads_data,
)
def lookup_function(
    context: ToolContext, name: Annotated[str, Field(min_length=1, max_length=100)], source: str | None = None
) -> list[dict[str, Any]]:
    """Check that a SQL function works on a source. Gives its signatures and documentation, or similar functions."""
    sources = [context.access.policy(each.name).source for each in context.sources(source)]
    if not 0 < len(sources) <= SOURCES_ASKED:
        raise Invalid(_("Say which source you mean."), code="ambiguous_source")
    answers = []
    for each in sources:
        try:
            answer = _function_on(each, name.strip().removesuffix("()"))
        except Unavailable as error:
            if len(sources) == 1:
                raise
            answer = {"status": "unknown", "note": error.message}
        answers.append({"source": each.name, **answer})
    return answers


def _function_on(source: SourceInfo, name: str) -> dict[str, Any]:
    found = find_function(source, name)
    names = {"engine": ENGINES[source.engine].label, "function": name}
    if found is None:
        note = _("%(engine)s has no built-in function named %(function)s on this source.") % names
        return {"status": "not_found", "note": note, "similar": ", ".join(near_names(source, name))}
    shown = found.signatures[:SIGNATURES_SHOWN] + ["…"] * (len(found.signatures) > SIGNATURES_SHOWN)
    facts = {"category": found.category, "signatures": "\n".join(shown), "link": found.link}
    if found.allowed:
        return {"status": "allowed", **facts}
    note = _("%(engine)s has %(function)s, but Steward does not allow it in a query.") % names
    return {"status": "not_allowed", "note": note, **facts, "similar": ", ".join(near_names(source, name))}


@tool(
    gettext_lazy("Save a query"),
    Output.OTHER,
    tier=Tier.CONFIRM,
    destructive=False,
    offered={"sql-editor": 4},
    listed=reads_data,
)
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


@tool(gettext_lazy("List my saved queries"), Output.OTHER, offered={"sql-editor": 2}, listed=reads_data)
def list_saved_queries(
    context: ToolContext,
    query: Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$", description="Words in the name or SQL.")] = "",
) -> Findings:
    """List the queries that the user has saved, with their SQL."""
    entries, levels, tables = [], [int(Level.PUBLIC)], set[int]()
    for place, saved in enumerate(editor.find(context.actor, query).order_by("-updated_at")):
        level, read = _reach(context, saved) if place < WITH_SQL else (Level.RESTRICTED, set())
        sql = _("Not shown here. Open it in the editor.")
        if may_send(context.ceiling, level):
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
