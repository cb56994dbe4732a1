"""The types of columns. The query processes import this, so it needs nothing of Django."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Kind(StrEnum):
    """What a column holds, in the same words on every engine."""

    TEXT = "text"
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    BOOLEAN = "boolean"
    DATE = "date"
    TIME = "time"
    TIMESTAMP = "timestamp"
    TIMESTAMPTZ = "timestamptz"
    INTERVAL = "interval"
    BYTES = "bytes"
    JSON = "json"
    OTHER = "other"


NUMERIC = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})
DATED = frozenset({Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ})


@dataclass(frozen=True)
class Subtype:
    """What a kind leaves unsaid of how a result's column sorts, compares or is indexed. A mart needs it."""

    name: Literal["real", "timetz", "oid", "enum", "array", "inet", "text_enum"]  # the last compares as text
    item: Kind | None = None  # of an array, unless the driver cannot read its items
    labels: tuple[str, ...] = ()  # of an enum, in order. They are data, so they go into no catalog or answer.


Subtypes = Mapping[int, Subtype | None]  # by a column's place


@dataclass(frozen=True)
class OwnType:
    """A type that was made in the source, such as an enum or a domain. It is stored as JSON, without any values."""

    declared: str  # as SQL, with its schema
    schema: str
    name: str
    bare: bool  # the source finds it without its schema
    columns: Sequence[Sequence[str]]  # each schema, table and column that holds it; none are listed for an extension's
    is_table: bool = False  # the type of a table's rows
    parts: Sequence[str] = ()  # the types that it is made of, as declared
    fields: Sequence[str] = ()
    calls: Sequence[str] = ()  # what its checks and casts run that may do more than compute, as `schema.name` if made
