"""Tools for curated metrics. They use the same typed query and compiler as certified answers."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Literal

from django.utils import timezone
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.nlq import attribution
from agent.nlq.language import language_of
from agent.tool_registry import Findings, Offer, Output, Priority, ToolContext, tool
from catalog.info import MetricInfo, SourceInfo
from catalog.semantic.calendar import Grain
from catalog.semantic.definitions import dimensions_of, why_not_summed
from catalog.semantic.query import MAX_RANK
from catalog.semantic.requests import MetricRequest, read_query
from governance.access import Access
from governance.gateway import QueryResult
from governance.metrics.queries import vocabulary_of

CHANGE_LAYOUT = (
    "The first table has the totals. The second has the parts, which add up to them; the user sees it as a waterfall."
    " They show where the change happened, not what caused it."
)


def has_metrics(access: Access) -> bool:
    return any(source.metrics for source in access.sources.values())


@tool(gettext_lazy("Compute a metric"), Output.QUERY, useful=has_metrics, offered={Offer.ALWAYS: 4})
def query_metric(
    context: ToolContext,
    metric: str,
    group_by: Annotated[Sequence[str], Field(description="Dimension names.")] = (),
    filters: Annotated[Sequence[str], Field(description='Each is "dimension=value".')] = (),
    start_date: date | None = None,
    end_date: Annotated[date | None, Field(description="The last day included.")] = None,
    grain: Literal["day", "week", "month", "quarter", "year"] | None = None,
    top: Annotated[int | None, Field(ge=1, le=MAX_RANK, description="Keep the N highest rows.")] = None,
    bottom: Annotated[int | None, Field(ge=1, le=MAX_RANK, description="Keep the N lowest rows.")] = None,
    source: str | None = None,
) -> QueryResult:
    """Compute a curated metric by its name. Prefer it to SQL when one fits. The user sees the result as a table."""
    request = MetricRequest(
        metric=[metric],
        group_by=list(group_by),
        filters=list(filters),
        start_date=start_date,
        end_date=end_date,
        grain=Grain(grain) if grain else None,
        top=top,
        bottom=bottom,
    )
    query = read_query(request, vocabulary_of(context.access, source or context.source), timezone.localdate())
    return context.metrics(language_of(metric).labels(query.source)).figures(query)


@tool(gettext_lazy("List metrics"), Output.CATALOG, useful=has_metrics, priority=Priority.HIGH)
def list_metrics(context: ToolContext, source: str | None = None) -> list[dict[str, Any]]:
    """List the curated metrics (KPIs) with their definitions and the dimensions that each can be grouped by."""
    return [_described(context.access, info, metric) for info in context.sources(source) for metric in info.metrics]


def _described(access: Access, source: SourceInfo, metric: MetricInfo) -> dict[str, Any]:
    tables = access.policy(source.name).tables
    usable = (
        d for d in dimensions_of(source, metric) if tables[d.table_id].masked.isdisjoint([d.column, d.key_column])
    )
    return {
        "metric": metric.name,
        "synonyms": ", ".join(metric.synonyms),
        "source": source.name,
        "table": source.short_name(source.tables[metric.table_id]),
        "aggregate": metric.aggregate,
        "dimensions": ", ".join(dimension.name for dimension in usable),
        "date_column": metric.date_column,
        "adds_up": not why_not_summed(metric, source),
        "description": metric.description,
    }


@tool(gettext_lazy("Explain a change"), Output.ANSWER, useful=has_metrics)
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
    said = " ".join([CHANGE_LAYOUT, *change.caveats])
    return Findings(said, [change.totals, change.parts], caveats=change.caveats, report=change.reading)
