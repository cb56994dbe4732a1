"""Answers a question that parses as a query on curated metrics, with no model."""

from dataclasses import replace
from typing import Any

from django.utils import timezone

from agent import llm, nlq
from agent.entities.plan import plan_of_query, plan_scope
from agent.journal.writer import Journal
from agent.models import Turn
from agent.nlq.answers import how_read
from agent.nlq.language import language_named
from agent.nlq.results import run
from agent.routes.calls import show_findings
from agent.text2sql.entity_answers import compute_metrics
from agent.tool_registry import ToolContext
from catalog.semantic.query import MetricQuery


def answer_certified(context: ToolContext, journal: Journal) -> bool:
    turn, confidence = journal.turn, Turn.Confidence.HIGH
    if not (answer := _certify(turn, context)):
        return False
    journal.set(route=Turn.Route.CERTIFIED)
    if isinstance(answer.query, MetricQuery) and answer.query.scope:
        plan = plan_of_query(context.access, turn.message, answer.query)
        findings = compute_metrics(replace(context, source=answer.source), plan, answer.query)
        show_findings(journal, findings)
        journal.paragraph(how_read(answer.query, language_named(turn.language), answer.default_path))
        if not any(result.rows for result in findings.results):
            confidence = Turn.Confidence.LOW
    else:
        today = timezone.localdate(turn.created_at)
        found, tied = run(answer.query, context.metrics(answer.label), today, answer.compiled)
        journal.result(found)
        journal.text(answer.text(found, turn.language, tied=tied))
    journal.conclude(
        confidence, reading=answer.reading, suggestions=nlq.follow_ups(context.access, answer, turn.language)
    )
    return True


def previous_reading(turn: Turn) -> dict[str, Any] | None:
    """A follow-up refines the message just before it, and so nothing if that was declined or failed."""
    earlier = Turn.objects.filter(thread=turn.thread_id, created_at__lte=turn.created_at).exclude(pk=turn.pk)
    last = earlier.values_list("status", "reading").last() if turn.follows else None
    return last[1] or None if last and last[0] == Turn.Status.DONE else None


def _certify(turn: Turn, context: ToolContext) -> nlq.Certified | None:
    access, previous = context.access, previous_reading(turn)
    today = timezone.localdate(turn.created_at)
    # A name that is no entity's may mean something else, which a model can tell. Without one, the rest is answered.
    unmatched = plan_scope(access, turn.message, turn.source).unmatched
    unknown = unmatched if unmatched and not llm.active_model() else ()
    return nlq.certify(
        access,
        turn.message,
        today=today,
        source=turn.source,
        previous=previous,
        unknown=unknown,
        runner=context.metrics(),
    )
