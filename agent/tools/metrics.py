"""Tools for curated metrics. They use the same typed query and compiler as certified answers."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Literal

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.nlq import attribution
from agent.nlq.compiler import compile_query
from agent.nlq.language import language_of
from agent.nlq.lookup import find_dimension, find_metric, read_filters
from agent.tool_registry import Findings, Offer, Output, Priority, ToolContext, tool
from catalog.errors import Invalid
from catalog.info import MetricInfo, SourceInfo
from catalog.semantic.additivity import why_not_additive
from catalog.semantic.joins import dimensions_of
from catalog.semantic.query import DAY, MAX_RANK, MetricQuery, Period, Rank
from catalog.sql.dates import Grain
from governance.access import Access
from governance.gateway import QueryResult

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
    if top and bottom:
        raise Invalid(_("Give either top or bottom, not both."))
    info, found = find_metric({each: info for info in context.sources(source) for each in info.metrics}, metric)
    query = MetricQuery(
        info,
        (found,),
        tuple(dict.fromkeys(find_dimension(info, found, name) for name in group_by)),
        Grain(grain) if grain else None,
        read_filters(context.access, info, found, filters),
        _period(start_date, end_date),
        Rank(descending=bool(top), limit=top or bottom) if top or bottom else None,
    )
    if query.rank and not query.groupings:
        raise Invalid(_("To rank, say what to rank with group_by or grain."))
    sql = compile_query(query, context.access.policy(info.name), language_of(metric))
    return context.run_query(info.name, sql)


def _period(start: date | None, last: date | None) -> Period | None:
    if start and last and last < start:
        raise Invalid(_("end_date is before start_date."))
    end = last + DAY if last and last < date.max else None
    return Period(start, end) if start or end else None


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
        "adds_up": not why_not_additive(metric, source),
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
