"""What the plan does in a turn, on each route."""

from agent import nlq
from agent.entities.plan import plan_of_query, plan_scope
from agent.journal.writer import Journal
from agent.models import Turn
from agent.models.chat import Citation
from agent.nlq.answers import how_read
from agent.nlq.language import language_named
from agent.prompts.sections import default_for
from agent.routes.calls import show_findings
from agent.text2sql.entity_answers import compute_metrics
from agent.text2sql.entity_tasks import Outcome, State, doubts, report, unanswerable
from agent.tool_registry import ToolContext
from governance.access import Access, On


def answer_certified(context: ToolContext, journal: Journal, answer: nlq.Certified) -> None:
    language = journal.turn.language
    journal.set(route=Turn.Route.CERTIFIED)
    plan = plan_of_query(context.access, journal.turn.message, answer.query)
    findings = compute_metrics(context, plan, answer.query)
    show_findings(journal, findings)
    journal.paragraph(how_read(answer.query, language_named(language), answer.default_path))
    journal.conclude(
        Turn.Confidence.HIGH if any(result.rows for result in findings.results) else Turn.Confidence.LOW,
        reading=answer.reading,
        suggestions=nlq.follow_ups(context.access, answer, language),
    )


def report_unanswerable(access: Access, journal: Journal) -> None:
    """Say which of the question's targets are unknown or unsupported, unless a tool's report has."""
    turn = journal.turn
    outcomes = unanswerable(plan_scope(access, turn.message, turn.source))
    if unsaid := [each for each in outcomes if report([each]) not in turn.text]:
        journal.paragraph(report(unsaid))


def account_for_targets(access: Access, journal: Journal) -> bool:
    """End a model's answer. Return whether every target that the question names has a result."""
    turn = journal.turn
    plan = plan_scope(access, turn.message, turn.source)
    read = {pk for result in journal.results if result.sql for pk in On.TABLE.ids(result.fingerprint)}
    if (path := default_for(access, turn.message, turn.source)) and path.table_id in read:
        journal.cite(Citation(kind="path", title=path.name, link=""))
    # A table that is no entity's may hold rows for all of them.
    owned = {pk for source in access.sources.values() for e in source.entities for pk in e.tables.values()}
    passed_over = [
        Outcome(task.entity, State.NO_DATA)
        for task in (plan.tasks if read and read <= owned else ())
        if read.isdisjoint(task.entity.tables.values())
    ]
    report_unanswerable(access, journal)
    if missing := doubts(passed_over + unanswerable(plan)):
        journal.doubt(*missing)
    return not missing
