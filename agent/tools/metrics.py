"""Tools for curated metrics. They use the same typed query and compiler as certified answers."""

from dataclasses import asdict
from typing import Any

from django.utils import timezone, translation
from django.utils.translation import gettext_lazy

from agent.nlq.changes.answers import Explanation
from agent.nlq.changes.attribution import ChangeRequest, explain_request
from agent.nlq.language import language_named, language_of
from agent.tool_registry import Findings, Offer, Output, Priority, ToolContext, tool
from catalog.info import Format, MetricInfo, SourceInfo
from catalog.semantic.definitions import dimensions_of, fact_tables, is_dated, measures_of, why_not_summed
from catalog.semantic.dependencies import dimension_reads
from catalog.semantic.records import RecordRequest, read_records
from catalog.semantic.requests import MetricRequest, read_query, store_query
from governance.access import Access
from governance.gateway import QueryResult
from governance.metrics.queries import vocabulary_of

CHANGE_LAYOUT = (
    "The first table has the totals. The second has the parts, which add up to them; the user sees it as a waterfall."
    " They show where the change happened, not what caused it. A third table ranks the dimensions that were tried."
)
RATIO_LAYOUT = "Each part is rate (the member's own ratio moved) plus mix (its weight in the denominator did)."
NO_PARTS = "The tables compare the periods. They hold no parts of the change, so give no group a share of it."


def has_metrics(access: Access) -> bool:
    return any(source.all_metrics for source in access.sources.values())


def has_dimensions(access: Access) -> bool:
    return any(source.dimensions for source in access.sources.values())


@tool(gettext_lazy("Compute a metric"), Output.QUERY, useful=has_metrics, offered={Offer.DATA: 2, Offer.ALWAYS: 4})
def query_metric(context: ToolContext, request: MetricRequest) -> QueryResult:
    """Compute a curated metric by its name. Prefer it to SQL when one fits. The user sees the result as a table."""
    query = read_query(request, vocabulary_of(context.access, request.source or context.source), timezone.localdate())
    return context.metrics(language_of(request.metric[0]).labels(query.source)).figures(query)


@tool(gettext_lazy("List records"), Output.QUERY, useful=has_dimensions, priority=Priority.LOW)
def list_records(context: ToolContext, request: RecordRequest) -> QueryResult:
    """List which members of a dimension pass filters or lack a metric, such as the customers who never ordered."""
    query = read_records(request, vocabulary_of(context.access, request.source or context.source), timezone.localdate())
    return context.metrics(language_of(request.list[0]).labels(query.source)).records(query)


@tool(gettext_lazy("List metrics"), Output.CATALOG, useful=has_metrics, priority=Priority.HIGH)
def list_metrics(context: ToolContext, source: str | None = None) -> list[dict[str, Any]]:
    """List the curated metrics (KPIs) with their definitions and the dimensions that each can be grouped by."""
    return [_described(context.access, info, each) for info in context.sources(source) for each in info.offered_metrics]


def _described(access: Access, source: SourceInfo, metric: MetricInfo) -> dict[str, Any]:
    tables = access.policy(source.name).tables
    usable = [
        each.name
        for each in dimensions_of(source, metric)
        if not any(name in tables[pk].masked for pk, name in dimension_reads(each, source))
    ]
    measured = [each.metric for each in measures_of(metric, source)]
    shown = {key: value for key, value in asdict(metric.format).items() if value != getattr(Format(), key)}
    return {
        "metric": metric.name,
        "synonyms": ", ".join(metric.synonyms),
        "source": source.name,
        "table": ", ".join(source.short_name(source.tables[pk]) for pk in fact_tables([metric], source)),
        "aggregate": metric.aggregate,
        "formula": metric.formula,
        "format": ", ".join(f"{key}: {value}" for key, value in shown.items()),
        "dimensions": ", ".join(dict.fromkeys([*(each.kind.name for each in measured if each.kind), *usable])),
        "date_column": ", ".join(dict.fromkeys(each.date_column for each in measured)) * is_dated(metric, source),
        "adds_up": not why_not_summed(metric, source),
        "description": metric.description,
    }


@tool(gettext_lazy("Explain a change"), Output.ANSWER, useful=has_metrics)
def explain_change(context: ToolContext, request: ChangeRequest) -> Findings:
    """Explain why a curated metric rose or fell between two periods: split the increase or drop by a dimension."""
    change = explain_request(context, request)
    explanation = Explanation(change, language_named(translation.get_language()), timezone.localdate())
    caveats = explanation.caveats()
    layout = [CHANGE_LAYOUT, *[RATIO_LAYOUT] * change.is_ratio] if change.breakdowns else [NO_PARTS, change.fault]
    return Findings(
        " ".join([*layout, *caveats]),
        explanation.results(),
        caveats=caveats,
        report=explanation.text(),
        reading=store_query(change.query),
    )
