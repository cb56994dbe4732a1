"""Answers "why did it change?" about a curated metric, with no model."""

from django.utils import timezone

from agent.journal.writer import Journal
from agent.models import Turn
from agent.nlq.changes.answers import Explanation
from agent.nlq.changes.attribution import explain_change
from agent.nlq.changes.questions import read_question
from agent.nlq.language import language_named
from agent.routes.certified import previous_reading
from agent.tool_registry import ToolContext
from catalog.semantic.requests import store_query


def answer_why(context: ToolContext, journal: Journal) -> bool:
    turn, today = journal.turn, timezone.localdate(journal.turn.created_at)
    previous = previous_reading(turn)
    question = read_question(
        context.access, journal.question, today=today, source=turn.source, previous=previous, runner=context.metrics()
    )
    if not question:
        return False
    journal.set(route=Turn.Route.CERTIFIED)
    language = language_named(turn.language)
    runner = context.metrics(language.labels(question.query.source))
    change = explain_change(runner, question.query, question.periods, today, prefer=question.prefer)
    explanation = Explanation(change, language, today)
    for result in explanation.results():
        journal.result(result)
    journal.text(explanation.text(question.claimed))
    journal.conclude(Turn.Confidence.HIGH, reading=store_query(change.query))
    return True
