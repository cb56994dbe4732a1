"""Finds the metrics that a question means: by name, by the noun that one counts, or by a verb."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, product
from math import prod

from agent.nlq.grammar import ANY, COUNTS, Slots, Wanted, require
from agent.nlq.language import counted_nouns, is_a, is_named_as_count
from agent.nlq.tokens import TokenType
from catalog.errors import Invalid
from catalog.info import NO_TABLE, DimensionInfo, Format, MetricInfo, SourceInfo, derived
from catalog.semantic.definitions import is_dated, ratio_of, why_not_summed
from catalog.semantic.entities import bound_metrics
from catalog.semantic.expressions import Aggregation, aggregation_of
from catalog.semantic.query import Filter, TermFilter
from catalog.text.normalize import plural, spell

MAX_COMBINATIONS = 500
_JOINING_DATE = re.compile("join|sign(ed)?_?up|hire|since|가입|입사", re.IGNORECASE)


class AmbiguousError(Exception):
    """There are several readings, and they cannot be listed."""


@derived(maxsize=4096)
def aggregation(metric: MetricInfo, source: SourceInfo) -> Aggregation:
    if metric.formula:
        return Aggregation.OTHER if why_not_summed(metric, source) else Aggregation.SUM
    for bound in bound_metrics(metric, source) if metric.kind else [metric]:
        with suppress(Invalid):  # this entity's table lacks a column, or hides it
            return aggregation_of(bound, source)
    return Aggregation.OTHER


def counts(metric: MetricInfo, source: SourceInfo) -> bool:
    """A sum is a count if a steward calls it one: "number of clicks"."""
    own = aggregation(metric, source)
    return own is Aggregation.COUNT or (own is Aggregation.SUM and (is_named_as_count(metric) or is_a(metric, "units")))


def counts_rows(metric: MetricInfo, source: SourceInfo) -> bool:
    return aggregation(metric, source) is Aggregation.COUNT and "distinct" not in metric.aggregate.lower()


def is_selective(metric: MetricInfo) -> bool:
    """Whether it is of some special rows, such as the late orders, and not of all but the void ones."""
    return bool(metric.filter) and not re.fullmatch(r"\S+ *((<>|!=) *'[^']*'|NOT IN *\([^()]*\))", metric.filter, re.I)


def is_head_count(metric: MetricInfo, source: SourceInfo) -> bool:
    """Whether it counts those who stay, such as members, by the day on which each arrived."""
    return (
        bool(metric.date_column)
        and not metric.kind
        and not metric.balance
        and (is_a(metric, "population") or bool(_JOINING_DATE.search(metric.date_column)))
        and not (is_a(metric, "arrivals") or is_a(metric, "activity"))
        and counts_rows(metric, source)
    )


def counts_arrivals(metric: MetricInfo, source: SourceInfo) -> bool:
    return bool(metric.date_column) and is_a(metric, "arrivals") and not metric.filter and counts_rows(metric, source)


@derived(maxsize=256)
def metrics_that_are(source: SourceInfo, concept: str) -> tuple[MetricInfo, ...]:
    return tuple(each for each in source.metrics if not each.input_only and is_a(each, concept))


@derived(maxsize=256)
def dimensions_that_are(source: SourceInfo, concept: str) -> tuple[DimensionInfo, ...]:
    return tuple(each for each in source.dimensions if is_a(each, concept))


@derived(maxsize=64)
def _own(source: SourceInfo) -> frozenset[MetricInfo]:
    return frozenset(source.metrics)


@derived(maxsize=1024)
def _as_percent(ratio: MetricInfo) -> MetricInfo:
    return replace(ratio, format=Format("percent"))


def metric_choices(slots: Slots, source: SourceInfo) -> list[tuple[MetricInfo, ...]]:
    """Names mean metrics of one table if they can, and otherwise of several."""
    if not slots.metrics:
        return [(each,) for each in _unnamed(slots, source)]
    named = [list(_meanings(wanted, slots, source)) for wanted in slots.metrics]
    if prod(map(len, named)) > MAX_COMBINATIONS:
        raise AmbiguousError
    choices = [tuple(dict.fromkeys(chain(*chosen))) for chosen in product(*named)]
    choices = [each for each in choices if all(_has_its_actual(metric, each) for metric in each)]
    return [each for each in choices if len({metric.table_id for metric in each} - {NO_TABLE}) < 2] or choices


def _has_its_actual(metric: MetricInfo, chosen: tuple[MetricInfo, ...]) -> bool:
    """In "orders vs target", the target is not that of revenue."""
    actuals = [each.id for each in chosen if not (each.uploaded or each.ratio)]
    return not (metric.target_of and actuals) or metric.target_of in actuals


def _meanings(wanted: Wanted, slots: Slots, source: SourceInfo) -> Iterator[tuple[MetricInfo, ...]]:
    metrics = [each for each in _named(wanted, slots, source) if _goes_with_verb(each, slots, source)]
    if wanted.over:
        # "Per" divides by a number of things. A ratio of averages is no average.
        pairs = list(product(metrics, _named(wanted.over, slots, source)))
        if (
            wanted.over.word.role is TokenType.PER_ROW
        ):  # a row that takes its date from another may be only a line of it
            rows = [each for each in source.offered_metrics if each.table_id and counts_rows(each, source)]
            pairs = [(a, b) for a, b in product(metrics, rows) if (a.date, a.filter) == (b.date, b.filter)]
            pairs = [(a, b) for a, b in pairs if a is not b and a.table_id == b.table_id == a.date[0]]
        for above, below in pairs:
            adds_up = Aggregation.OTHER not in (aggregation(above, source), aggregation(below, source))
            if adds_up and (
                counts(below, source) or not slots.has(TokenType.PER_SUFFIX, TokenType.PER) or wanted.percent
            ):
                yield (_as_percent(ratio_of(above, below)) if wanted.percent else ratio_of(above, below),)
        return
    if slots.has(TokenType.AVERAGE):
        metrics = [each for each in metrics if re.match(r"(round\()?avg\(", each.aggregate, re.IGNORECASE)]
    if slots.share and not slots.has(TokenType.SHARE, TokenType.CHANGE, TokenType.OVER):
        # "Percent of late orders by shipper" may be of each shipper's own orders.
        metrics = [each for each in metrics if not (is_selective(each) and counts(each, source))]
    if slots.has(TokenType.MONEY):
        metrics = [each for each in metrics if not counts(each, source)]
    if slots.has(TokenType.DATA):  # "marketing data" asks for all of a table's metrics of that name, side by side
        yield from (tuple(m for m in metrics if m.table_id == pk) for pk in {each.table_id for each in metrics})
    else:
        yield from ((each,) for each in metrics)


def _named(wanted: Wanted, slots: Slots, source: SourceInfo) -> list[MetricInfo]:
    if wanted.word.role is TokenType.UNITS:  # with no verb and no dates, they may be those in stock
        were_sold = slots.verb or slots.times or slots.by_metric or any(each.over for each in slots.metrics)
        return list(metrics_that_are(source, "units")) if were_sold else []
    if wanted.word.counted and wanted.aggregations == ANY and slots.has(TokenType.AGAIN, TokenType.ALSO):
        return []  # "what about products?" may ask to group by them
    found = [each for each in wanted.candidates if _own(source) >= set(each.ratio or [each])]
    found = [each for each in found if fits(each, source, wanted)]
    return [each for each in found if not wanted.word.implied or counts(each, source)]


def fits(metric: MetricInfo, source: SourceInfo, wanted: Wanted) -> bool:
    if wanted.aggregations == ANY or aggregation(metric, source) in wanted.aggregations:
        return True
    return Aggregation.COUNT in wanted.aggregations and counts(metric, source)


def _goes_with_verb(metric: MetricInfo, slots: Slots, source: SourceInfo) -> bool:
    """A verb tells of events, so "tracks we sold" is not the size of the catalog."""
    if not slots.verb:
        return True
    if not is_dated(metric, source) or is_head_count(metric, source):
        return False
    if any(metric.date_column not in columns for columns in slots.date_columns):
        return False
    concepts = {"sell": ("revenue", "units"), "buy": ("revenue", "units", "orders"), "use": ()}.get(slots.verb)
    if slots.verb == "spend":
        return not counts(metric, source) and (not is_a(metric, "revenue") or _involves(slots, "buyer"))
    return concepts is None or any(is_a(metric, each) for each in concepts)


def _involves(slots: Slots, concept: str) -> bool:
    filters = (f for each in slots.conditions for f in each.choices if isinstance(f, Filter))
    nouns = (dimension for each in slots.nouns for dimension in each.meaning)
    return any(is_a(each, concept) for each in chain(*slots.dimensions, nouns, (f.dimension for f in filters)))


def _unnamed(slots: Slots, source: SourceInfo) -> Sequence[MetricInfo]:
    if slots.has(TokenType.AVERAGE):
        return ()
    if not slots.verb or slots.verb == "happen":
        return _counting_term(slots, source)
    revenue, units, orders = (metrics_that_are(source, each) for each in ("revenue", "units", "orders"))
    bounds = {each.number.unit for each in slots.bounds}
    if slots.verb == "earn" or slots.verb == "spend":
        # "How much did we spend" is about costs, and "what did our staff earn" about pay.
        fitting = _involves(slots, "buyer") if slots.verb == "spend" else not slots.has(*COUNTS) or slots.counted
        fitting = fitting and not _involves(slots, "seller")
        return revenue if fitting and "count" not in bounds else ()
    if slots.verb == "use" or (slots.verb == "buy" and not _involves(slots, "buyer")):  # we may be the buyers
        return ()
    if slots.has(TokenType.MONEY, TokenType.HOW_MUCH) or bounds - {"", "count"}:
        return revenue
    if slots.verb == "sell" and ((slots.has(*COUNTS) and not slots.counted) or "count" in bounds):
        return units
    if slots.verb == "sell" and not bounds and (slots.rank or slots.has(TokenType.HOW_FAR)):
        return revenue if _involves(slots, "seller") or _involves(slots, "buyer") else units or revenue
    if slots.rank or slots.bounds or slots.has(TokenType.HOW_FAR, *COUNTS):
        several = [*revenue, *units, *(orders if slots.verb == "buy" else ())]
        require(len(several) > 1)  # they are offered as choices
        return several
    return ()


def _counting_term(slots: Slots, source: SourceInfo) -> list[MetricInfo]:
    """ "How many large orders" counts the orders that the glossary calls large."""
    terms = [f.term for each in slots.conditions if not each.negated for f in each.choices if isinstance(f, TermFilter)]
    if not slots.has(*COUNTS):
        return []
    if kinds := [f for each in slots.conditions if each.plural and each.lead is TokenType.VALUE for f in each.choices]:
        # "How many cats" counts the rows that have a species.
        tables = {f.dimension.table_id for f in kinds if isinstance(f, Filter) and not f.dimension.key_column}
        whole = (m for m in source.metrics if m.table_id in tables and not m.filter and not m.input_only)
        if found := [m for m in whole if counts_rows(m, source) and slots.conditions[0].first == 1 and not slots.verb]:
            return found
    return [
        metric
        for term in terms
        for metric in source.metrics
        if [metric.table_id] == list(term.reads) and not metric.filter and counts_rows(metric, source)
        if any(spell(name).text.endswith(tuple(counted_nouns(metric))) for name in (term.name, *term.synonyms))
    ]


def sold(dimension: DimensionInfo, source: SourceInfo) -> list[MetricInfo]:
    """Return the metrics that a steward has called so many of these sold: "tracks sold" for the track."""
    wanted = {f"{plural(name.lower())} sold" for name in (dimension.name, *dimension.synonyms)}
    return [each for each in source.metrics if wanted & {name.lower() for name in (each.name, *each.synonyms)}]
