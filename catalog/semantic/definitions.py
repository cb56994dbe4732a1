"""Expands a metric into its measures: aggregates over one table each, with their conditions and their view of time.

A formula is SQL arithmetic over the names of other metrics, with the functions in `_Formula.FUNCTIONS`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines import dialect_of
from catalog.errors import Invalid
from catalog.info import NO_TABLE, ColumnInfo, DimensionInfo, MetricInfo, SourceInfo, TableInfo, derived
from catalog.semantic import names
from catalog.semantic.additivity import why_not_additive
from catalog.semantic.aggregates import aggregate_of, closing, plain_text, real_division
from catalog.semantic.calendar import Grain, Span
from catalog.semantic.entities import bound_metrics
from catalog.semantic.expressions import is_aggregate_call, parse_condition, parse_fragment
from catalog.sql.dialect import words
from catalog.sql.tokens import END, Token, syntax_error, tokenize
from catalog.sql.types import Kind

MAX_MEASURES = 60  # in one metric, repeats included
MAX_DEPTH = 20  # of metrics built on metrics


class Column(NamedTuple):
    table_id: int
    name: str


class MetricBy(NamedTuple):
    """In a condition: a metric's figure, over all time, for the row's own member of a dimension."""

    metric: MetricInfo
    here: DimensionInfo  # as the row reaches it
    there: DimensionInfo  # as the metric does


# SQL, cut at the names in it.
Fragment = tuple[str | Column | DimensionInfo | MetricBy, ...]


class Window(NamedTuple):
    """The days up to a day that count for it: all of them, unless `span` or `since` is set."""

    span: Span | None = None
    since: Grain | None = None
    # Which stands for a week or a month: its last day (end), the first or last day that has a figure, or their average.
    value: str = "end"


class Conversion(NamedTuple):
    """Each row of `converted` is credited to the latest base event that has the same keys, within `span`."""

    converted: "Measure"
    keys: tuple[tuple[DimensionInfo, DimensionInfo], ...]  # as the base and as `converted` reach each
    span: Span | None


@dataclass(frozen=True)
class Measure:
    metric: MetricInfo  # one that has an aggregate; of a conversion, the base events
    conditions: tuple[str, ...] = ()  # from formulas, besides the metric's own filter
    shifts: tuple[Span | Grain, ...] = ()  # from the day asked about, in turn: back by a span, or to a period's start
    window: Window | None = None
    conversion: Conversion | None = None

    @property
    def aggregated(self) -> MetricInfo:
        return self.conversion.converted.metric if self.conversion else self.metric


# A metric as SQL arithmetic over measures.
Formula = tuple[str | Measure, ...]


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
    return why_not_additive(parse_fragment(sql, source, _operands(1)))


@derived(maxsize=4096)
def _expanded(metric: MetricInfo, source: SourceInfo) -> tuple[Formula, frozenset[MetricInfo]]:
    inputs: set[MetricInfo] = set()
    return _expand(metric, source, (), inputs), frozenset(inputs)


def _expand(metric: MetricInfo, source: SourceInfo, above: tuple[MetricInfo, ...], inputs: set[MetricInfo]) -> Formula:
    if metric in above:
        cycle = " → ".join(each.name for each in (*above[above.index(metric) :], metric))
        raise Invalid(_("A metric cannot be built on itself: %(cycle)s.") % {"cycle": cycle}, code="metric_cycle")
    if len(above) > MAX_DEPTH:
        raise _too_large(above[0])
    if above:
        inputs.add(metric)

    def expand(other: MetricInfo) -> Formula:
        return _expand(other, source, (*above, metric), inputs)

    if metric.ratio:
        formula = _filled('"m0" / "m1"', [expand(each) for each in metric.ratio], source)
    elif metric.formula:
        text = plain_text(metric.formula, source)
        formula = _Formula(metric, text, source, expand).read(tokenize(text, dialect_of(source))[1])
    else:
        return (Measure(metric),)
    return formula if metric.empty_value is None else ("COALESCE(", *formula, f", {metric.empty_value})")


def _too_large(metric: MetricInfo) -> Invalid:
    message = _("%(metric)s is built on more than %(most)d metrics, or more than %(depth)d deep.")
    return Invalid(message % {"metric": metric.name, "most": MAX_MEASURES, "depth": MAX_DEPTH}, code="query_too_large")


def _operands(count: int) -> TableInfo:
    return TableInfo(NO_TABLE, "", "formula", tuple(ColumnInfo(f"m{n}", kind=Kind.DECIMAL) for n in range(count)))


def _filled(template: str, operands: Sequence[Formula], source: SourceInfo) -> Formula:
    """Put the operands in for "m0", "m1" and so on."""
    if template == '"m0"':
        return operands[0]
    table = _operands(len(operands))
    tree = parse_fragment(template, source, table)
    if not operands or tree.find(exp.Window) or any(map(is_aggregate_call, tree.walk())):
        raise Invalid(_("A formula is arithmetic over other metrics, such as revenue / orders, with no aggregate."))
    text, place = real_division(template, source, table), 0
    parts: list[str | Measure] = []
    for token in tokenize(text, dialect_of(source))[1]:
        if token.kind == "quoted":
            operand = operands[int(token.text[2:-1])]
            parts += [text[place : token.start], *(operand if len(operand) == 1 else ("(", *operand, ")"))]
            place = token.end
    return (*parts, text[place:])


def _name(tokens: Sequence[Token]) -> str:
    texts = (token.text[1:-1].replace('""', '"') if token.kind == "quoted" else token.text for token in tokens)
    return " ".join(texts).replace(" . ", ".")


def _input(source: SourceInfo, name: str) -> MetricInfo:
    """Not by a synonym: while its metric is suspended, the name would come to mean another."""
    metric = names.find_metric(source, name)
    if names.key_of(metric.name) not in (names.key_of(name), names.key_of(name.rpartition(".")[2])):
        raise names.unknown_metric(name, [metric.name])
    return metric


def _arguments(tokens: Sequence[Token], opening: int) -> Iterator[Sequence[Token]]:
    start = place = opening + 1
    end = closing(tokens, opening)
    while place <= end:
        if place == end or tokens[place].key == ",":
            yield tokens[start:place]
            start = place + 1
        place = (closing(tokens, place) if tokens[place].key == "(" else place) + 1


Arguments = Sequence[Sequence[Token]]


@dataclass(frozen=True)
class _Formula:
    metric: MetricInfo
    text: str
    source: SourceInfo
    expand: Callable[[MetricInfo], Formula]

    KEYWORDS: ClassVar = words("and as between case else end false in is not null or then true when")

    def read(self, given: Sequence[Token]) -> Formula:
        if sum((token.key == "(") - (token.key == ")") for token in given):
            raise syntax_error(self.text)
        tokens, pieces, operands, place = [*given, END], [], [], 0
        while (token := tokens[place]) is not END:
            calls, end = tokens[place + 1].key == "(", place + 1
            if calls and token.key in self.FUNCTIONS:
                operand, end = (
                    self._call(token.key, list(_arguments(tokens, place + 1))),
                    closing(tokens, place + 1) + 1,
                )
            elif self._is_name(token) and not calls and tokens[place - 1].key not in ("as", "::"):
                while self._is_name(tokens[end]) or tokens[end].key == ".":  # a name may have several words
                    end += 1
                operand = self.expand(_input(self.source, _name(tokens[place:end])))
            else:
                operand = ()
            pieces += [
                " " * (place > 0 and token.start > tokens[place - 1].end),
                f'"m{len(operands)}"' if operand else token.text,
            ]
            operands += [operand] * bool(operand)
            place = end
            if sum(isinstance(part, Measure) for each in operands for part in each) > MAX_MEASURES:
                raise _too_large(self.metric)
        return _filled("".join(pieces), operands, self.source)

    def _is_name(self, token: Token) -> bool:
        return token.is_name and token.key not in self.KEYWORDS

    def _call(self, function: str, arguments: Arguments) -> Formula:
        reader, usage = self.FUNCTIONS[function]
        if not all(arguments) or not usage.partition("[")[0].count(",") < len(arguments) <= usage.count(",") + 1 + 5 * (
            "…" in usage
        ):
            raise Invalid(_("Write it as %(usage)s.") % {"usage": f"{function}({usage})"})
        return reader(self, self.read(arguments[0]), arguments[1:])

    def _word(self, argument: Sequence[Token]) -> str:
        return self.text[argument[0].start : argument[-1].end].strip("'").lower()

    def _choice(self, argument: Sequence[Token], choices: Sequence[str]) -> str:
        if (word := self._word(argument).replace(" ", "_")) not in choices:
            raise Invalid(_("%(word)s is not one of %(choices)s.") % {"word": word, "choices": ", ".join(choices)})
        return word

    def _each(self, formula: Formula, change: Callable[[Measure], Measure], *, dated: bool = True) -> Formula:
        for part in formula:
            if dated and isinstance(part, Measure) and not part.metric.date_column:
                raise undated(part.metric)
        return tuple(change(part) if isinstance(part, Measure) else part for part in formula)

    def _filtered(self, formula: Formula, arguments: Arguments) -> Formula:
        condition = self.text[arguments[0][0].start : arguments[0][-1].end]
        return self._each(formula, lambda each: replace(each, conditions=(*each.conditions, condition)), dated=False)

    def _ago(self, formula: Formula, arguments: Arguments) -> Formula:
        span = Span.read(self._word(arguments[0]))
        return self._each(formula, lambda each: replace(each, shifts=(span, *each.shifts)))

    def _at_start_of(self, formula: Formula, arguments: Arguments) -> Formula:
        grain = Grain(self._choice(arguments[0], list(Grain)))
        return self._each(formula, lambda each: replace(each, shifts=(grain, *each.shifts)))

    def _cumulative(self, formula: Formula, arguments: Arguments, window: Window = Window()) -> Formula:  # noqa: B008
        if arguments:
            window = window._replace(value=self._choice(arguments[0], ["end", "first", "last", "average"]))
        for part in formula:
            if isinstance(part, Measure) and (part.window or part.shifts or part.conversion or part.metric.balance):
                raise Invalid(_("A balance, a conversion, an offset or a running figure cannot be accumulated."))
        return self._each(formula, lambda each: replace(each, window=window))

    def _rolling(self, formula: Formula, arguments: Arguments) -> Formula:
        return self._cumulative(formula, arguments[1:], Window(span=Span.read(self._word(arguments[0]))))

    def _since_start_of(self, formula: Formula, arguments: Arguments) -> Formula:
        return self._cumulative(formula, arguments[1:], Window(since=Grain(self._choice(arguments[0], list(Grain)))))

    def _conversions(self, formula: Formula, arguments: Arguments) -> Formula:
        base, converted = self._events(formula), self._events(self.read(arguments[0]))
        spans = [Span.read(self._word(each)) for each in arguments[1:] if each[0].kind == "string"]
        keys = []
        for key in (each for each in arguments[1:] if each[0].kind != "string"):
            here, _equals, there = _name(key).partition(" = ")
            keys.append(
                (
                    names.dimension_at(self.source, base.metric.table_id, here),
                    names.dimension_at(self.source, converted.metric.table_id, there or here),
                )
            )
        if not keys or len(spans) > 1:
            raise Invalid(_("Write it as %(usage)s.") % {"usage": f"conversions({self.FUNCTIONS['conversions'][1]})"})
        return (replace(base, conversion=Conversion(converted, tuple(keys), spans[0] if spans else None)),)

    def _conversion_rate(self, formula: Formula, arguments: Arguments) -> Formula:
        return _filled('"m0" / "m1"', [self._conversions(formula, arguments), formula], self.source)

    def _events(self, formula: Formula) -> Measure:
        measure = formula[0]
        if (
            not isinstance(measure, Measure)
            or measure.metric.kind
            or measure.metric.balance
            or (formula != (Measure(measure.metric, measure.conditions),))
        ):
            raise Invalid(_("A conversion is between two metrics that each sum up the rows of one table."))
        if not measure.metric.date_column:
            raise undated(measure.metric)
        return measure

    FUNCTIONS: ClassVar[Mapping[str, tuple[Callable[..., Formula], str]]] = {
        "filtered": (_filtered, "metric, condition"),
        "ago": (_ago, "metric, '1 year'"),
        "at_start_of": (_at_start_of, "metric, 'month'"),
        "cumulative": (_cumulative, "metric[, 'end']"),
        "rolling": (_rolling, "metric, '7 days'[, 'end']"),
        "since_start_of": (_since_start_of, "metric, 'year'[, 'end']"),
        "conversions": (_conversions, "base, converted, dimension[, '7 days', …]"),
        "conversion_rate": (_conversion_rate, "base, converted, dimension[, '7 days', …]"),
    }


def undated(metric: MetricInfo) -> Invalid:
    message = _("%(metric)s has no date column, so it cannot be taken by date.")
    return Invalid(message % {"metric": metric.name}, code="undated_metric")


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
                list(_arguments(tokens, place + 1)), source, table_id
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
    metric, name = _input(source, _name(arguments[0])), _name(arguments[1])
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
