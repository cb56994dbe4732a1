"""The scope plan's part of a prompt."""

from collections.abc import Iterator

from agent.prompts import tokens
from agent.prompts.evidence import Evidence, Inquiry
from agent.scope import Kind, ScopePlan, plan_scope
from catalog.info import EntityInfo, MetricInfo, SourceInfo

TABLES_FIRST = 3  # of so many targets; the others' tables look the same
FOR_ONE = "## Scope\nSelect the target's name as the first column, so that its result can be told from the others'."
GENERAL = "The question names none of the entities below. If it needs one and the thread does not say which, ask."
TARGETED = (
    "If it asks for data, call entity_metric_lookup (a metric below, on one day) or else fewshot_nl2sql, once for all "
    "targets. The user is shown each target's state. Never put 0, or another entity, in place of a missing target."
)


def section(inquiry: Inquiry, budget: int) -> Evidence:
    sources = [source for source in inquiry.sources if source.entities]
    if not sources:
        return Evidence()
    metrics = [_metric(metric) for source in sources for metric in source.role_metrics]
    if inquiry.target:
        return Evidence("\n".join(tokens.leading([FOR_ONE, *metrics], budget)))
    plan = plan_scope(inquiry.access, inquiry.question, inquiry.source)
    listed = [(each.source, each.entity) for each in plan.targets]
    listed = listed or [(source, entity) for source in sources for entity in source.entities]
    lines = tokens.leading([*_summary(plan), *metrics, *(_entity(*each) for each in listed)], budget)
    tables = [pk for task in plan.tasks[:TABLES_FIRST] for pk in task.entity.tables.values()]
    return Evidence("\n".join(lines), tables)


def _summary(plan: ScopePlan) -> Iterator[str]:
    yield f"## Scope plan: {plan.kind}"
    yield GENERAL if plan.kind is Kind.NONE else TARGETED
    if plan.unmatched:
        yield f"Not in the catalog: {', '.join(plan.unmatched)}"


def _metric(metric: MetricInfo) -> str:
    where = f" WHERE {metric.filter}" if metric.filter else ""
    dated = f", dated by {metric.date_column}" if metric.date_column else ""
    dated += " (YYYYMMDD)" if metric.compact_date else ""
    names = " / ".join([metric.name, *metric.synonyms])
    return " ".join(f"metric {names} on role {metric.role}: {metric.aggregate}{where}{dated}".split())


def _entity(source: SourceInfo, entity: EntityInfo) -> str:
    tables = ", ".join(f"{role}={source.short_name(source.tables[pk])}" for role, pk in entity.tables.items())
    return f"- {entity.key} ({entity.name}): {(tables or 'no data') if entity.supported else 'not supported'}"
