"""The answer to a question that is not certified, when no model is connected."""

from django.utils.translation import gettext as _

from agent import certified, select_ai
from agent.calls import show_findings
from agent.journal import Journal
from agent.lookups import look_up
from agent.models import Turn
from agent.page_context import read_context
from agent.page_context.suggestions import certified_questions
from agent.prompts.examples import citation
from agent.scope.turns import report_unanswerable
from agent.similar import similar_questions
from agent.tools.registry import ToolContext
from fewshot.retrieval import nearest_examples
from governance.access import Access


def answer_without_model(context: ToolContext, journal: Journal) -> None:
    turn, access = journal.turn, context.access
    if found := look_up(access, turn.message, turn.language):
        text, citations, fingerprint = found
        journal.depend_on(fingerprint)
        journal.cite(*citations)
        journal.text(text)
        journal.conclude(Turn.Confidence.MEDIUM, route=Turn.Route.NONE)
    elif source := select_ai.source_with_profile(context):
        show_findings(journal, select_ai.answer(context, source, turn.message))
        journal.paragraph(_("This is the result of the query that Oracle Select AI wrote for your question."))
        report_unanswerable(access, journal)
        journal.conclude(Turn.Confidence.MEDIUM, route=Turn.Route.MODEL)
    else:
        _decline(access, journal)


def _decline(access: Access, journal: Journal) -> None:
    turn = journal.turn
    if not access.sources:
        journal.paragraph(_("No data has been granted to you yet. Ask an admin for access; admins need a grant too."))
        journal.conclude(Turn.Confidence.LOW, route=Turn.Route.NONE)
        return

    report_unanswerable(access, journal)
    journal.paragraph(
        _(
            "I can't answer that. No model is connected, so I answer only questions that are made entirely of "
            "curated metrics, dimensions and dates."
        )
    )
    if examples := nearest_examples(access, turn.message, turn.source):
        journal.depend_on(access.fingerprint(table for example in examples for table in example.needs))
        journal.cite(*map(citation, examples))
        journal.paragraph(_("You can also open an approved example that is like your question, and run it."))
    journal.paragraph(
        _("For open questions, an admin can connect a model under **Admin → Models**, or set `STEWARD_MODEL`.")
    )
    nearest = certified.nearest(access, turn.message, turn.language, source=turn.source)
    if (page := read_context(access, turn.context)).source:
        nearest = certified_questions(access, page, turn.language, turn.source)[: len(nearest)] or nearest
    if nearest := list(dict.fromkeys([*similar_questions(access, turn, examples=False), *nearest])):
        journal.paragraph(_("The nearest questions that I can answer are below."))
    journal.conclude(Turn.Confidence.LOW, route=Turn.Route.NONE, suggestions=nearest)
