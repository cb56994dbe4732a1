"""Decides whether a metric is additive: whether its values for groups sum to its total, apart from rounding."""

from decimal import Decimal

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.semantic.expressions import is_aggregate_call


def why_not_additive(node: exp.Expr) -> str:
    """Return a sentence, or "" if it adds up."""
    if is_constant(node):
        return "" if _is_zero(node) else _("It holds a fixed amount, which would be counted once for every part.")
    match node:
        case exp.Paren() | exp.Neg() | exp.Filter() | exp.Round():
            return why_not_additive(node.this)
        case exp.Cast() if node.to.is_type(*exp.DataType.NUMERIC_TYPES):
            return why_not_additive(node.this)
        case exp.Coalesce() if all(map(_is_zero, node.expressions)):
            return why_not_additive(node.this)
        case exp.Add() | exp.Sub():
            return why_not_additive(node.left) or why_not_additive(node.right)
        case exp.Mul() | exp.Div() | exp.IntDiv() if is_constant(node.right):
            return why_not_additive(node.left)
        case exp.Mul() if is_constant(node.left):
            return why_not_additive(node.right)
        case exp.Div() | exp.IntDiv():
            return _("It is a ratio, and the parts' ratios do not add up to the ratio of the whole.")
    return _call_fault(node)


def _call_fault(node: exp.Expr) -> str:
    if isinstance(node, exp.Avg):
        return _("It is an average, and the parts' averages do not add up to the average of the whole.")
    if isinstance(node, exp.ApproxDistinct) or isinstance(node.this, exp.Distinct):
        return _("It takes each distinct value once, and one value can be in several parts.")
    if isinstance(node, exp.Min | exp.Max):
        return _("It is a minimum or a maximum, which comes from a single row.")
    # The only aggregate that sqlglot has no class for is SQLite's TOTAL.
    if isinstance(node, exp.Sum | exp.Count | exp.CountIf | exp.Anonymous) and is_aggregate_call(node):
        return ""
    return _("It is not made only of sums and counts that are added, subtracted or scaled.")


def is_constant(node: exp.Expr) -> bool:
    return not any(map(is_aggregate_call, node.walk()))


def _is_zero(node: exp.Expr) -> bool:
    return isinstance(node, exp.Literal) and node.is_number and not Decimal(node.this)
