"""Turns drivers' values into JSON values that lose nothing."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _

from catalog.errors import QueryFailed
from catalog.sql.types import Kind

MAX_JSON_DEPTH = 50  # a deeper document stays text, so that no later step runs out of stack


def in_batches(
    found: Iterable[Sequence[Any] | None], max_rows: int, max_bytes: int, max_row_bytes: int
) -> Iterator[tuple[list[list[Any]], bool]]:
    """Yield rows within the limits, and whether there are more. A result without rows is one empty batch.

    None stands for a row that was too large to fetch.
    """
    rows: list[list[Any]] = []
    size = 0
    for values in found:
        if len(rows) == max_rows:
            yield rows, True
            rows, size = [], 0
        # Writing a row out takes several times its size, so one that cannot fit is not written out.
        fits = values is not None and sum(len(each) for each in values if type(each) in (str, bytes)) <= max_row_bytes
        row = [cell(value) for value in values or ()] if fits else []
        length = len(str(row).encode())
        if rows and (not fits or size + length > max_bytes):
            yield rows, True
            rows, size = [], 0
        if not fits or length > max_row_bytes:
            message = _("One row of the result is larger than the limit of %(limit)d bytes. Select less of it.")
            raise QueryFailed(message % {"limit": max_row_bytes}, code="result_too_large")
        rows.append(row)
        size += length
    yield rows, False


def cell(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else str(Decimal(value))
        case Decimal():
            return format(value, "f")
        case bytes():
            return "\\x" + value.hex()
        case list() | tuple():
            return [cell(item) for item in value]
        case dict():
            return {str(cell(key)): cell(item) for key, item in value.items()}
        case _:
            return str(value)


def read_text(kind: Kind, text: str) -> Any:
    """Read an engine's text for a date, time or JSON value. What Python cannot hold, such as `infinity`, stays text."""
    with suppress(ValueError, RecursionError):
        if kind is Kind.JSON:
            document = json.loads(text, parse_float=_exact_number)
            json.dumps(document, ensure_ascii=False).encode()  # raises for half a surrogate pair
            return text if _is_too_deep(document) else document
        if len(text.partition(".")[2].partition("+")[0].partition("-")[0]) > 6:  # finer than microseconds
            return text.replace(" ", "T", 1)
        reader = date if kind is Kind.DATE else time if kind is Kind.TIME else datetime
        if "BC" not in text and not text.startswith("24:"):  # from 3.14, Python reads the day's end as its start
            return reader.fromisoformat(text).isoformat()
    return text


def _exact_number(text: str) -> float | str:
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else text


def _is_too_deep(value: Any, depth: int = 0) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > MAX_JSON_DEPTH or any(_is_too_deep(item, depth + 1) for item in items)
