"""Takes a ratio or an average apart into a numerator and a denominator that each add up."""

import re
from dataclasses import replace

from sqlglot import exp

from catalog.engines import dialect_of
from catalog.errors import Invalid
from catalog.info import MetricInfo, SourceInfo, derived
from catalog.semantic.additivity import is_constant
from catalog.semantic.aggregates import plain_text
from catalog.semantic.definitions import Operand, formula_of, on_tables, why_not_summed
from catalog.semantic.expressions import parse_fragment
from catalog.semantic.formulas import Formula, Measure, operand_table

Quotient = tuple[exp.Expr, exp.Expr]


@derived(maxsize=1024)
def ratio_terms(metric: MetricInfo, source: SourceInfo) -> tuple[MetricInfo, MetricInfo] | None:
    """Return two made-up metrics, or nothing if it is no such ratio.

    Rounding and the guards against dividing by 0 are left out, and the SQL is printed from a tree. So check that their
    quotient is the metric's own figure before relying on it.
    """
    formula = formula_of(metric, source)
    measures = list(dict.fromkeys(part for part in formula if isinstance(part, Measure)))
    sql = "".join(part if isinstance(part, str) else f'SUM("m{measures.index(part)}")' for part in formula)
    try:
        tree = parse_fragment(sql, source, operand_table(len(measures)))
        if not (found := _quotient(tree, measures, source)):
            return None
        top, bottom = (
            Operand(0, f"{metric.name} ({name})", expanded=_formula(node, measures, source))
            for name, node in zip(("numerator", "denominator"), found, strict=True)
        )
        return None if why_not_summed(top, source) or why_not_summed(bottom, source) else (top, bottom)
    except Invalid:
        return None


def _quotient(node: exp.Expr, measures: list[Measure] | None, source: SourceInfo) -> Quotient | None:
    """In a formula, `SUM("m0")` stands for `measures[0]`, and new ones are added. An aggregate has no `measures`."""

    def inside(inner: exp.Expr) -> Quotient | None:
        return _quotient(inner, measures, source)

    match node:
        case exp.Paren() | exp.Round() | exp.Cast() | exp.Coalesce():
            return inside(node.this)
        case exp.Case() if not node.this:
            outcomes = [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default")]
            figures = [each for each in outcomes if each and not is_constant(each)]
            return inside(figures[0]) if len(figures) == 1 else None
        case exp.Div() if not is_constant(node.right):
            divisor = node.right.unnest()
            return node.left, divisor.this if isinstance(divisor, exp.Nullif) else divisor
        case exp.Mul() | exp.Div() if is_constant(node.right) and (found := inside(node.left)):
            return _with(node, exp.paren(found[0]), node.right), found[1]
        case exp.Mul() if is_constant(node.left) and (found := inside(node.right)):
            return _with(node, node.left, exp.paren(found[0])), found[1]
        case exp.Sub() if is_constant(node.left) and (found := inside(node.right)):  # a margin, as 1 - cost / sales
            return node.left * exp.paren(found[1]) - exp.paren(found[0]), found[1]
        case exp.Avg() if not isinstance(node.this, exp.Distinct):
            return exp.Sum(this=node.this.copy()), exp.Count(this=node.this.copy())
        case exp.Filter() if found := inside(node.this):
            return _with(node, found[0], node.expression), _with(node, found[1], node.expression)
        case exp.Sum() if measures is not None:
            return _of_measure(measures[int(node.this.name[1:])], measures, source)
    return None


def _of_measure(measure: Measure, measures: list[Measure], source: SourceInfo) -> Quotient | None:
    metric = measure.metric
    if measure.conversion or not (tables := [source.tables[each.table_id] for each in on_tables(metric, source)]):
        return None
    if not (found := _quotient(parse_fragment(plain_text(metric.aggregate, source), source, tables[0]), None, source)):
        return None
    for node in found:
        aggregate = node.sql(dialect_of(source).name, identify=True)
        measures.append(replace(measure, metric=replace(metric, aggregate=aggregate, empty_value=None)))
    top, bottom = (exp.Sum(this=exp.column(f"m{len(measures) - back}")) for back in (2, 1))
    return top, bottom


def _with(node: exp.Expr, left: exp.Expr, right: exp.Expr) -> exp.Expr:
    return type(node)(**node.args | {"this": left.copy(), "expression": right.copy()})


def _formula(node: exp.Expr, measures: list[Measure], source: SourceInfo) -> Formula:
    marked = node.transform(lambda each: exp.var(f"__{each.this.name}__") if isinstance(each, exp.Sum) else each)
    pieces = re.split(r"__m(\d+)__", marked.sql(dialect_of(source).name))
    return tuple(measures[int(piece)] if place % 2 else piece for place, piece in enumerate(pieces) if piece)
