"""Answers a question that parses as a query on curated metrics, with no model."""

from dataclasses import replace

from django.utils import timezone

from agent import llm, nlq
from agent.entities.plan import plan_of_query, plan_scope
from agent.journal.writer import Journal
from agent.models import Turn
from agent.nlq.answers import how_read
from agent.nlq.language import language_named
from agent.routes.calls import show_findings
from agent.text2sql.entity_answers import compute_metrics
from agent.tool_registry import ToolContext
from governance.access import Access


def answer_certified(context: ToolContext, journal: Journal) -> bool:
    turn, confidence = journal.turn, Turn.Confidence.HIGH
    if not (answer := _certify(turn, context.access)):
        return False
    journal.set(route=Turn.Route.CERTIFIED)
    if answer.query.scope:
        plan = plan_of_query(context.access, turn.message, answer.query)
        findings = compute_metrics(replace(context, source=answer.source), plan, answer.query)
        show_findings(journal, findings)
        journal.paragraph(how_read(answer.query, language_named(turn.language), answer.default_path))
        if not any(result.rows for result in findings.results):
            confidence = Turn.Confidence.LOW
    else:
        found = context.metrics(answer.label).figures(answer.query, timezone.localdate(journal.turn.created_at))
        journal.result(found)
        journal.text(answer.text(found, turn.language))
    journal.conclude(
        confidence, reading=answer.reading, suggestions=nlq.follow_ups(context.access, answer, turn.language)
    )
    return True


def _certify(turn: Turn, access: Access) -> nlq.Certified | None:
    earlier = Turn.objects.filter(thread=turn.thread_id, status=Turn.Status.DONE).exclude(route=Turn.Route.NONE)
    previous = earlier.values_list("reading", flat=True).last() if turn.follows else None
    today = timezone.localdate(turn.created_at)
    # A name that is no entity's may mean something else, which a model can tell. Without one, the rest is answered.
    unmatched = plan_scope(access, turn.message, turn.source).unmatched
    unknown = unmatched if unmatched and not llm.active_model() else ()
    return nlq.certify(
        access, turn.message, today=today, source=turn.source, previous=previous or None, unknown=unknown
    )
