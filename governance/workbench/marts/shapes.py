"""Names and types for a result's columns, so that it can be a table."""

import re
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.utils.translation import gettext as _

from catalog.engines import ResultColumn
from catalog.errors import Invalid
from catalog.sql.types import Kind, Subtype
from governance.guard.scopes import Origin

NAME_BYTES = 63  # PostgreSQL would cut a longer one
_SYSTEM_COLUMNS = frozenset({"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"})
_PADDED = re.compile(r"(?:n?char|character)\((\d+)", re.IGNORECASE)
_TIME = r"(([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?|24:00:00)"

Test = Callable[[Any], object]
Fitting = list[tuple[Kind, Test]]


def column_names(given: Sequence[str]) -> list[str]:
    """Keep each name that every store can hold. A namesake gets a number, and one without a name its place."""
    taken, names = set(_SYSTEM_COLUMNS), []
    wanted = {name.casefold() for name in given}
    for place, raw in enumerate(given, 1):
        stem = " ".join("".join(c if c.isprintable() else " " for c in raw).split())
        if stem in ("", "?column?", "*"):  # in a grant, * stands for all columns
            stem = f"column_{place}"
        name, number = _cut(stem, ""), 1
        while name.casefold() in taken or (name != raw and name.casefold() in wanted):
            number += 1
            name = _cut(stem, f"_{number}")
        taken.add(name.casefold())
        names.append(name)
    return names


def _cut(stem: str, suffix: str) -> str:
    return stem.encode()[: NAME_BYTES - len(suffix)].decode(errors="ignore") + suffix


def padded_width(origins: Set[Origin]) -> int | None:
    """Of a CHAR(n) column. Its source ignores the spaces that fill it up, and a store would compare them."""
    widths = {found and int(found[1]) for found in (_PADDED.match(stored.type) for _table, stored in origins)}
    return widths.pop() if len(widths) == 1 else None


def _anything(value: Any) -> bool:
    return True


def _is_integer(value: Any) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


def _is_float(value: Any) -> bool:
    return type(value) is float or value in ("Infinity", "-Infinity")


def _fits_float(value: Any) -> bool:
    return _is_float(value) or (type(value) is int and float(value) == value)


def _is_decimal(value: Any) -> bool:
    """Whether it is short enough to have been written, and is not what a float's arithmetic left."""
    return type(value) is int or (
        type(value) is float and "e" not in repr(value) and value == round(value, 10) == float(f"{value:.15g}")
    )


def _written(pattern: str) -> Test:
    matches = re.compile(pattern, re.ASCII).fullmatch
    return lambda value: isinstance(value, str) and matches(value)


def _dated(rest: str) -> Test:
    is_written = _written(r"\d{4}-\d\d-\d\d" + rest)

    def fits(value: Any) -> object:
        try:
            return is_written(value) and date.fromisoformat(value[:10])
        except ValueError:  # such as 30 February
            return False

    return fits


_TIMES = [(Kind.TIME, _written(_TIME))]
_DATES = [(Kind.DATE, _dated("")), (Kind.TIMESTAMP, _dated(f"([ T]{_TIME})?"))]
_BY_VALUE: Fitting = [
    (Kind.INTEGER, _is_integer),
    (Kind.FLOAT, _fits_float),
    (Kind.DECIMAL, _is_decimal),
    (Kind.TEXT, lambda value: isinstance(value, str)),
    (Kind.OTHER, _anything),
]
_BY_HINT: dict[Kind, Fitting] = {
    Kind.DECIMAL: [(Kind.DECIMAL, _is_decimal)],
    Kind.FLOAT: [(Kind.FLOAT, _is_float)],
    Kind.TEXT: [(Kind.TEXT, lambda value: isinstance(value, str))],
    Kind.DATE: _DATES,
    Kind.TIMESTAMP: _DATES,  # date() of one is a date
    Kind.TIME: _TIMES,
    Kind.BYTES: [(Kind.BYTES, _written(r"\\x([0-9a-f]{2})*"))],
    Kind.BOOLEAN: [(Kind.BOOLEAN, lambda value: type(value) is int and value in (0, 1))],
}


@dataclass
class Shape:
    """The kinds that all of a column's values so far fit, the best first."""

    fitting: Fitting
    nested: bool = False  # a value is a list that holds a list

    @classmethod
    def declared(cls, kind: Kind) -> "Shape":
        """For an engine that types its columns. A store's type may be narrower than the engine's."""
        if kind is Kind.INTEGER:
            return cls([(kind, _is_integer), (Kind.DECIMAL, _anything)])
        if kind is Kind.TIME:  # MySQL's can be a duration, and others' can have a zone
            return cls([*_TIMES, (Kind.INTERVAL, _written(r"-?\d+:\d\d:\d\d(\.\d+)?")), (Kind.TEXT, _anything)])
        return cls([(kind, _anything)])

    @classmethod
    def open(cls, column: ResultColumn, origins: Set[Origin]) -> "Shape":
        """For one that types only values. The stored columns behind them tell a date from other text."""
        kinds = {stored.kind for _table, stored in origins}
        hint = kinds.pop() if len(kinds) == 1 else Kind.OTHER
        if hint is Kind.BOOLEAN and not any(stored.name == column.name for _table, stored in origins):
            hint = Kind.OTHER  # a sum of flags can be 0 or 1 by chance
        return cls.hinted(hint)

    @classmethod
    def hinted(cls, hint: Kind) -> "Shape":
        return cls([*_BY_HINT.get(hint, []), *_BY_VALUE])

    def see(self, cells: Sequence[Any]) -> None:
        values = [cell for cell in cells if cell is not None]
        self.fitting = [(kind, fits) for kind, fits in self.fitting if all(map(fits, values))]
        self.nested |= any(type(item) is list for value in values if type(value) is list for item in value)

    def settle(self, column: str, subtype: Subtype) -> None:
        """Take in what the source tells after its last row."""
        if subtype.name == "array" and (self.nested or subtype.item is None):
            message = _(
                "The column %(column)s is an array of arrays, or of one of the source's own types, which a mart would"
                " not index as the source does. Cast it to text or to an array of text, or unnest it."
            )
            raise Invalid(message % {"column": column}, code="unstorable_value")
        if kind := {"oid": Kind.INTEGER, "timetz": Kind.TIME}.get(subtype.name):
            self.fitting = [(kind, _anything)]

    @property
    def kind(self) -> Kind:
        return self.fitting[0][0]
