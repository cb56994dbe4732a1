"""When two cells of different results hold the same value."""

import json
import re
from contextlib import suppress
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any, NamedTuple

NOISE = Decimal("1e-6")  # relative: what single precision, or adding in another order, does to a float
NOTHING = Decimal("1e-12")  # what is left of a float that should be zero
FEWEST_PLACES = 2
MOST_ROUNDED_AWAY = Decimal("0.05")  # relative, so that 0.00 does not pass for 0.004

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,30}")
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:]{5,8}(\.[0-9]{1,6})?(Z|[+-][0-9:]+)?)?")


class Value(NamedTuple):
    """Values of any kinds sort together."""

    kind: str
    content: Any
    floating: bool = False


def read(cell: Any, *, numeric: bool, zone: tzinfo) -> Value:
    """`numeric` is about its column: decimals arrive as text."""
    match cell:
        case None:
            return Value("null", 0)
        case int():
            return Value("number", Decimal(cell))
        case float():
            return Value("number", Decimal(repr(cell)), floating=True)
        case str() if (_DECIMAL if numeric else _WHOLE).fullmatch(cell):  # a year is text to some functions
            return Value("number", Decimal(cell))
        case str():
            if _MOMENT.fullmatch(cell):
                with suppress(ValueError, OverflowError):
                    moment = datetime.fromisoformat(cell)
                    return Value("moment", moment.astimezone(zone).replace(tzinfo=None) if moment.tzinfo else moment)
            return Value("text", cell)
    return Value("document", json.dumps(cell, sort_keys=True))


def same(one: Value, other: Value) -> bool:
    return indistinct(one, other) or (one.kind == other.kind == "number" and _rounded(one.content, other.content))


def indistinct(one: Value, other: Value) -> bool:
    """Equal but for the noise of floating point. Whole numbers have none, however large they are."""
    if one.kind != other.kind:
        return False
    if one.content == other.content:
        return True
    if not (one.floating or other.floating):
        return False
    gap, size = abs(one.content - other.content), max(abs(one.content), abs(other.content))
    return bool(gap <= NOTHING or (gap <= NOISE * size and gap < Decimal("0.5")))


def _rounded(one: Decimal, other: Decimal) -> bool:
    places = max(FEWEST_PLACES, min(-int(each.as_tuple().exponent) for each in (one, other)))
    gap = abs(one - other)
    return gap <= Decimal("0.5").scaleb(-places) and gap <= MOST_ROUNDED_AWAY * max(abs(one), abs(other))
