"""DuckDB's types, and how to fetch a value of each without losing any of it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from catalog.engines.base import quote_name
from catalog.engines.cells import read_text
from catalog.sql.types import Kind, Subtype

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

TYPES = {
    Kind.TEXT: "varchar",
    Kind.INTEGER: "tinyint,smallint,integer,bigint,hugeint,utinyint,usmallint,uinteger,ubigint,uhugeint",
    Kind.DECIMAL: "decimal,bignum",
    Kind.FLOAT: "float,double",
    Kind.BOOLEAN: "boolean",
    Kind.DATE: "date",
    Kind.TIME: "time,time_ns,time with time zone",
    Kind.TIMESTAMP: "timestamp,timestamp_s,timestamp_ms,timestamp_ns",
    Kind.TIMESTAMPTZ: "timestamp with time zone",
    Kind.INTERVAL: "interval",
    Kind.BYTES: "blob",
    Kind.JSON: "list,array,struct,tuple,map",
}
KINDS = {name: kind for kind, names in TYPES.items() for name in names.split(",")}
READ_FROM_TEXT = {Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ, Kind.JSON}


def _members(type_: "DuckDBPyType") -> list[tuple[str, Any]]:
    if KINDS.get(type_.id) is not Kind.JSON:
        return []
    return type_.children[:1] if type_.id == "array" else type_.children  # an array's second child is its length


def fetched_as(type_: "DuckDBPyType") -> str:
    """Fetch most types as text: the driver turns `infinity` into the year 9999, and a month into 30 days."""
    members = [(name, fetched_as(member)) for name, member in _members(type_)]
    match type_.id:
        case "list" | "array":
            return f"{members[0][1]}[]"
        case "map":
            return f"MAP(VARCHAR, {members[1][1]})"
        case "struct" | "tuple":
            fields = (f"{quote_name(name) if type_.id == 'struct' else ''} {member}" for name, member in members)
            return f"{type_.id}({', '.join(fields)})"
    exact = kind_of(type_) in (Kind.INTEGER, Kind.DECIMAL, Kind.BOOLEAN, Kind.BYTES) or type_.id == "double"
    return str(type_) if exact else "VARCHAR"


def reader_for(type_: "DuckDBPyType") -> Callable[[Any], Any]:
    """Return a function that reads a value of this type, fetched as `fetched_as` says."""
    readers, kind = [reader_for(member) for _name, member in _members(type_)], kind_of(type_)
    shape = type_.id

    def read(value: Any) -> Any:
        match value:
            case dict() if shape == "map":
                return {key: readers[1](item) for key, item in value.items()}
            case dict():
                return {key: each(item) for each, (key, item) in zip(readers, value.items(), strict=True)}
            case tuple():
                return [each(item) for each, item in zip(readers, value, strict=True)]
            case list():
                return [readers[0](item) for item in value]
            case str() if kind is Kind.FLOAT:
                return float(value)
            case str() if kind in READ_FROM_TEXT:
                return read_text(kind, value)
        return value

    return read


def kind_of(type_: "DuckDBPyType") -> Kind:
    return Kind.JSON if str(type_) == "JSON" else KINDS.get(type_.id, Kind.OTHER)


def type_name(type_: "DuckDBPyType") -> str:
    """An enum's full name lists its values, which are data."""
    return type_.id.upper() if "ENUM(" in str(type_) else str(type_)


def subtype_of(type_: "DuckDBPyType") -> Subtype | None:
    match type_.id:
        case "enum":
            return Subtype("enum", labels=tuple(dict[str, Any](type_.children)["values"]))
        case "list" | "array":
            return Subtype("array", kind_of(_members(type_)[0][1]))
    return {"float": Subtype("real"), "time with time zone": Subtype("timetz")}.get(type_.id)
