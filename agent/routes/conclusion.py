"""Ends a model's answer. Confidence and caveats come from what happened, so its words cannot hide a failure."""

from collections.abc import Collection

from django.utils.translation import gettext as _

from agent.journal.writer import Journal
from agent.models import ToolCall, Turn
from agent.routes import cached
from agent.routes.cached import similar_questions
from agent.routes.entities import account_for_targets
from agent.tool_registry import Output, tools_giving
from governance.access import Access


def answering_tools() -> set[str]:
    return tools_giving(Output.QUERY, Output.ANSWER)


def conclude(access: Access, journal: Journal, calls: Collection[ToolCall]) -> None:
    queries = [call for call in calls if call.tool in answering_tools() | tools_giving(Output.VALUES)]
    succeeded = {call.tool for call in calls if not call.error_code}
    # A failure before the last query was open to repair. A look at a column's values repairs nothing.
    answers = [call for call in queries if call.tool in answering_tools()] or queries
    if any(call.error_code for call in queries if call.step >= answers[-1].step):
        journal.doubt(_("A query failed, so this answer may be incomplete."))
    if journal.turn.withheld_sentences:
        journal.doubt(_("Some text was withheld, because its figures could not be traced to the data."))
    searched, read = (succeeded & tools_giving(output) for output in (Output.DOCUMENT_HITS, Output.DOCUMENT))
    if searched and not read and not journal.results:
        journal.doubt(_("This answer is not based on any page of the documents."))

    about_data = queries or journal.results or not calls
    if about_data and account_for_targets(access, journal):
        cached.remember(access, journal, calls)
    answered = (journal.results or succeeded) and not journal.turn.declined
    confidence = Turn.Confidence.MEDIUM if answered else Turn.Confidence.LOW
    journal.conclude(confidence, suggestions=similar_questions(access, journal.turn))
