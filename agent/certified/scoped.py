"""Readings of questions that name entities."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from agent.certified.query import MetricQuery, Scope
from agent.certified.slots import Slots
from catalog.entities import bound_metrics
from catalog.errors import Invalid
from catalog.expressions import Aggregation, aggregation_of
from catalog.info import EntityKindInfo, MetricInfo, SourceInfo


def about_entities(slots: Slots, source: SourceInfo, previous: MetricQuery | None) -> Iterator[MetricQuery]:
    """Yield each choice of metrics that are on one role, with the targets that are named or else were before."""
    if slots.dimensions or slots.filters or (slots.every and slots.entities):
        return
    choices = [
        [m for m in wanted.candidates if m in source.role_metrics and _aggregation(m, source) in wanted.aggregations]
        for wanted in slots.metrics
    ]
    for metrics in product(*choices) if choices or not previous else [previous.metrics]:
        if len({(metric.kind, metric.role) for metric in metrics}) == 1 and (kind := metrics[0].kind):
            if slots.every or slots.entities:
                scope = _scope(slots, kind)
            else:
                scope = previous.scope if previous and previous.metrics[0].kind is kind else None
            if scope:
                shown = tuple(dict.fromkeys(metrics))
                yield MetricQuery(source, shown, (), slots.grain, (), slots.period, slots.rank, scope)


def is_about_its_entity(query: MetricQuery, slots: Slots) -> bool:
    """An ordinary metric has one table, so it can be asked only of the one entity that has it."""
    if slots.every or len(slots.entities) > 1:
        return False
    table_id = query.metrics[0].table_id
    return all(
        any(not isinstance(each, str) and each.supported and table_id in each.tables.values() for each in name)
        for name in slots.entities
    )


def _scope(slots: Slots, kind: EntityKindInfo) -> Scope | None:
    if slots.every:
        return Scope(everyone=True) if kind in slots.every else None
    meant = [
        next((each for each in name if isinstance(each, str) or each.kind is kind), None) for name in slots.entities
    ]
    entities = tuple(each for each in dict.fromkeys(meant) if each and not isinstance(each, str))
    if None in meant or not entities:
        return None
    return Scope(entities, tuple(each for each in meant if isinstance(each, str)))


def _aggregation(metric: MetricInfo, source: SourceInfo) -> Aggregation:
    for bound in bound_metrics(metric, source):
        with suppress(Invalid):  # this one's table lacks a column, or hides it
            return aggregation_of(bound, source)
    return Aggregation.OTHER
