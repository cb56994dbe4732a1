"""Tells the constants of a query that may be stored data from those that are only part of how it is written."""

import re

from sqlglot import exp

from catalog.info import ColumnInfo

_UNIT = "(?:second|minute|hour|day|weekday|week|month|quarter|year)s?"
_HARMLESS_TEXT = re.compile(
    "|".join(
        [
            r"[ -~]?",  # a flag such as 'Y', or a separator
            r"(?:19|20)\d\d(?:(-?)[01]\d(?:\1[0-3]\d(?:[ T][\d:]{5,8})?)?)?%?",  # a year, month, day or time
            r"(?:%[a-z]|Y{2,4}|MM|DD|HH24|MI|SS|[-/:. ])+",  # a date format
            rf"(?:[-+]?\d+ |start of )?{_UNIT}(?: \d)?|now|localtime|unixepoch",
        ]
    ),
    re.IGNORECASE,
)
# A number here is a threshold, a count or a factor. Anywhere else it could be somebody's id.
_QUANTITIES = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod)
_SHAPES = (exp.Limit, exp.Offset, exp.Fetch, exp.Ordered, exp.Group, exp.WindowSpec, exp.DataTypeParam, exp.Interval)
_SIZED_CALLS = frozenset(["round", "trunc", "substr", "substring", "left", "right", "ntile", "lag", "lead"])


def constants(nodes: list[exp.Expr]) -> list[exp.Expr]:
    """Return those that meet data, which a row count or a rounding does not."""
    kinds = (exp.Literal, exp.RawString, exp.ByteString, exp.HexString, exp.National, exp.UnicodeString, exp.Heredoc)
    return [node for node in nodes if isinstance(node, kinds) and not _is_shape(node)]


def is_value(node: exp.Expr, text: str) -> bool:
    """`text` is the constant as it is written, without its quotes."""
    if node.is_number:
        return text not in ("0", "1") and not isinstance(_holder(node), _QUANTITIES)
    return not _HARMLESS_TEXT.fullmatch(text)


def compared_with(node: exp.Expr, known: dict[int, ColumnInfo]) -> list[ColumnInfo] | None:
    """Return the stored columns in the constant's comparison, or None if they cannot all be told."""
    comparison = node.find_ancestor(exp.Predicate, exp.Query)
    mentions = list(comparison.find_all(exp.Column)) if isinstance(comparison, exp.Predicate) else []
    return [known[id(each)] for each in mentions] if mentions and all(id(each) in known for each in mentions) else None


def _holder(node: exp.Expr) -> exp.Expr | None:
    holder = node.parent
    while isinstance(holder, exp.Neg | exp.Paren):
        holder = holder.parent
    return holder


def _is_shape(node: exp.Expr) -> bool:
    holder = _holder(node)
    sized = isinstance(holder, exp.Anonymous) and holder.name.lower() in _SIZED_CALLS
    return isinstance(holder, _SHAPES) or (node.is_number and (sized or isinstance(holder, exp.Substring)))
