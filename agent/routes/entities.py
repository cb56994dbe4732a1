"""Tells the user which of the entities that a question names got no answer."""

from agent.entities.plan import plan_scope
from agent.journal.writer import Journal
from agent.models.chat import Citation
from agent.prompts.sections import default_for
from agent.text2sql.entity_tasks import Outcome, State, doubts, report, unanswerable
from governance.access import Access, On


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
