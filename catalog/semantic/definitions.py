"""Reads definitions: a metric as the measures that it is made of, and a condition as the names in it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines import dialect_of
from catalog.errors import Invalid
from catalog.info import NO_TABLE, DimensionInfo, MetricInfo, SourceInfo, derived
from catalog.semantic import names
from catalog.semantic.additivity import why_not_additive
from catalog.semantic.aggregates import aggregate_of, closing, plain_text
from catalog.semantic.calendar import Grain
from catalog.semantic.entities import bound_metrics
from catalog.semantic.expressions import is_aggregate_call, parse_condition, parse_fragment
from catalog.semantic.formulas import (
    MAX_DEPTH,
    Arguments,
    Formula,
    Measure,
    arguments_at,
    built_on_too_much,
    divided,
    input_named,
    name_of,
    operand_table,
    read_formula,
)
from catalog.sql.tokens import END, tokenize


class Column(NamedTuple):
    table_id: int
    name: str


class MetricBy(NamedTuple):
    """In a condition: a metric's figure, over all time, for the row's own member of a dimension."""

    metric: MetricInfo
    here: DimensionInfo  # as the row reaches it
    there: DimensionInfo  # as the metric does


@dataclass(frozen=True, eq=False)
class Operand(MetricInfo):
    """A made-up metric that is a piece of another's formula, such as its denominator."""

    expanded: Formula = ()


# SQL, cut at the names in it.
Fragment = tuple[str | Column | DimensionInfo | MetricBy, ...]


def formula_of(metric: MetricInfo, source: SourceInfo) -> Formula:
    """Raise `Invalid` if the definition names something unknown, or is built on itself."""
    return _expanded(metric, source)[0]


def measures_of(metric: MetricInfo, source: SourceInfo) -> list[Measure]:
    return list(dict.fromkeys(part for part in formula_of(metric, source) if isinstance(part, Measure)))


def inputs_of(metric: MetricInfo, source: SourceInfo) -> frozenset[MetricInfo]:
    """The metrics that its formula is built on, at any depth."""
    return _expanded(metric, source)[1]


def on_tables(metric: MetricInfo, source: SourceInfo) -> list[MetricInfo]:
    """A metric with an aggregate, as it is computed: on its table, or on each entity's that it fits."""
    if not metric.kind or metric.table_id != NO_TABLE:
        return [metric]
    found = []
    for bound in bound_metrics(metric, source):
        with suppress(Invalid):  # a query about that entity says why
            aggregate_of(bound, source)
            found.append(bound)
    return found


def fact_tables(metrics: Sequence[MetricInfo], source: SourceInfo) -> list[int]:
    measures = (measure for metric in metrics for measure in measures_of(metric, source))
    return list(dict.fromkeys(each.table_id for measure in measures for each in on_tables(measure.metric, source)))


def is_dated(metric: MetricInfo, source: SourceInfo) -> bool:
    return all(measure.metric.date_column for measure in measures_of(metric, source))


@derived(maxsize=1024)
def ratio_of(numerator: MetricInfo, denominator: MetricInfo) -> MetricInfo:
    return MetricInfo(0, f"{numerator.name} / {denominator.name}", ratio=(numerator, denominator))


@derived(maxsize=4096)
def why_not_summed(metric: MetricInfo, source: SourceInfo) -> str:
    """Return why its figures for groups or periods do not add up to its figure for them all, or "" if they do."""
    for measure in measures_of(metric, source):
        if measure.window or measure.metric.balance or any(isinstance(shift, Grain) for shift in measure.shifts):
            return _("It is a balance or a running figure, so the same rows count in several periods.")
        for each in on_tables(measure.aggregated, source):
            if fault := aggregate_of(each, source).why_not_additive:
                return fault
    sql = "".join(part if isinstance(part, str) else 'SUM("m0")' for part in formula_of(metric, source))
    return why_not_additive(parse_fragment(sql, source, operand_table(1)))


@derived(maxsize=4096)
def _expanded(metric: MetricInfo, source: SourceInfo) -> tuple[Formula, frozenset[MetricInfo]]:
    inputs: set[MetricInfo] = set()
    return _expand(metric, source, (), inputs), frozenset(inputs)


