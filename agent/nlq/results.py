"""Runs a certified query. What the data holds decides which periods it has, and whether its leader is tied."""

from dataclasses import replace
from datetime import date
from itertools import pairwise

from agent.nlq.connections import Query
from agent.nlq.figures import passes_zero
from agent.nlq.metrics import aggregation, counts
from catalog.semantic.calendar import Grain, Period
from catalog.semantic.compiler import Compiled
from catalog.semantic.expressions import Aggregation
from catalog.semantic.query import MetricQuery, RecordQuery
from catalog.semantic.records import write_records
from governance.gateway import QueryResult
from governance.metrics.queries import MetricRunner


def run(query: Query, runner: MetricRunner, today: date, compiled: Compiled | None = None) -> tuple[QueryResult, bool]:
    """Return the result, and whether a row that a ranking of one left out equals the row that it kept."""
    if isinstance(query, RecordQuery):
        found = runner.records(query, today, compiled)
        return replace(found, query=None if query.counted else write_records(query)), False
    rank, grain = query.rank, query.grain if not query.dimensions else None
    aside = replace(runner, actor=replace(runner.actor, metered=False))  # one question counts once
    adds_up = all(aggregation(each, query.source) is not Aggregation.OTHER for each in query.metrics)
    lowest = bool(rank and rank.limit and not rank.descending)
    if grain and (lowest or any(map(passes_zero, query.thresholds))):
        # An empty period is the lowest of all, and one that has only begun is no rival to whole ones.
        every = aside.figures(MetricQuery(query.source, query.metrics[:1], grain=grain, period=query.period), today)
        unfinished = getattr(every.columns[0], "unfinished", None)
        starts = [each for each in _starts(every) if str(each) != unfinished]
        if starts and not every.truncated:
            query, compiled = replace(query, period=_spanning(starts, grain, query.period), fill=adds_up), None
    found = runner.figures(query, today, compiled)
    if grain and adds_up and not (rank or query.thresholds or query.compare or found.truncated):
        starts = _starts(found)
        if any(grain.span.after(start) != following for start, following in pairwise(starts)):
            filled = aside.figures(replace(query, period=_spanning(starts, grain, query.period), fill=True), today)
            found = found if filled.truncated else filled
    tied = False
    if rank and rank.limit == 1 and not rank.per and found.rows and (lowest or counts(query.metrics[0], query.source)):
        two = aside.figures(replace(query, rank=replace(rank, limit=2)), today).rows
        tied = len(two) == 2 and two[0][1] == two[1][1]
    return found, tied


def _starts(result: QueryResult) -> list[date]:
    return [date.fromisoformat(str(row[0])[:10]) for row in result.rows if row[0]]


def _spanning(starts: list[date], grain: Grain, asked: Period | None) -> Period:
    """Before the data begins and after it ends, a period is unknown rather than empty."""
    start = max(min(starts), (asked.start if asked else None) or date.min)
    return Period(start, grain.span.after(max(starts))).until(asked.end if asked else None)
