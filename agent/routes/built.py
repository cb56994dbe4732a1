"""Answers a query that was put together in the query builder. Like a certified question, it needs no model."""

from dataclasses import replace

from django.utils import timezone
from django.utils.translation import gettext as _

from agent.journal.writer import Journal
from agent.models import Turn
from agent.nlq.answers import headlines, how_read
from agent.nlq.figures import needs_empty_members
from agent.nlq.language import Language, language_named
from agent.nlq.results import run
from agent.tool_registry import ToolContext
from catalog.semantic.query import MetricQuery, Op, RecordQuery
from catalog.semantic.records import RecordRequest, read_records, store_records
from catalog.semantic.requests import MetricRequest, read_query, store_query
from governance.gateway import QueryResult
from governance.metrics.queries import vocabulary_of


def answer_built(context: ToolContext, journal: Journal) -> bool:
    turn = journal.turn
    if not turn.command.get("built"):
        return False
    given, today = turn.command["arguments"], timezone.localdate(turn.created_at)
    vocabulary = vocabulary_of(context.access, given.get("source") or context.source)
    query: MetricQuery | RecordQuery
    if "list" in given:
        query = read_records(RecordRequest.model_validate(given), vocabulary, today)
        reading = store_records(query)
    else:
        query = read_query(MetricRequest.model_validate(given), vocabulary, today)
        query = replace(query, fill=query.fill or needs_empty_members(query))
        reading = store_query(query)
    language = language_named(turn.language)
    journal.set(route=Turn.Route.CERTIFIED)
    found, tied = run(query, context.metrics(language.labels(query.source)), today)
    journal.result(found)
    if isinstance(query, MetricQuery) and (missing := _entities_without_rows(query, found, language)):
        journal.doubt(_("This answer has no figures for: %(targets)s.") % {"targets": ", ".join(missing)})
    journal.text("\n\n".join([*headlines(query, found, language, tied=tied), how_read(query, language, None)]))
    journal.conclude(Turn.Confidence.HIGH, reading=reading)
    return True


def _entities_without_rows(query: MetricQuery, found: QueryResult, language: Language) -> list[str]:
    """Those that were asked for by name and grouped by. A missing row must not pass for a 0."""
    if query.rank or query.thresholds or found.truncated:
        return []
    missing = []
    for each in query.dimension_filters:
        if each.dimension.kind and each.dimension in query.dimensions and each.op is Op.EQ and not each.negated:
            shown = {row[bool(query.grain) + query.dimensions.index(each.dimension)] for row in found.rows}
            labels = (language.entity_label(entity) for entity in query.source.entities if entity.key in each.values)
            missing += [label for label in labels if label not in shown]
    return missing
