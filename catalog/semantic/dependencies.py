"""The stored columns that a definition reads. Who may see it, its lineage and what breaks it all follow from these."""

from collections.abc import Iterator

from django.utils.translation import gettext as _

from catalog.errors import Invalid
from catalog.info import DimensionInfo, MetricInfo, SourceInfo, derived
from catalog.semantic.aggregates import aggregate_of
from catalog.semantic.definitions import Column, MetricBy, conditions_of, measures_of, on_tables, row_fragment
from catalog.semantic.formulas import Measure
from catalog.semantic.joins import routes_to


@derived(maxsize=8192)
def metric_reads(metric: MetricInfo, source: SourceInfo) -> frozenset[Column]:
    """A table that is only counted has a column with no name. Raise `Invalid` if the definition does not hold."""
    return frozenset(column for measure in measures_of(metric, source) for column in _measure_reads(measure, source))


def dimension_reads(dimension: DimensionInfo, source: SourceInfo) -> set[Column]:
    if dimension.table_id not in source.tables:
        raise Invalid(_("This table is no longer in the source."))
    parts = row_fragment(dimension.expression, source, (dimension.table_id,)) if dimension.expression else ()
    own = {Column(dimension.table_id, name) for name in (dimension.column, dimension.key_column) if name}
    return own | {part for part in parts if isinstance(part, Column)}


def _measure_reads(measure: Measure, source: SourceInfo) -> Iterator[Column]:
    for metric in on_tables(measure.metric, source):
        if metric.table_id not in source.tables or metric.date[0] not in source.tables:
            raise Invalid(_("This table is no longer in the source."))
        names = ("", *aggregate_of(metric, source).columns, *metric.balance_per)
        yield from (Column(metric.table_id, name) for name in names)
        if metric.date_column:
            yield from _reached(DimensionInfo(0, metric.date_column, *metric.date), metric.table_id, source)
        for part in (part for each in conditions_of(Measure(metric, measure.conditions), source) for part in each):
            if isinstance(part, Column):
                yield part
            elif isinstance(part, MetricBy):
                yield from metric_reads(part.metric, source)
                yield from _reached(part.here, metric.table_id, source)
                for each in measures_of(part.metric, source):
                    yield from _reached(part.there, each.metric.table_id, source)
            elif isinstance(part, DimensionInfo):
                yield from _reached(part, metric.table_id, source)
    if conversion := measure.conversion:
        yield from _measure_reads(conversion.converted, source)
        for here, there in conversion.keys:
            yield from _reached(here, measure.metric.table_id, source)
            yield from _reached(there, conversion.converted.metric.table_id, source)


def _reached(dimension: DimensionInfo, table_id: int, source: SourceInfo) -> Iterator[Column]:
    dimension = dimension.stand_ins.get(table_id, dimension)
    if dimension.table_id:
        yield from dimension_reads(dimension, source)
        for join in (join for route in routes_to(source, table_id, dimension) for join in route):
            yield from (Column(join.table_id, name) for name in join.columns)
            yield from (Column(join.target_id, name) for name in join.target_columns)
