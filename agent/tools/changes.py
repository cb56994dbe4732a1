from collections.abc import Sequence
from datetime import date
from typing import Annotated

from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.nlq import attribution
from agent.tool_registry import Findings, ToolContext, tool
from agent.tools.metrics import has_metrics

LAYOUT = (
    "The first table has the totals. The second has the parts, which add up to them; the user sees it as a waterfall."
    " They show where the change happened, not what caused it."
)


@tool(gettext_lazy("Explain a change"), useful=has_metrics)
def explain_change(
    context: ToolContext,
    metric: str,
    dimension: str,
    before_start: date,
    before_end: Annotated[date, Field(description="The last day included.")],
    after_start: date,
    after_end: Annotated[date, Field(description="The last day included.")],
    filters: Annotated[Sequence[str], Field(description='Each is "dimension=value".')] = (),
    source: str | None = None,
) -> Findings:
    """Explain why a curated metric rose or fell between two periods: split the increase or drop by a dimension."""
    change = attribution.explain_change(
        context.actor,
        metric,
        dimension,
        attribution.Days(before_start, before_end),
        attribution.Days(after_start, after_end),
        filters=filters,
        source=source or context.source,
        cancellation=context.cancellation,
        placeholders=context.placeholders,
    )
    said = " ".join([LAYOUT, *change.caveats])
    return Findings(said, [change.totals, change.parts], caveats=change.caveats, report=change.reading)
