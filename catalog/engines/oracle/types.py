"""Oracle's types, and its values as python-oracledb gives them."""

import re
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _

from catalog.engines.base import quote_name
from catalog.engines.cells import read_text
from catalog.errors import QueryFailed
from catalog.sql.types import Kind

# For each kind, the dictionary's names for its types and the driver's. A DATE has a time of day.
TYPES = {
    Kind.TEXT: ("CHAR,NCHAR,VARCHAR2,NVARCHAR2,CLOB,NCLOB", "CHAR NCHAR VARCHAR NVARCHAR CLOB NCLOB"),
    Kind.DECIMAL: ("NUMBER,FLOAT", "NUMBER"),
    Kind.FLOAT: ("BINARY_FLOAT,BINARY_DOUBLE", "BINARY_FLOAT BINARY_DOUBLE"),
    Kind.BOOLEAN: ("BOOLEAN", "BOOLEAN"),
    Kind.TIMESTAMP: ("DATE,TIMESTAMP", "DATE TIMESTAMP"),
    Kind.TIMESTAMPTZ: ("TIMESTAMP WITH TIME ZONE,TIMESTAMP WITH LOCAL TIME ZONE", "TIMESTAMP_TZ TIMESTAMP_LTZ"),
    Kind.INTERVAL: ("INTERVAL DAY TO SECOND,INTERVAL YEAR TO MONTH", "INTERVAL_DS INTERVAL_YM"),
    Kind.BYTES: ("RAW,BLOB", "RAW BLOB"),
    Kind.JSON: ("JSON", "JSON"),
}
DECLARED = {name: kind for kind, (names, _codes) in TYPES.items() for name in names.split(",")}
FETCHED = {f"DB_TYPE_{code}": kind for kind, (_names, codes) in TYPES.items() for code in codes.split()}
ZONED_TEXT = "TO_CHAR({} AT LOCAL, 'YYYY-MM-DD HH24:MI:SS.FF6TZH:TZM')"


def declared_kind(type_: str, scale: int | None) -> Kind | None:
    """Return None for a type that Steward does not read: XML, a URI, a file, a LONG or any other object."""
    if type_ == "NUMBER" and scale is not None and scale <= 0:
        return Kind.INTEGER
    return DECLARED.get(re.sub(r"\(\d+\)", "", type_))


def result_kind(column: Any) -> Kind:
    """A count and an average are described alike, so a NUMBER without a scale is whole until a value is not."""
    kind = FETCHED.get(column.type_code.name, Kind.OTHER)
    return Kind.INTEGER if kind is Kind.DECIMAL and (column.scale or 0) <= 0 else kind


def with_offsets(sql: str, names: Sequence[str], kinds: Sequence[Kind]) -> str:
    """The driver drops a timestamp's offset, and fails on a zone's name, so the server has to write those as text."""
    if Kind.TIMESTAMPTZ not in kinds:
        return sql
    if len(set(names)) < len(names) or any('"' in name for name in names):
        raise QueryFailed(_("This result has a time zone in it, so give each of its columns an alias of its own."))
    forms = (ZONED_TEXT if kind is Kind.TIMESTAMPTZ else "{}" for kind in kinds)
    outputs = (form.format(f"q.{quote_name(name)}") for form, name in zip(forms, names, strict=True))
    return f"SELECT {', '.join(outputs)} FROM ({sql}) q"


def keep_json_as_stored(cursor: Any, column: Any) -> Any:
    """An output type handler. The driver would parse text that has an IS JSON constraint, and round its numbers."""
    if column.is_json and result_kind(column) is not Kind.JSON:
        return cursor.var(column.type_code, size=column.internal_size or 0, arraysize=cursor.arraysize)
    return None


def read_value(kind: Kind, value: Any) -> Any:
    match value:
        case Decimal() if kind is Kind.INTEGER and value == value.to_integral_value() and -(2**63) <= value < 2**63:
            return int(value)
        case datetime():
            return value.isoformat()
        case str() if kind is Kind.TIMESTAMPTZ:
            return read_text(kind, value)
        case (years, months) if kind is Kind.INTERVAL:
            return f"{years} years {months} months"
    return value
