"""Reads a bounded sample of values, as text and under no policy. Errors are those of `Engine.run`."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from django.utils.crypto import salted_hmac

from catalog.cancellation import Cancellation
from catalog.engines.base import Engine, FoundTable, GuardedQuery, Limits, Schema, quote_name, quote_text
from catalog.errors import Invalid, QueryFailed, TimedOut
from catalog.sql.types import Kind

FIRST_ROWS = 500  # read whole
SEARCHED_ROWS = 100_000  # looked through by the engine, at each end of a longer table
VALUES = 200  # kept of those, for each column and pattern
CHARACTERS = 2000
SECONDS = 30
SECONDS_FOR_THE_END = 10
DIGESTED_ROWS = 10
SECONDS_FOR_DIGESTS = 30  # for all of a source's tables together

Values = dict[str, set[str]]  # by column


@dataclass(frozen=True)
class Wanted:
    table: FoundTable
    columns: Sequence[str]


def column_names(engine: Engine, schema: str, table: str, seconds: float, cancellation: Cancellation) -> list[str]:
    """Those that the table has right now, in order. No row is read."""
    query = GuardedQuery(f"SELECT * FROM {engine.spelling.table(schema, table)} WHERE 1 = 0")
    return [column.name for column in engine.run(query, Limits(1, seconds), cancellation).columns]


def with_row_digests(engine: Engine, schema: Schema, digested: Collection[frozenset[str]]) -> Schema:
    """Digest the first rows of tables that have the same columns as another, and no identity to tell them apart.

    If two of them swap names, only their rows show it. The digests are keyed, so they reveal no value.
    `digested` has the columns of those that were digested before: one may since have replaced the other.
    """
    deadline = time.monotonic() + SECONDS_FOR_DIGESTS

    def design(table: FoundTable) -> frozenset[str]:
        return frozenset(column.name.casefold() for column in table.columns)

    def digests(table: FoundTable) -> list[str]:
        alike = designs[design(table)] > 1 or design(table) in digested
        if table.is_view or table.identity or not alike or (left := deadline - time.monotonic()) < 1:
            return []
        columns = ", ".join(map(quote_name, sorted((column.name for column in table.columns), key=str.casefold)))
        rows = f"{engine.spelling.table(table.schema, table.name)} {engine.spelling.limit(DIGESTED_ROWS)}"
        query, limits = GuardedQuery(f"SELECT {columns} FROM {rows}"), Limits(DIGESTED_ROWS, min(left, 5))
        try:
            read = engine.run(query, limits, Cancellation()).rows
        except (TimedOut, QueryFailed, Invalid):  # one locked or unreadable table must not stop the sync
            return []
        return sorted({salted_hmac("steward.rows", repr(row), algorithm="sha256").hexdigest()[:16] for row in read})

    designs = Counter(design(table) for table in schema.tables if not table.is_view)
    return replace(schema, tables=[replace(table, row_digests=digests(table)) for table in schema.tables])


def first_rows(engine: Engine, batch: Sequence[Wanted]) -> list[tuple[Values, bool]]:
    """Read the start of several tables in one query. Return each one's values, and whether it has more rows."""
    width = max(len(wanted.columns) for wanted in batch)
    parts = [
        f"SELECT {place}, s.* FROM ({_select(engine, wanted, width)} {engine.spelling.limit(FIRST_ROWS + 1)}) s"
        for place, wanted in enumerate(batch)
    ]
    rows: list[list[list[str]]] = [[] for _wanted in batch]
    for place, *row in _run(engine, " UNION ALL ".join(parts), SECONDS):
        rows[place].append(row)
    return [
        ({name: {row[i] for row in read if row[i]} for i, name in enumerate(wanted.columns)}, len(read) > FIRST_ROWS)
        for wanted, read in zip(batch, rows, strict=True)
    ]


def search_ends(engine: Engine, wanted: Wanted, patterns: Sequence[str]) -> Values:
    """Return values from both ends of a long table: some of any kind, and some that hold each pattern.

    A pattern is made of literal characters and [classes], which GLOB and regular expressions read alike.
    """
    if len(wanted.columns) > (step := engine.searched_columns):
        parts = (Wanted(wanted.table, wanted.columns[at : at + step]) for at in range(0, len(wanted.columns), step))
        return {name: values for part in parts for name, values in search_ends(engine, part, patterns).items()}
    keys = [quote_name(column.name) for column in wanted.table.columns if column.primary_key] or [engine.row_address]
    # Without a use for it, do not count: Trino can read a whole table for the count of its first rows.
    found, rows = _search(engine, wanted, patterns, "", SECONDS, count=all(keys) and not wanted.table.is_view)
    if rows == SEARCHED_ROWS:
        order = ", ".join(f"t.{key} DESC" for key in keys)
        # A huge table without a key has no quick way to its end. That is no reason to mask all of it.
        with suppress(TimedOut, QueryFailed):
            late, _rows = _search(engine, wanted, patterns, f" ORDER BY {order}", SECONDS_FOR_THE_END, count=False)
            found = {name: values | late[name] for name, values in found.items()}
    return found


def _search(
    engine: Engine, wanted: Wanted, patterns: Sequence[str], order: str, seconds: int, *, count: bool
) -> tuple[Values, int | None]:
    def holding(pattern: str) -> Callable[[str], str]:
        return lambda value: engine.holds_pattern.format(value=value, pattern=quote_text(pattern))

    width = len(wanted.columns)
    tests = ["length({}) > 0".format, *map(holding, patterns)]
    sql = engine.search_sql("searched", [f"v{place}" for place in range(width)], tests, VALUES)
    if count:
        sql = f"SELECT -1, {_text(engine, 'count(*)', Kind.INTEGER)} FROM searched UNION ALL {sql}"
    searched = f"{_select(engine, wanted, width)}{order} {engine.spelling.limit(SEARCHED_ROWS)}"
    found: dict[int, set[str]] = {place: set() for place in range(-1, width)}
    for place, value in _run(engine, f"WITH searched AS ({searched}) {sql}", seconds):
        found[place].add(value)
    return {name: found[place] for place, name in enumerate(wanted.columns)}, int(found[-1].pop()) if count else None


def _text(engine: Engine, value: str, kind: Kind) -> str:
    return engine.sampled_text.format(engine.spelling.text(value, kind))


def _select(engine: Engine, wanted: Wanted, width: int) -> str:
    kinds = {column.name: column.kind for column in wanted.table.columns}
    texts = [f"substr({_text(engine, f't.{quote_name(n)}', kinds[n])}, 1, {CHARACTERS})" for n in wanted.columns]
    texts += [_text(engine, "NULL", Kind.TEXT)] * (width - len(texts))
    outputs = ", ".join(f"{text} AS v{place}" for place, text in enumerate(texts))
    return f"SELECT {outputs} FROM {engine.spelling.table(wanted.table.schema, wanted.table.name)} t"


def _run(engine: Engine, sql: str, seconds: int) -> list[list[Any]]:
    try:
        # The query bounds itself. A result that was cut short would pass for a clean sample.
        return engine.run(GuardedQuery(sql), Limits(2**30, seconds, max_bytes=2**40), Cancellation()).rows
    except TimedOut:
        engine.check()  # a server that has frozen is an outage, and no fault of this table
        raise
