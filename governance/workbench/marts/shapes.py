"""Names and types for a result's columns, so that it can be a table."""

import re
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import Any

from catalog.engines import ResultColumn
from catalog.kinds import Kind
from governance.guard.lineage import Origin

NAME_BYTES = 63  # PostgreSQL would cut a longer one
_SYSTEM_COLUMNS = frozenset({"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"})
_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?"

Test = Callable[[Any], object]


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


def _anything(value: Any) -> bool:
    return True


def _is_integer(value: Any) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


def _is_float(value: Any) -> bool:
    return type(value) is float or value in ("Infinity", "-Infinity")


def _written(pattern: str) -> Test:
    matches = re.compile(pattern, re.ASCII).fullmatch
    return lambda value: isinstance(value, str) and matches(value)


_BY_VALUE: dict[Kind, Test] = {
    Kind.INTEGER: _is_integer,
    Kind.DECIMAL: lambda value: type(value) in (int, float),
    Kind.FLOAT: _is_float,
    Kind.TEXT: lambda value: isinstance(value, str),
    Kind.OTHER: _anything,
}
_BY_ORIGIN: dict[Kind, Test] = {
    Kind.DATE: _written(_DATE),
    Kind.TIMESTAMP: _written(f"{_DATE}([ T]{_TIME})?"),
    Kind.TIME: _written(_TIME),
    Kind.BYTES: _written(r"\\x([0-9a-f]{2})*"),
    Kind.BOOLEAN: lambda value: type(value) is int and value in (0, 1),
}


@dataclass
class Shape:
    """The kinds that all of a column's values so far fit, the best first."""

    fitting: dict[Kind, Test]

    @classmethod
    def declared(cls, kind: Kind) -> "Shape":
        """For an engine that types its columns. A store's type may be narrower than the engine's."""
        if kind is Kind.INTEGER:
            return cls({kind: _is_integer, Kind.DECIMAL: _anything})
        if kind is Kind.TIME:
            return cls({kind: _BY_ORIGIN[kind], Kind.TEXT: _anything})
        return cls({kind: _anything})

    @classmethod
    def open(cls, column: ResultColumn, origins: Set[Origin]) -> "Shape":
        """For one that types only values. The stored columns behind them tell a date from other text."""
        tests = {kind: _BY_VALUE[kind] for kind in (Kind.INTEGER, Kind.FLOAT, Kind.DECIMAL, Kind.TEXT, Kind.OTHER)}
        kinds = {stored.kind for _table, stored in origins}
        hint = kinds.pop() if len(kinds) == 1 else Kind.OTHER
        if hint is Kind.BOOLEAN and not any(stored.name == column.name for _table, stored in origins):
            hint = Kind.OTHER  # a sum of flags can be 0 or 1 by chance
        if test := _BY_ORIGIN.get(hint):
            return cls({hint: test} | tests)
        return cls(tests if hint not in tests or hint is Kind.OTHER else {hint: tests[hint]} | tests)

    def see(self, cells: Sequence[Any]) -> None:
        values = [cell for cell in cells if cell is not None]
        self.fitting = {kind: fits for kind, fits in self.fitting.items() if all(map(fits, values))}

    @property
    def kind(self) -> Kind:
        return next(iter(self.fitting))
