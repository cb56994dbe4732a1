from typing import Annotated

from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Findings, ToolContext, source_of, tool
from catalog.engines import ResultColumn
from catalog.sql.types import Kind
from governance import gateway

COLUMNS = {"operation": Kind.TEXT, "table": Kind.TEXT, "index": Kind.TEXT, "estimated_rows": Kind.INTEGER}


@tool(gettext_lazy("Explain a query's plan"))
def explain_query(
    context: ToolContext,
    sql: Annotated[str, Field(min_length=1, description="One SELECT statement, in the source's dialect.")],
    source: Annotated[str | None, Field(description="The source that holds the tables.")] = None,
) -> Findings:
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
        columns=[ResultColumn(name, kind) for name, kind in COLUMNS.items()],
        rows=[["· " * step.depth + step.operation, step.table, step.index, step.rows] for step in plan.steps],
        truncated=False,
        caveats=plan.caveats,
        fingerprint=plan.fingerprint,
        level=plan.level,
        personal=[],
    )
    return Findings({"executed": False, "notes": plan.caveats}, results=[table])
