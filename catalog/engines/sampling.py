"""Reads a bounded sample of values, as text and under no policy. Errors are those of `Engine.run`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from catalog.cancellation import Cancellation
from catalog.engines.base import Engine, FoundTable, GuardedQuery, Limits, quote_name, quote_text
from catalog.errors import QueryFailed, TimedOut
from catalog.kinds import Kind

FIRST_ROWS = 500  # read whole
SEARCHED_ROWS = 100_000  # looked through by the engine, at each end of a longer table
VALUES = 200  # kept of those, for each column and pattern
CHARACTERS = 2000
SECONDS = 30
SECONDS_FOR_THE_END = 10

Values = dict[str, set[str]]  # by column


@dataclass(frozen=True)
class Wanted:
    table: FoundTable
    columns: Sequence[str]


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
    if engine.rereads_ctes and len(wanted.columns) > 1:
        each = (search_ends(engine, Wanted(wanted.table, [name]), patterns) for name in wanted.columns)
        return {name: values for found in each for name, values in found.items()}
    found, rows = _search(engine, wanted, patterns, "", SECONDS)
    keys = [quote_name(column.name) for column in wanted.table.columns if column.primary_key] or [engine.row_address]
    if rows == SEARCHED_ROWS and all(keys) and not wanted.table.is_view:
        order = ", ".join(f"t.{key} DESC" for key in keys)
        # A huge table without a key has no quick way to its end. That is no reason to mask all of it.
        with suppress(TimedOut, QueryFailed):
            late, _rows = _search(engine, wanted, patterns, f" ORDER BY {order}", SECONDS_FOR_THE_END)
            found = {name: values | late[name] for name, values in found.items()}
    return found


def _search(engine: Engine, wanted: Wanted, patterns: Sequence[str], order: str, seconds: int) -> tuple[Values, int]:
    limit = engine.spelling.limit
    parts = [f"SELECT -1, {_text(engine, 'count(*)', Kind.INTEGER)} FROM searched"]
    for place in range(len(wanted.columns)):
        tests = [engine.holds_pattern.format(value=f"v{place}", pattern=quote_text(each)) for each in patterns]
        parts += [
            f"SELECT {place}, s.* FROM (SELECT DISTINCT v{place} FROM searched WHERE {test} {limit(VALUES)}) s"
            for test in [f"length(v{place}) > 0", *tests]
        ]
    searched = f"{_select(engine, wanted, len(wanted.columns))}{order} {limit(SEARCHED_ROWS)}"
    found: dict[int, set[str]] = {place: set() for place in range(-1, len(wanted.columns))}
    for place, value in _run(engine, f"WITH searched AS ({searched}) {' UNION ALL '.join(parts)}", seconds):
        found[place].add(value)
    return {name: found[place] for place, name in enumerate(wanted.columns)}, int(found[-1].pop())


def _text(engine: Engine, value: str, kind: Kind) -> str:
    return engine.sampled_text.format(engine.spelling.text(value, kind))


def _select(engine: Engine, wanted: Wanted, width: int) -> str:
    kinds = {column.name: column.kind for column in wanted.table.columns}
    texts = [f"substr({_text(engine, f't.{quote_name(n)}', kinds[n])}, 1, {CHARACTERS})" for n in wanted.columns]
    texts += [_text(engine, "NULL", Kind.TEXT)] * (width - len(texts))
    outputs = ", ".join(f"{text} AS v{place}" for place, text in enumerate(texts))
    return f"SELECT {outputs} FROM {engine.spelling.table(wanted.table.schema, wanted.table.name)} t"


def _run(engine: Engine, sql: str, seconds: int) -> list[list[Any]]:
    # The query bounds itself. A result that was cut short would pass for a clean sample.
    return engine.run(GuardedQuery(sql), Limits(2**30, seconds, max_bytes=2**40), Cancellation()).rows
