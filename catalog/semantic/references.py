"""What the names in a definition stand for, so that a change to one definition can be checked against the others."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, TypeVar

from django.utils.translation import gettext as _

from catalog.engines import dialect_of
from catalog.engines.base import quote_name
from catalog.errors import Invalid, StewardError
from catalog.info import DimensionInfo, MetricInfo, SourceInfo
from catalog.semantic import names
from catalog.semantic.definitions import MetricBy, conditions_of, formula_of, inputs_of, measures_of, on_tables
from catalog.semantic.dependencies import metric_reads
from catalog.semantic.formulas import Measure
from catalog.semantic.joins import is_step, routes_to
from catalog.sql.tokens import Edit, splice, tokenize

Definition = MetricInfo | DimensionInfo
D = TypeVar("D", MetricInfo, DimensionInfo)

_MOST_WORDS = 12  # in a name without quotes


class Use(NamedTuple):
    """A metric or a dimension that a definition is built on."""

    id: str  # as `names.id_of` gives it
    route: tuple[int, ...] = ()  # the tables on the way to a dimension


def definitions_in(source: SourceInfo) -> dict[str, Definition]:
    every: tuple[Definition, ...] = (*source.all_metrics, *source.dimensions)
    return {names.id_of(each): each for each in every}


def without(source: SourceInfo, *gone: Definition) -> SourceInfo:
    ids = set(map(names.id_of, gone))

    def kept(things: tuple[D, ...]) -> tuple[D, ...]:
        return tuple(each for each in things if names.id_of(each) not in ids)

    metrics, role_metrics = kept(source.metrics), kept(source.role_metrics)
    return replace(source, metrics=metrics, role_metrics=role_metrics, dimensions=kept(source.dimensions))


def supposing(source: SourceInfo, *things: Definition) -> SourceInfo:
    """Return the source with these in place of the definitions that have their ids."""
    source = without(source, *things)
    metrics = [each for each in things if isinstance(each, MetricInfo)]
    return replace(
        source,
        metrics=tuple(sorted((*source.metrics, *(m for m in metrics if not m.kind)), key=lambda m: m.name)),
        role_metrics=(*source.role_metrics, *(each for each in metrics if each.kind)),
        dimensions=(*source.dimensions, *(each for each in things if isinstance(each, DimensionInfo))),
    )


def uses_of(thing: Definition, source: SourceInfo) -> frozenset[Use]:
    """At any depth. Raise `StewardError` if the definition does not hold."""
    if isinstance(thing, DimensionInfo):
        _check_path(thing, source)
        return frozenset()
    metric_reads(thing, source)
    return frozenset(_uses(thing, source))


def _uses(metric: MetricInfo, source: SourceInfo) -> Iterator[Use]:
    yield from (Use(names.id_of(each)) for each in inputs_of(metric, source))
    for measure, bound in _on_tables(metric, source):
        for part in (part for each in conditions_of(Measure(bound, measure.conditions), source) for part in each):
            if isinstance(part, MetricBy):
                yield Use(names.id_of(part.metric))
                yield from _uses(part.metric, source)
                yield _reached(part.here, bound.table_id, source)
            elif isinstance(part, DimensionInfo):
                yield _reached(part, bound.table_id, source)
        if conversion := measure.conversion:
            for here, there in conversion.keys:
                yield _reached(here, measure.metric.table_id, source)
                yield _reached(there, conversion.converted.metric.table_id, source)


def sql_in(metric: MetricInfo, source: SourceInfo) -> Iterator[str]:
    """Its arithmetic and its conditions as plain SQL, with a column in place of each name."""
    pieces: list[Sequence[object]] = [formula_of(metric, source)]
    for measure, bound in _on_tables(metric, source):
        pieces += conditions_of(Measure(bound, measure.conditions), source)
    for piece in pieces:
        yield "".join(part if isinstance(part, str) else '"x"' for part in piece)


def _on_tables(metric: MetricInfo, source: SourceInfo) -> Iterator[tuple[Measure, MetricInfo]]:
    measures = measures_of(metric, source)
    for measure in (*measures, *(each.conversion.converted for each in measures if each.conversion)):
        yield from ((measure, bound) for bound in on_tables(measure.metric, source))


def _reached(dimension: DimensionInfo, table_id: int, source: SourceInfo) -> Use:
    routes = routes_to(source, table_id, dimension) if dimension.table_id else []
    return Use(names.id_of(dimension), tuple(join.target_id for route in routes for join in route))


def _check_path(dimension: DimensionInfo, source: SourceInfo) -> None:
    if not dimension.via:
        return
    if dimension.table_id not in source.tables:
        raise Invalid(_("This table is no longer in the source."))
    for step in dimension.via:
        if not is_step(source, step):
            leading = (join for join in source.joins if join.target_id == dimension.table_id)
            ways = (j.name or f"{source.short_name(source.tables[j.table_id])}.{j.columns[0]}" for j in leading)
            message = _("%(step)s is not a table, a join's name or a join's table.column. Try: %(choices)s.")
            raise Invalid(message % {"step": step[:100], "choices": names.nearest(step, ways)})
    # From the dimension's own table a path needs no join, unless the table joins itself.
    starts = {
        join.table_id for join in source.joins if join.table_id != dimension.table_id or join.target_id == join.table_id
    }
    starts |= {join.target_id for join in source.joins} - {dimension.table_id}
    if not any(routes_to(source, start, dimension) for start in starts):
        message = _("These steps do not lead to %(table)s. List them in order, starting from the metric's table.")
        raise Invalid(message % {"table": source.tables[dimension.table_id].name})


def renaming(metric: MetricInfo, old: Definition, name: str, source: SourceInfo) -> MetricInfo:
    """Return the metric with `name` wherever it names `old`.

    A column or another definition may share the old name. So each place is tried in a source where `old` has both
    names, and is changed only if the metric still means the same.
    """
    if (meant := _meaning(metric, source)) is None:
        return metric
    both = supposing(source, old, replace(old, name=name, synonyms=()))
    spellings = [name] * (name.isidentifier()) + [quote_name(name)]
    if old.table_id in source.tables:
        spellings.append(quote_name(f"{source.short_name(source.tables[old.table_id])}.{name}"))

    def rewritten(text: str) -> MetricInfo:
        return replace(metric, formula=text) if metric.formula else replace(metric, filter=text)

    def holds(text: str) -> bool:
        return _meaning(rewritten(text), both) == meant

    return rewritten(_respelled(metric.formula or metric.filter, old.name, spellings, holds, source))


def _meaning(metric: MetricInfo, source: SourceInfo) -> object:
    with suppress(StewardError):
        return uses_of(metric, source), metric_reads(metric, source)
    with suppress(StewardError):  # a column has left the source, but its names can still be followed
        return frozenset(map(names.id_of, inputs_of(metric, source))) or None
    return None


def _respelled(text: str, old: str, spellings: list[str], holds: Callable[[str], bool], source: SourceInfo) -> str:
    tokens, key, done = tokenize(text, dialect_of(source))[1], names.key_of(old), len(text)
    for last in reversed(range(len(tokens))):  # from the end, so that earlier tokens keep their places
        for first in range(max(0, last - _MOST_WORDS), last + 1):
            run = tokens[first : last + 1]
            if run[-1].end > done or not all(token.is_name for token in run):
                continue
            written = " ".join(t.text[1:-1].replace('""', '"') if t.kind == "quoted" else t.text for t in run)
            if key in (names.key_of(written), names.key_of(written.rpartition(".")[2])):
                tries = (splice(text, [Edit(run[0].start, run[-1].end, each)]) for each in spellings)
                if found := next(filter(holds, tries), None):
                    text, done = found, run[0].start
    return text
