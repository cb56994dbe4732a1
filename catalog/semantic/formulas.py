"""Parses a formula into SQL arithmetic over measures: aggregates of one table, each with its own view of time.

A formula names other metrics, and may call the functions in `_FUNCTIONS`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines import dialect_of
from catalog.errors import Invalid
from catalog.info import NO_TABLE, ColumnInfo, DimensionInfo, MetricInfo, SourceInfo, TableInfo
from catalog.semantic import names
from catalog.semantic.aggregates import closing, is_balanced, plain_text, real_division
from catalog.semantic.calendar import Grain, Span
from catalog.semantic.expressions import is_aggregate_call, parse_fragment
from catalog.sql.dialect import words
from catalog.sql.tokens import END, Token, syntax_error, tokenize
from catalog.sql.types import Kind

MAX_MEASURES = 60  # in one metric, repeats included
MAX_DEPTH = 20  # of metrics built on metrics

_KEYWORDS = words("and as between case else end false in is not null or then true when")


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
    grain: Grain | None = None  # events in one such period count as simultaneous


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
Arguments = Sequence[Sequence[Token]]


def read_formula(metric: MetricInfo, source: SourceInfo, expand: Callable[[MetricInfo], Formula]) -> Formula:
    """`expand` gives the formula of a metric that this one names."""
    text = plain_text(metric.formula, source)
    return _Parser(metric, text, source, expand).read(tokenize(text, dialect_of(source))[1])


def divided(numerator: Formula, denominator: Formula, source: SourceInfo) -> Formula:
    return _filled('"m0" / "m1"', [numerator, denominator], source)


def undated(metric: MetricInfo) -> Invalid:
    message = _("%(metric)s has no date column, so it cannot be taken by date.")
    return Invalid(message % {"metric": metric.name}, code="undated_metric")


def built_on_too_much(metric: MetricInfo) -> Invalid:
    message = _("%(metric)s is built on more than %(most)d metrics, or more than %(depth)d deep.")
    return Invalid(message % {"metric": metric.name, "most": MAX_MEASURES, "depth": MAX_DEPTH}, code="query_too_large")


def operand_table(count: int) -> TableInfo:
    return TableInfo(NO_TABLE, "", "formula", tuple(ColumnInfo(f"m{n}", kind=Kind.DECIMAL) for n in range(count)))


def _filled(template: str, operands: Sequence[Formula], source: SourceInfo) -> Formula:
    """Put the operands in for "m0", "m1" and so on."""
    if template == '"m0"':
        return operands[0]
    table = operand_table(len(operands))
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


def name_of(tokens: Sequence[Token]) -> str:
    texts = (token.text[1:-1].replace('""', '"') if token.kind == "quoted" else token.text for token in tokens)
    return " ".join(texts).replace(" . ", ".")


def input_named(source: SourceInfo, name: str) -> MetricInfo:
    """Not by a synonym: while its metric is suspended, the name would come to mean another."""
    metric = names.find_metric(source, name)
    if names.key_of(metric.name) not in (names.key_of(name), names.key_of(name.rpartition(".")[2])):
        raise names.unknown_metric(name, [metric.name])
    return metric


def arguments_at(tokens: Sequence[Token], opening: int) -> Arguments:
    """Split what is inside the parenthesis at `opening`."""
    arguments, end = [], closing(tokens, opening)
    start = place = opening + 1
    while place <= end:
        if place == end or tokens[place].key == ",":
            arguments.append(tokens[start:place])
            start = place + 1
        place = (closing(tokens, place) if tokens[place].key == "(" else place) + 1
    return arguments


def _is_name(token: Token) -> bool:
    return token.is_name and token.key not in _KEYWORDS


@dataclass(frozen=True)
class _Parser:
    metric: MetricInfo
    text: str
    source: SourceInfo
    expand: Callable[[MetricInfo], Formula]

    def read(self, given: Sequence[Token]) -> Formula:
        if not is_balanced(given):
            raise syntax_error(self.text)
        tokens, template, place = [*given, END], "", 0
        operands: list[Formula] = []
        while (token := tokens[place]) is not END:
            if place and token.start > tokens[place - 1].end:
                template += " "
            operand, place = self._operand(tokens, place)
            template += f'"m{len(operands)}"' if operand else token.text
            operands += [operand] if operand else []
            if sum(isinstance(part, Measure) for each in operands for part in each) > MAX_MEASURES:
                raise built_on_too_much(self.metric)
        return _filled(template, operands, self.source)

    def _operand(self, tokens: Sequence[Token], place: int) -> tuple[Formula, int]:
        """Return the metric or call that starts here, if one does, and the place after it."""
        token, end = tokens[place], place + 1
        if tokens[end].key == "(":
            if token.key in _FUNCTIONS:
                return self._call(token.key, arguments_at(tokens, end)), closing(tokens, end) + 1
        elif _is_name(token) and tokens[place - 1].key not in ("as", "::"):  # after those comes a type
            while _is_name(tokens[end]) or tokens[end].key == ".":  # a name may have several words
                end += 1
            return self.expand(input_named(self.source, name_of(tokens[place:end]))), end
        return (), end

    def _call(self, name: str, arguments: Arguments) -> Formula:
        function = _FUNCTIONS[name]
        if not all(arguments) or not function.fewest <= len(arguments) <= function.most:
            raise _misused(name)
        return function.read(self, self.read(arguments[0]), arguments[1:])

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

    def filtered(self, formula: Formula, arguments: Arguments) -> Formula:
        condition = self.text[arguments[0][0].start : arguments[0][-1].end]
        return self._each(formula, lambda each: replace(each, conditions=(*each.conditions, condition)), dated=False)

    def ago(self, formula: Formula, arguments: Arguments) -> Formula:
        span = Span.read(self._word(arguments[0]))
        return self._each(formula, lambda each: replace(each, shifts=(span, *each.shifts)))

    def at_start_of(self, formula: Formula, arguments: Arguments) -> Formula:
        grain = Grain(self._choice(arguments[0], list(Grain)))
        return self._each(formula, lambda each: replace(each, shifts=(grain, *each.shifts)))

    def _accumulated(self, formula: Formula, arguments: Arguments, window: Window) -> Formula:
        if arguments:
            window = window._replace(value=self._choice(arguments[0], ["end", "first", "last", "average"]))
        for part in formula:
            if isinstance(part, Measure) and (part.window or part.shifts or part.conversion or part.metric.balance):
                raise Invalid(_("A balance, a conversion, an offset or a running figure cannot be accumulated."))
        return self._each(formula, lambda each: replace(each, window=window))

    def cumulative(self, formula: Formula, arguments: Arguments) -> Formula:
        return self._accumulated(formula, arguments, Window())

    def rolling(self, formula: Formula, arguments: Arguments) -> Formula:
        return self._accumulated(formula, arguments[1:], Window(span=Span.read(self._word(arguments[0]))))

    def since_start_of(self, formula: Formula, arguments: Arguments) -> Formula:
        return self._accumulated(formula, arguments[1:], Window(since=Grain(self._choice(arguments[0], list(Grain)))))

    def conversions(self, formula: Formula, arguments: Arguments) -> Formula:
        base, converted = self._events(formula), self._events(self.read(arguments[0]))
        times = [self._word(each) for each in arguments[1:] if each[0].kind == "string"]
        grains = [Grain(each) for each in times if each in list(Grain)]
        spans = [Span.read(each) for each in times if each not in grains]
        keys = []
        for key in (each for each in arguments[1:] if each[0].kind != "string"):
            here, _equals, there = name_of(key).partition(" = ")
            keys.append(
                (
                    names.dimension_at(self.source, base.metric.table_id, here),
                    names.dimension_at(self.source, converted.metric.table_id, there or here),
                )
            )
        if not keys or len(spans) > 1 or len(grains) > 1:
            raise _misused("conversions")
        conversion = Conversion(converted, tuple(keys), next(iter(spans), None), next(iter(grains), None))
        return (replace(base, conversion=conversion),)

    def conversion_rate(self, formula: Formula, arguments: Arguments) -> Formula:
        return divided(self.conversions(formula, arguments), formula, self.source)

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


class _Function(NamedTuple):
    read: Callable[[_Parser, Formula, Arguments], Formula]  # given its first argument, parsed, and the others
    usage: str
    fewest: int  # arguments
    most: int


_FUNCTIONS: Mapping[str, _Function] = {
    "filtered": _Function(_Parser.filtered, "metric, condition", 2, 2),
    "ago": _Function(_Parser.ago, "metric, '1 year'", 2, 2),
    "at_start_of": _Function(_Parser.at_start_of, "metric, 'month'", 2, 2),
    "cumulative": _Function(_Parser.cumulative, "metric[, 'end']", 1, 2),
    "rolling": _Function(_Parser.rolling, "metric, '7 days'[, 'end']", 2, 3),
    "since_start_of": _Function(_Parser.since_start_of, "metric, 'year'[, 'end']", 2, 3),
    "conversions": _Function(_Parser.conversions, "base, converted, dimension[, '7 days', …]", 3, 10),
    "conversion_rate": _Function(_Parser.conversion_rate, "base, converted, dimension[, '7 days', …]", 3, 10),
}


def _misused(name: str) -> Invalid:
    return Invalid(_("Write it as %(usage)s.") % {"usage": f"{name}({_FUNCTIONS[name].usage})"})
