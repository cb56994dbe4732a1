"""Answers a metric query that was put together in the query builder. Like a certified question, it needs no model."""

from django.utils import timezone

from agent.journal.writer import Journal
from agent.models import Turn
from agent.nlq.answers import headlines
from agent.nlq.language import language_named
from agent.tool_registry import ToolContext
from catalog.semantic.requests import MetricRequest, read_query, store_query
from governance.metrics.queries import vocabulary_of


def answer_built(context: ToolContext, journal: Journal) -> bool:
    turn = journal.turn
    if not turn.command.get("built"):
        return False
    request, today = MetricRequest.model_validate(turn.command["arguments"]), timezone.localdate(turn.created_at)
    query = read_query(request, vocabulary_of(context.access, request.source or context.source), today)
    language = language_named(turn.language)
    journal.set(route=Turn.Route.CERTIFIED)
    found = context.metrics(language.labels(query.source)).figures(query, today)
    journal.result(found)
    journal.text("\n\n".join(headlines(query, found, language)))
    journal.conclude(Turn.Confidence.HIGH, reading=store_query(query))
    return True
