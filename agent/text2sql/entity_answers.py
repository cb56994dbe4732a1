"""Answers a question for one entity, from a role metric or with SQL that the model writes."""

from dataclasses import asdict, replace
from functools import partial

from django.utils import translation

from agent.entities.plan import ScopePlan, Task
from agent.markdown import as_text
from agent.nlq.answers import headlines
from agent.nlq.language import language_named
from agent.prompts.grounding import SECTIONS, Section
from agent.text2sql.entity_tasks import Outcome, State, merge, run_tasks
from agent.text2sql.nl2sql import write_and_run
from agent.tool_registry import Findings, ToolContext
from catalog.errors import Cancelled, StewardError
from catalog.semantic.display import cell_text
from catalog.semantic.entities import bind
from catalog.semantic.names import entity_dimension
from catalog.semantic.query import Filter, MetricQuery, Scope
from governance.gateway import QueryResult

CELLS_REPEATED = 4


def compute_metrics(context: ToolContext, plan: ScopePlan, query: MetricQuery, **facts: str) -> Findings:
    """`query` has metrics on one role. Each target's result names the target in its first column."""
    language, source = language_named(translation.get_language()), query.source
    assert query.metrics[0].kind
    kind = entity_dimension(query.metrics[0].kind)

    def compute(context: ToolContext, task: Task) -> Outcome:
        metrics = tuple(filter(None, (bind(metric, task.entity, source) for metric in query.metrics)))
        if not metrics:
            return Outcome(task.entity, State.NO_TABLE)
        table = source.short_name(source.tables[metrics[0].table_id])
        try:
            own = replace(
                query, dimensions=(kind,), filters=(Filter(kind, (task.entity.key,)),), scope=Scope((task.entity,))
            )
            return replace(Outcome.of(task, context.metrics(language.labels(source)).figures(own)), table=table)
        except Cancelled:
            raise
        except StewardError as error:
            return Outcome(task.entity, State.FAILED, error=error, table=table)

    def figures(result: QueryResult) -> str:
        return ", ".join(headlines(query, result, language, skip=1))

    return merge(context.access, run_tasks(context, plan, compute), figures, **facts)


def write_sql(context: ToolContext, plan: ScopePlan, sections: tuple[Section, ...] = SECTIONS) -> Findings:
    return merge(context.access, run_tasks(context, plan, partial(_write, sections=sections)), _only_row)


def _only_row(result: QueryResult) -> str:
    """The model's SQL need not name its target, so a short result is repeated beside the name."""
    if len(result.rows) > 1 or len(result.columns) > CELLS_REPEATED:
        return ""
    cells = (
        (column, cell_text(cell, asdict(column)) or cell)
        for column, cell in zip(result.columns, result.rows[0], strict=True)
    )
    return ", ".join(f"{as_text(column.name)}: {as_text('NULL' if cell is None else cell)}" for column, cell in cells)


def _write(context: ToolContext, task: Task, sections: tuple[Section, ...]) -> Outcome:
    attempt = write_and_run(context, task.question, target=task.entity, sections=sections)
    if attempt.result:
        outcome = Outcome.of(task, attempt.result)
    else:
        outcome = Outcome(task.entity, State.FAILED, error=attempt.error)
    return replace(outcome, citations=attempt.citations, fingerprint=attempt.fingerprint, level=attempt.level)