def _expand(metric: MetricInfo, source: SourceInfo, above: tuple[MetricInfo, ...], inputs: set[MetricInfo]) -> Formula:
    if isinstance(metric, Operand):
        return metric.expanded
    if metric in above:
        cycle = " → ".join(each.name for each in (*above[above.index(metric) :], metric))
        raise Invalid(_("A metric cannot be built on itself: %(cycle)s.") % {"cycle": cycle}, code="metric_cycle")
    if len(above) > MAX_DEPTH:
        raise built_on_too_much(above[0])
    if above:
        inputs.add(metric)

    def expand(other: MetricInfo) -> Formula:
        return _expand(other, source, (*above, metric), inputs)

    if metric.ratio:
        formula = divided(expand(metric.ratio[0]), expand(metric.ratio[1]), source)
    elif metric.formula:
        formula = read_formula(metric, source, expand)
    else:
        return (Measure(metric),)
    return formula if metric.empty_value is None else ("COALESCE(", *formula, f", {metric.empty_value})")


def conditions_of(measure: Measure, source: SourceInfo) -> list[Fragment]:
    """Its metric must be on a table."""
    metric = measure.metric
    own = [_condition(metric.filter, source, metric.table_id, columns_first=True)] if metric.filter else []
    return own + [_condition(each, source, metric.table_id, columns_first=False) for each in measure.conditions]


@derived(maxsize=4096)
def _condition(sql: str, source: SourceInfo, table_id: int, *, columns_first: bool) -> Fragment:
    """A name in it is a column of the table, or a dimension that the table reaches."""
    text, table = plain_text(sql, source), source.tables[table_id]
    tokens = [*tokenize(text, dialect_of(source))[1], END]
    found: dict[tuple[int, int], Column | DimensionInfo | MetricBy] = {}
    for place, token in enumerate(tokens):
        if token.key == "metric_by" and tokens[place + 1].key == "(":
            found[token.start, tokens[closing(tokens, place + 1)].end] = _metric_by(
                arguments_at(tokens, place + 1), source, table_id
            )

    def other(reference: exp.Column, span: tuple[int, int]) -> bool:
        """Whether it names something other than a column."""
        if any(start <= span[0] < end for start, end in found):
            return True
        is_column = reference.table or table.find_column(reference.name)
        if is_column and (columns_first or reference.table or not names.bearers(source.dimensions, reference.name)):
            return False
        try:
            part = names.bearers(names.DATE_PARTS, reference.name)
            found[span] = part[0] if part else names.dimension_at(source, table_id, reference.name)
        except Invalid:
            if is_column or (columns_first and not names.bearers(source.dimensions, reference.name)):
                return False
            raise
        return True

    columns = parse_condition(text, source, [table], other).find_all(exp.Column)
    return cut(text, found | {c.meta["span"]: Column(table_id, c.name) for c in columns if "span" in c.meta})


def _metric_by(arguments: Arguments, source: SourceInfo, table_id: int) -> MetricBy:
    if len(arguments) != 2:
        raise Invalid(_("Write it as %(usage)s.") % {"usage": "metric_by(metric, dimension)"})
    metric, name = input_named(source, name_of(arguments[0])), name_of(arguments[1])
    for measure in measures_of(metric, source):
        if "metric_by" in " ".join([measure.metric.filter, *measure.conditions]).lower():
            raise Invalid(_("A metric inside a condition cannot have another inside its own."), code="metric_cycle")
    there = names.find_dimension(source, fact_tables([metric], source), name)
    return MetricBy(metric, names.dimension_at(source, table_id, name), there)


@derived(maxsize=4096)
def row_fragment(sql: str, source: SourceInfo, table_ids: tuple[int, ...]) -> Fragment:
    """For a dimension's expression or a term's condition, which name only columns."""
    text = plain_text(sql, source)
    tree = parse_fragment(text, source, *(source.tables[pk] for pk in table_ids))
    if tree.find(exp.Window) or any(map(is_aggregate_call, tree.walk())) or not tree.find(exp.Column):
        raise Invalid(_("The expression must give one value for each row, from the row's own columns."))
    columns = (column for column in tree.find_all(exp.Column) if "span" in column.meta)
    return cut(text, {column.meta["span"]: Column(column.meta["table_id"], column.name) for column in columns})


def cut(text: str, found: Mapping[tuple[int, int], Column | DimensionInfo | MetricBy]) -> Fragment:
    parts: list[str | Column | DimensionInfo | MetricBy] = ["("]
    place = 0
    for (start, end), part in sorted(found.items(), key=lambda item: item[0]):
        parts += [text[place:start], part]
        place = end
    return (*parts, text[place:], ")")


def dimensions_of(source: SourceInfo, metric: MetricInfo) -> list[DimensionInfo]:
    """Return those that it can be grouped or filtered by."""
    first, *others = [names.dimensions_at(source, pk) for pk in fact_tables([metric], source)] or [[]]
    return [each for each in first if all(any(each.name == d.name for d in theirs) for theirs in others)]
