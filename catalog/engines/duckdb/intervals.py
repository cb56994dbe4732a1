"""DuckDB has no `sum` of intervals, so one is written as the sums of their years, months and so on."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from catalog.engines.base import quote_name

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_UNITS = ("year", "month", "day", "hour", "minute", "microsecond")  # the last includes the seconds
_STAND_IN = b"arbitrary"  # an aggregate that takes any type, and keeps it

Token = tuple[int, bytes]  # where it starts, and its text in lower case


def with_interval_sums(connection: "DuckDBPyConnection", sql: str) -> str:
    """Return a query that DuckDB can run, or raise its error. Only its binder knows which sums are of intervals."""
    import duckdb

    def sums_interval(text: bytes) -> bool:
        try:
            connection.sql(f"FROM ({text.decode()}\n)")
        except duckdb.BinderException as error:
            return "'sum(INTERVAL)'" in str(error)
        return False

    if not sums_interval(text := sql.encode()):
        return sql
    tokens = _tokens(text)
    starts = [at for (at, word), (_at, after) in pairwise(tokens) if word + after == b"sum("]
    found = [at for at in starts if sums_interval(_with_stand_ins(text, [other for other in starts if other != at]))]
    names = connection.sql(_with_stand_ins(text, found).decode()).columns
    for at in reversed(found):
        text = _by_units(text, at)
    spelt = (name.replace(f"{_STAND_IN.decode()}(", "sum(") for name in names)
    outputs = ", ".join(f"#{place} AS {quote_name(name)}" for place, name in enumerate(spelt, 1))
    return f"SELECT {outputs} FROM ({text.decode()}\n)"


def _tokens(text: bytes) -> list[Token]:
    import duckdb

    starts = [at for at, _kind in duckdb.tokenize(text.decode())]
    return [(at, text[at:end].strip().lower()) for at, end in zip(starts, [*starts[1:], None], strict=True)]


def _with_stand_ins(text: bytes, starts: Sequence[int]) -> bytes:
    for at in reversed(starts):
        text = text[:at] + _STAND_IN + text[at + len("sum") :]
    return text


def _by_units(text: bytes, start: int) -> bytes:
    tokens = [*(token for token in _tokens(text) if token[0] > start), (len(text), b"")]
    last = closed = _end_of(tokens, 0)
    for clause in (b"filter", b"over"):
        if tokens[last + 1][1] == clause:
            last = _end_of(tokens, last + 2)
    value = text[tokens[1][0] : tokens[closed][0]].decode()
    clauses = text[tokens[closed + 1][0] : tokens[last + 1][0]].decode()
    if tokens[1][1] == b"distinct":  # distinct intervals can have equal parts, so they are gathered first
        totals = [f"list_sum([{unit}(span) FOR span IN list({value}) {clauses}])" for unit in _UNITS]
    else:
        totals = [f"sum({unit}({value})) {clauses}" for unit in _UNITS]
    parts = (f"to_{unit}s(CAST({total} AS BIGINT))" for unit, total in zip(_UNITS, totals, strict=True))
    return text[:start] + f"({' + '.join(parts)}) ".encode() + text[tokens[last + 1][0] :]


def _end_of(tokens: Sequence[Token], place: int) -> int:
    """The place of the parenthesis that closes the one here, or this place if it holds a word."""
    depth = 0
    while depth := depth + (tokens[place][1] == b"(") - (tokens[place][1] == b")"):
        place += 1
    return place
