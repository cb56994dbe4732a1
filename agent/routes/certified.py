"""Answers a question that parses as a query on curated metrics, with no model."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from django.utils import timezone

from agent import llm, nlq
from agent.entities.plan import plan_of_query, plan_scope
from agent.journal.writer import Journal
from agent.models import Turn
from agent.nlq.answers import how_read
from agent.nlq.language import language_named
from agent.nlq.lexicon import lexicon_of
from agent.nlq.questions import Certified, Parsed, certified, parse
from agent.nlq.results import run
from agent.routes.calls import show_findings
from agent.text2sql.entity_answers import compute_metrics
from agent.tool_registry import ToolContext
from catalog.semantic.query import MetricQuery

_parsed: WeakKeyDictionary[Journal, Parsed] = WeakKeyDictionary()


def answer_certified(context: ToolContext, journal: Journal) -> bool:
    parsed, today = parsed_question(context, journal), timezone.localdate(journal.turn.created_at)
    if answer := certified(context.access, parsed.scanner, parsed.readings.queries, today):
        journal.set(route=Turn.Route.CERTIFIED)
        show_answer(context, journal, answer, Turn.Confidence.HIGH)
    return bool(answer)


def show_answer(context: ToolContext, journal: Journal, answer: Certified, confidence: Turn.Confidence) -> None:
    turn = journal.turn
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


def previous_reading(turn: Turn) -> dict[str, Any] | None:
    """A follow-up refines the message just before it, and so nothing if that was declined or failed."""
    earlier = Turn.objects.filter(thread=turn.thread_id, created_at__lte=turn.created_at).exclude(pk=turn.pk)
    last = earlier.values_list("status", "reading").last() if turn.follows else None
    return last[1] or None if last and last[0] == Turn.Status.DONE else None


def parsed_question(context: ToolContext, journal: Journal) -> Parsed:
    """Each route gets the same one, as parsing may look up stored values."""
    if journal not in _parsed:
        turn, access = journal.turn, context.access
        lexicon = lexicon_of(access, turn.source)
        # A name that is no entity's may mean something else, which a model can tell. Without one, the rest is answered.
        if (unmatched := plan_scope(access, journal.question, turn.source).unmatched) and not llm.active_model():
            lexicon = lexicon.with_unknown(unmatched)
        today = timezone.localdate(turn.created_at)
        _parsed[journal] = parse(access, journal.question, lexicon, today, previous_reading(turn), context.metrics())
    return _parsed[journal]
