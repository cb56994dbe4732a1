"""MySQL's types, and its values as the server writes them."""

import re
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _

from catalog.engines.cells import read_text
from catalog.errors import QueryFailed
from catalog.sql.types import DATED, Kind, Subtype

BINARY = 63  # the character set of what is not text
BIT = 16  # a type's code
COMPUTED = 128  # the flag BINARY, which MariaDB gives to a BIT that is not stored
LISTED = 256 | 2048  # the flags ENUM and SET
# For each kind, the declared types and the protocol's codes for them.
TYPES = {
    Kind.TEXT: (
        "char varchar tinytext text mediumtext longtext enum set",
        (15, 247, 248, 249, 250, 251, 252, 253, 254),
    ),
    Kind.INTEGER: ("tinyint smallint mediumint int bigint year", (1, 2, 3, 8, 9, 13)),
    Kind.DECIMAL: ("decimal", (0, 246)),
    Kind.FLOAT: ("float double", (4, 5)),
    Kind.DATE: ("date", (10, 14)),
    Kind.TIME: ("time", (11,)),
    Kind.TIMESTAMP: ("datetime timestamp", (7, 12)),  # a TIMESTAMP is read in the session's zone
    Kind.BYTES: (
        "bit binary varbinary tinyblob blob mediumblob longblob geometry point linestring polygon multipoint"
        " multilinestring multipolygon geometrycollection geomcollection",
        (BIT, 255),
    ),
    Kind.JSON: ("json", (245,)),
}
DECLARED = {name: kind for kind, (names, _codes) in TYPES.items() for name in names.split()}
CODES = {code: kind for kind, (_names, codes) in TYPES.items() for code in codes}


def declared_kind(type_: str) -> Kind:
    return Kind.BOOLEAN if type_ == "tinyint(1)" else DECLARED.get(re.split(r"\W", type_)[0], Kind.OTHER)


def result_kind(field: Any) -> Kind:
    kind = CODES.get(field.type_code, Kind.OTHER)
    return Kind.BYTES if kind is Kind.TEXT and field.charsetnr == BINARY else kind


def subtype_of(field: Any) -> Subtype | None:
    return Subtype("text_enum") if field.flags & LISTED else None


def read_value(field: Any, kind: Kind, value: Any) -> Any:
    """A zero date and a TIME that is no time of day stay text."""
    if value is None:
        return None
    if kind is Kind.INTEGER:
        return int(value)
    if kind is Kind.DECIMAL:
        return Decimal(value)  # without the zeros of ZEROFILL
    if field.type_code == BIT and (field.flags & COMPUTED or not field.org_table):
        return _bits(value, field.length)
    if kind is Kind.FLOAT:
        return float(value)
    if kind in DATED or kind is Kind.JSON or (kind is Kind.TIME and value[2] == ":"):
        return read_text(kind, value)
    return value


def _bits(value: bytes, count: int) -> bytes:
    """A computed BIT comes as its bytes or as its number's digits, depending on the plan, and nothing says which."""
    width = (count + 7) // 8
    if not value.isdigit() or int(value) >> count:
        return value
    if len(value) == width and not int.from_bytes(value) >> count:
        raise QueryFailed(_("The server does not say what a computed BIT value is. Add + 0 to it, to get a number."))
    return int(value).to_bytes(width)
