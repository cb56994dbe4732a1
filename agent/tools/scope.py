"""Analytic paths, and questions about entities."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Annotated, Any

from django.utils import timezone
from django.utils.translation import gettext_lazy
from pydantic import BeforeValidator, Field

from agent.entities import Kind, plan_scope
from agent.entities.plan import plan_of_names
from agent.text2sql.entity_answers import compute_metrics
from agent.text2sql.entity_tasks import unanswerable
from agent.tool_registry import Findings, Offer, Output, Priority, ToolContext, tool
from catalog.semantic.calendar import DAY, Period
from catalog.semantic.names import find_metric
from catalog.semantic.query import MetricQuery
from catalog.semantic.requests import source_of
from governance.access import Access
from governance.models import Role

MAX_TARGETS = 1000
Question = Annotated[str, Field(min_length=1, max_length=4000)]
Name = Annotated[str, Field(min_length=1, max_length=100)]


def _has_entities(access: Access) -> bool:
    return any(source.entities for source in access.sources.values())


def _keys(plan: Any) -> Any:
    """A model may hand over all that `query_plan` gave it."""
    if not isinstance(plan, Mapping):
        return plan
    lists = (plan.get(name) for name in ("supported", "unsupported", "unmatched"))
    return [key for keys in lists if isinstance(keys, list) for key in keys]


@tool(gettext_lazy("Plan a question's scope"), Output.OTHER, useful=_has_entities, offered={Offer.ALWAYS: 9})
def query_plan(context: ToolContext, question: Question) -> dict[str, Any]:
    """Judge which entities a question names: NONE, SINGLE, MULTI or ALL. The user's own is planned already."""
    return plan_scope(context.access, question, context.source).as_json()


@tool(
    gettext_lazy("Look up a metric for entities"),
    Output.ANSWER,
    useful=lambda a: any(s.role_metrics for s in a.sources.values()),
    offered={Offer.ALWAYS: 6, Offer.TARGETS: 1},
)
def entity_metric_lookup(
    context: ToolContext,
    plan: Annotated[
        list[Name],
        Field(min_length=1, max_length=MAX_TARGETS, description=f'The targets\' keys, or ["{Kind.ALL}"].'),
        BeforeValidator(_keys),
    ],
    metric: str,
    base_date: Annotated[date | None, Field(description="Yesterday, if left out.")] = None,
) -> Findings:
    """Compute a metric on a role for each target entity, on one day. Gives each one's table, date, state and value."""
    checked = plan_of_names(context.access, plan, context.source)
    sources = list(dict.fromkeys(target.source for target in checked.targets)) or context.sources(None)
    source = source_of(metric, sources)
    found = find_metric(replace(source, metrics=()), metric)
    if plan == [Kind.ALL]:
        plan = [entity.key for entity in source.entities if entity.kind is found.kind and entity.supported]
    checked = plan_of_names(context.access, plan, source.name)
    if not (found.date_column or base_date):
        return compute_metrics(context, checked, MetricQuery(source, (found,)))
    day = base_date or timezone.localdate() - DAY
    period = Period(day, day + DAY if day < date.max else None)
    findings = compute_metrics(context, checked, MetricQuery(source, (found,), period=period), date=str(day))
    return replace(findings, report=f"{day}\n\n{findings.report}")


@tool(
    gettext_lazy("List analytic paths"),
    Output.CATALOG,
    useful=lambda access: any(s.paths for s in access.sources.values()),
    priority=Priority.HIGH,
)
def list_analytic_paths(context: ToolContext) -> list[dict[str, Any]]:
    """List the friendly names that stand for tables, and which is the default."""
    return [
        {
            "name": path.name,
            "aliases": ", ".join(path.aliases),
            "source": source.name,
            "table": source.short_name(source.tables[path.table_id]),
            "default": path.is_default,
            "description": path.description,
        }
        for source in context.sources(None)
        for path in source.paths
    ]


@tool(
    gettext_lazy("Resolve an entity's name"),
    Output.OTHER,
    role=Role.STEWARD,
    useful=_has_entities,
    priority=Priority.HIGH,
)
def resolve_entity(context: ToolContext, name: Name) -> list[dict[str, Any]]:
    """Diagnostic, only when asked for: show which entity a name is, or which names are near it."""
    plan = plan_of_names(context.access, [name], context.source)
    near = plan_of_names(context.access, [e.key for miss in plan.misses for e in miss.near], context.source)
    return [
        {
            "match": match,
            "source": target.source.name,
            "key": target.entity.key,
            "names": ", ".join([target.entity.name, *target.entity.aliases]),
            "supported": target.entity.supported,
            "tables": ", ".join(
                f"{role}={target.source.short_name(target.source.tables[pk])}"
                for role, pk in target.entity.tables.items()
            ),
        }
        for match, targets in (("exact", plan.targets), ("near", near.targets))
        for target in targets
    ] or [{"match": "none"}]


@tool(
    gettext_lazy("Resolve a question's scope"),
    Output.OTHER,
    role=Role.STEWARD,
    useful=_has_entities,
    priority=Priority.HIGH,
)
def resolve_scope(context: ToolContext, question: Question) -> list[dict[str, Any]]:
    """Diagnostic, only when asked for: show what would become of each name in a question. Runs nothing."""
    plan = plan_scope(context.access, question, context.source)
    rows = [{"target": task.entity.key, "state": "task", "similar": ""} for task in plan.tasks]
    for each in unanswerable(plan):
        name = each.subject if isinstance(each.subject, str) else each.subject.key
        rows.append({"target": name, "state": each.state.value, "similar": ", ".join(e.key for e in each.near)})
    return [{"kind": plan.kind.value} | row for row in rows or [{}]]
