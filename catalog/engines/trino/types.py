"""Trino's types, and its values as its protocol writes them. The client's own reading rounds to microseconds."""

import base64
import re
from contextlib import suppress
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings

from catalog.engines.cells import read_text
from catalog.sql.types import Kind, Subtype

TYPES = {
    Kind.TEXT: "varchar,char",
    Kind.INTEGER: "tinyint,smallint,integer,bigint",
    Kind.DECIMAL: "decimal",
    Kind.FLOAT: "real,double",
    Kind.BOOLEAN: "boolean",
    Kind.DATE: "date",
    Kind.TIME: "time,time with time zone",
    Kind.TIMESTAMP: "timestamp",
    Kind.TIMESTAMPTZ: "timestamp with time zone",
    Kind.INTERVAL: "interval year to month,interval day to second",
    Kind.BYTES: "varbinary",
    Kind.JSON: "json,array,map,row",
}
KINDS = {name: kind for kind, names in TYPES.items() for name in names.split(",")}


def kind_of(type_: str) -> Kind:
    return KINDS.get(re.sub(r"\(.*\)", "", type_.lower()), Kind.OTHER)


def subtype_of(type_: str) -> Subtype | None:
    if array := re.fullmatch(r"array\((.*)\)", type_):
        return Subtype("array", kind_of(array[1]))
    return {"real": Subtype("real"), "time with time zone": Subtype("timetz")}.get(re.sub(r"\(.*\)", "", type_))


def read_value(signature: dict[str, Any], value: Any) -> Any:
    if value is None:
        return None
    name, inner = signature["rawType"], [argument["value"] for argument in signature["arguments"]]
    if name == "array":
        return [read_value(inner[0], item) for item in value]
    if name == "map":
        return {_key(inner[0], key): read_value(inner[1], item) for key, item in value.items()}
    if name == "row":
        items = [read_value(field["typeSignature"], item) for field, item in zip(inner, value, strict=True)]
        names = [(field.get("fieldName") or {}).get("name") for field in inner]
        return dict(zip(names, items, strict=True)) if len(set(names) - {None}) == len(items) else items
    match kind := KINDS.get(name):
        case Kind.BYTES:
            return base64.b64decode(value)
        case Kind.TIMESTAMPTZ:
            return _in_our_zone(value)
        case Kind.DATE | Kind.TIME | Kind.TIMESTAMP | Kind.JSON:
            return read_text(kind, value)
    return value


def _key(signature: dict[str, Any], text: str) -> Any:
    """A map's key is text, whatever its type."""
    return text if KINDS.get(signature["rawType"]) is Kind.JSON else read_value(signature, text)


def _in_our_zone(text: str) -> str:
    """Each value has a zone of its own, by name or by offset. With a name, a repeated hour has no known offset."""
    with suppress(ValueError, LookupError, OverflowError):
        clock, zone = text.rsplit(" ", 1)
        seconds, dot, fraction = clock.partition(".")
        if zone[0] in "+-":
            moment = datetime.fromisoformat(seconds + zone)
        else:
            moment = datetime.fromisoformat(seconds).replace(tzinfo=ZoneInfo(zone))
            if moment.utcoffset() != moment.replace(fold=1).utcoffset():
                return text
        local = moment.astimezone(ZoneInfo(settings.TIME_ZONE)).isoformat()
        return read_text(Kind.TIMESTAMPTZ, local[:19].replace("T", " ") + dot + fraction + local[19:])
    return text
