"""What both stores do. New rows wait as text in a temporary table, which nobody else sees, and are cast from there."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from django.utils.translation import gettext as _

from catalog.engines.base import quote_name
from catalog.errors import Invalid, Unavailable
from catalog.sql.types import Kind, Subtype

Layout = Mapping[str, Kind]  # the columns, in order
# No name of a mart or of its columns starts with a space.
STAGED, OLD, NEW = '" staged"', '" old"', '" new"'
# How Trino and Python write an interval, and what both stores read as the same one.
_INTERVALS = {
    re.compile(r"^(-?)(\d+)-(\d+)$"): r"\1\2 years \1\3 months",
    re.compile(r"^(-?)(\d+) (\d+:)"): r"\1\2 days \1\3",
    re.compile(r"[+,]"): "",
}
BY_LETTER = "It sorts by letter here, unlike in its source."


class Store(ABC):
    """One connection. Nothing that follows `lock` is seen by readers, or kept, unless `commit` is called."""

    engine: ClassVar[str]
    schema: ClassVar[str]

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._subtypes: Mapping[str, Subtype] = {}
        self._collations: Mapping[str, str] = {}

    def declare(self, subtypes: Mapping[str, Subtype], collations: Mapping[str, str]) -> None:
        """Tell how the source treats the staged columns, where their kinds do not."""
        self._subtypes, self._collations = subtypes, collations

    @abstractmethod
    def lock(self, name: str) -> None:
        """Wait until nobody else is writing this table."""

    @abstractmethod
    def names(self) -> list[str]:
        """List the tables."""

    @abstractmethod
    def replace(self, name: str, layout: Layout, keys: Sequence[str] = ()) -> int | None:
        """Make the table hold the staged rows and no others.

        Given keys, return how many rows that adds, changes or removes, or None if the columns or their types change.
        """

    @abstractmethod
    def drop(self, name: str) -> None:
        """Remove the table, if it is there."""

    @abstractmethod
    def commit(self) -> None:
        """Show readers what has been written, and give up the lock."""

    @abstractmethod
    def _plain_type(self, column: str, kind: Kind) -> str:
        """The type that holds the staged column's values, or the items of its arrays."""

    @abstractmethod
    def _typed(self, column: str, kind: Kind) -> str:
        """SQL for a staged column as a value of its type."""

    @abstractmethod
    def _append(self, rows: Iterable[Sequence[str | None]]) -> None:
        """Add rows to the staged ones."""

    def type_of(self, column: str, kind: Kind) -> str:
        """The column's type as the catalog lists it, so without an enum's labels."""
        match self._subtypes.get(column):
            case Subtype("array", Kind() as item):
                return f"{self._plain_type(column, Kind.TEXT if item is Kind.BYTES else item)}[]"
            case Subtype("real" | "timetz" | "enum" | "inet" as name):
                return name
        return self._plain_type(column, kind)

    def caveat(self, column: str, kind: Kind) -> str:
        """How the column differs from the source's, if it does. It goes to models, so it is not translated."""
        # As a store's enum it would sort right, but `=`, `<`, `min` and `max` would go wrong, and figures with them.
        return BY_LETTER if self._subtypes.get(column) == Subtype("text_enum") else ""

    def begin_staging(self, names: Sequence[str]) -> None:
        self._run(f"CREATE TEMPORARY TABLE {STAGED} ({', '.join(f'{quote_name(name)} text' for name in names)})")

    def stage(self, rows: Iterable[Sequence[Any]], kinds: Sequence[Kind]) -> None:
        """Add a batch of a result's rows. `kinds` are those in which its cells are written."""
        self._append(list(map(_as_text, row, kinds)) for row in rows)

    def keys_are_sound(self, layout: Layout, keys: Sequence[str]) -> bool:
        """Whether each staged row has a whole key, and one of its own."""
        values = [self._typed(key, layout[key]) for key in keys]
        faults = " OR ".join(["count(*) > 1", *(f"count({value}) = 0" for value in values)])
        return not self._run(f"SELECT 1 FROM {STAGED} GROUP BY {', '.join(values)} HAVING {faults} LIMIT 1").fetchall()

    def _typed_rows(self, layout: Layout) -> str:
        values = ", ".join(f"{self._typed(column, kind)} AS {quote_name(column)}" for column, kind in layout.items())
        return f"SELECT {values} FROM {STAGED}"

    def _count_changes(self, old: str, new: str, keys: Sequence[str]) -> int:
        pairs = f"{old} AS {OLD} FULL JOIN {new} AS {NEW} ON {same_key(keys)}"
        return int(self._run(f"SELECT count(*) FROM {pairs} WHERE NOT {SAME_ROW}").fetchall()[0][0])

    def _run(self, sql: str) -> Any:
        return self._connection.execute(sql)


# As text, because values can be equal without being the same, as 1 month and 30 days are.
SAME_ROW = f"(CAST({OLD} AS text) IS NOT DISTINCT FROM CAST({NEW} AS text))"


def same_key(keys: Sequence[str]) -> str:
    return " AND ".join(f"{OLD}.{key} = {NEW}.{key}" for key in map(quote_name, keys))


def _as_text(cell: Any, kind: Kind) -> str | None:
    if cell is None:
        return None
    if kind is Kind.JSON or not isinstance(cell, str):
        return json.dumps(cell, ensure_ascii=False)
    if kind is Kind.INTERVAL:
        for pattern, spelling in _INTERVALS.items():
            cell = pattern.sub(spelling, cell)
    return str(cell)


def unstorable(cause: str) -> Invalid:
    message = _("The mart store cannot hold one of the values (%(cause)s). Cast or clean it in the SQL.")
    return Invalid(message % {"cause": cause}, code="unstorable_value")


def unwritable(cause: str) -> Unavailable:
    """`cause` is a class of error: a driver's own words can quote a value or name a host."""
    message = _("The mart store could not be written (%(cause)s). Try again, or ask an admin to check the store.")
    return Unavailable(message % {"cause": cause}, code="mart_store_failed")
