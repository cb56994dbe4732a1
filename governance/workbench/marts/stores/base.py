"""What both stores do. New rows wait in a temporary table, which nobody else sees and which dies with its worker."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Self

from django.utils.translation import gettext as _

from catalog.engines.base import quote_name
from catalog.errors import Unavailable
from catalog.kinds import Kind

Layout = Mapping[str, Kind]  # the columns, in order
STAGED = '"staged rows"'  # no mart's name has a space


class Store(ABC):
    """One connection. All that follows `lock` is one transaction, which is undone unless `commit` is called."""

    engine: ClassVar[str]
    schema: ClassVar[str]
    types: ClassVar[Mapping[Kind, str]]
    staged_type: ClassVar[str]

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @classmethod
    @abstractmethod
    def open(cls, url: str) -> AbstractContextManager[Self]:
        """Within it, the driver's errors become Steward's."""

    @abstractmethod
    def stage(self, columns: Mapping[str, Sequence[Any]], kinds: Sequence[Kind]) -> None:
        """Add a batch of cells, given by column. `kinds` are those in which the cells are written."""

    @abstractmethod
    def lock(self, name: str) -> None:
        """Begin the transaction, once nobody else is writing this table."""

    @abstractmethod
    def names(self) -> list[str]:
        """List the tables."""

    @abstractmethod
    def _stored_types(self, name: str) -> list[tuple[str, str]]:
        """Its columns, each with its type as `type_of` spells it."""

    @abstractmethod
    def _typed(self, column: str, kind: Kind) -> str:
        """SQL for a staged column as a value of the kind."""

    def type_of(self, column: str, kind: Kind) -> str:
        """The type that suits the staged values best. The one in `types` holds any of the kind."""
        return self.types[kind]

    def caveat(self, column: str, kind: Kind) -> str:
        """How the column differs from the source's, if it does. It goes to models, so it is not translated."""
        return ""

    def begin_staging(self, names: Sequence[str]) -> None:
        columns = ", ".join(f"{quote_name(name)} {self.staged_type}" for name in names)
        self._run(f"DROP TABLE IF EXISTS {STAGED}")
        self._run(f"CREATE TEMPORARY TABLE {STAGED} ({columns})")

    def keys_are_sound(self, layout: Layout, keys: Sequence[str]) -> bool:
        """Whether each staged row has a whole key, and one of its own."""
        values = [self._typed(quote_name(key), layout[key]) for key in keys]
        faults = " OR ".join(["count(*) > 1", *(f"count({value}) = 0" for value in values)])
        return not self._run(f"SELECT 1 FROM {STAGED} GROUP BY {', '.join(values)} HAVING {faults} LIMIT 1").fetchall()

    def takes(self, name: str, layout: Layout) -> bool:
        """Whether the staged rows can be added to the table as it is."""
        stored = dict(self._stored_types(name))
        return list(stored) == list(layout) and all(
            stored[column] in (self.types[kind], self.type_of(column, kind)) for column, kind in layout.items()
        )

    def replace(self, name: str, layout: Layout) -> None:
        typed = [(column, self.type_of(column, kind)) for column, kind in layout.items()]
        if self._stored_types(name) == typed:  # unlike dropping it, this neither waits for readers nor makes them wait
            self._run(f"DELETE FROM {self._table(name)}")
        else:
            self.drop(name)
            columns = ", ".join(f"{quote_name(column)} {declared}" for column, declared in typed)
            self._run(f"CREATE TABLE {self._table(name)} ({columns})")
        self._insert(name, layout)

    def upsert(self, name: str, layout: Layout, keys: Sequence[str]) -> None:
        staged = ", ".join(self._typed(quote_name(key), layout[key]) for key in keys)
        stored = ", ".join(map(quote_name, keys))
        self._run(f"DELETE FROM {self._table(name)} WHERE ({stored}) IN (SELECT {staged} FROM {STAGED})")
        self._insert(name, layout)

    def count(self, name: str) -> int:
        return int(self._run(f"SELECT count(*) FROM {self._table(name)}").fetchall()[0][0])

    def drop(self, name: str) -> None:
        self._run(f"DROP TABLE IF EXISTS {self._table(name)}")

    def commit(self) -> None:
        self._run("COMMIT")

    def _insert(self, name: str, layout: Layout) -> None:
        values = ", ".join(self._typed(quote_name(column), kind) for column, kind in layout.items())
        self._run(f"INSERT INTO {self._table(name)} SELECT {values} FROM {STAGED}")

    def _table(self, name: str) -> str:
        return f"{self.schema}.{quote_name(name)}"

    def _run(self, sql: str) -> Any:
        return self._connection.execute(sql)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def unwritable(cause: str) -> Unavailable:
    """`cause` is a class of error: a driver's own words can quote a value or name a host."""
    message = _("The mart store could not be written (%(cause)s). Try again, or ask an admin to check the store.")
    return Unavailable(message % {"cause": cause}, code="mart_store_failed")
