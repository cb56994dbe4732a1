"""What the data itself can tell a model about a question: how its values are spelled, and which dates exist.

Both are read live, as the asker, in queries with a short time limit. Personal and masked columns are never read, nor
those above the model's ceiling.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from agent.llm import tokens
from agent.nlq import values
from agent.nlq.lexicon import lexicon_of
from agent.nlq.segmenter import Scanner
from agent.nlq.tokens import TokenType
from agent.prompts.evidence import Evidence, Inquiry, is_label, may_quote, part_with_rows
from agent.prompts.schema import sql_name, sql_table_name
from catalog.engines import spelling_of, table_sql
from catalog.engines.base import quote_name
from catalog.errors import Cancelled, StewardError
from catalog.info import ColumnInfo, DimensionInfo, SourceInfo, TableInfo
from catalog.search.tables import TableSearch, table_search
from catalog.sql.types import DATED, Kind
from catalog.text.words import terms
from governance.gateway import run_query
from governance.metrics.queries import MetricRunner
from governance.pii import detector

TABLES_SEARCHED, TABLES_DATED = 12, 2
DATES_PER_TABLE = 3
VALUES_SHOWN = 8
HEADING = "## In the data (values as they are stored, and the dates that exist)"

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_RECENCY = re.compile(r"\b(?:latest|recent(?:ly)?|newest|so far)\b|최근|최신|요즘", re.IGNORECASE)


class Line(NamedTuple):
    text: str
    table: TableInfo
    column: ColumnInfo


def stored_section(inquiry: Inquiry, runner: MetricRunner, budget: int) -> Evidence:
    search = table_search(tuple(inquiry.sources), inquiry.access.terms)
    ranked = search.relevant(inquiry.question, first=inquiry.recent) or list(search.tables.values())
    if not ranked:
        return Evidence()
    source = ranked[0].source
    tables = list(dict.fromkeys([*(each.table for each in ranked if each.source is source), *source.tables.values()]))
    scanner = Scanner(inquiry.question, lexicon_of(inquiry.access, inquiry.source), inquiry.today)
    lines = _spellings(inquiry, runner, scanner, search, source, tables[:TABLES_SEARCHED])
    if scanner.said(TokenType.PERIOD) or _RECENCY.search(inquiry.question):
        dated = [table for table in tables[:TABLES_SEARCHED] if _dates(inquiry, source, table)][:TABLES_DATED]
        lines += [line for table in dated for line in _ranges(inquiry, runner, source, table)]
    lines = [line for line in lines if not detector.find(line.text)]
    if not (lines := lines[: len(tokens.leading((line.text for line in lines), budget - tokens.count(HEADING)))]):
        return Evidence()
    text = "\n".join([HEADING, *(line.text for line in lines)])
    level = max(max(line.table.level, line.column.level) for line in lines)
    return Evidence(
        text,
        fingerprint=inquiry.access.fingerprint(line.table.id for line in lines),
        level=level,
        parts=[part_with_rows(text, level)],
    )


def _sendable(inquiry: Inquiry, source: SourceInfo, table: TableInfo) -> Iterator[ColumnInfo]:
    masked = inquiry.access.policy(source.name).tables[table.id].masked
    return (
        each for each in table.columns if each.name not in masked and may_quote(inquiry.ceiling, table, [each.name])
    )


def _spellings(
    inquiry: Inquiry,
    runner: MetricRunner,
    scanner: Scanner,
    search: TableSearch,
    source: SourceInfo,
    tables: Sequence[TableInfo],
) -> list[Line]:
    """Look for the words that neither the parser nor the catalog knows, those with a capital or a quote first."""
    typed = {place: scanner.typed[place][0] for place in scanner.unknown()}
    marked = [place for place, word in typed.items() if place and (word[0].isupper() or word[0] in "\"'“‘")]
    plain = [place for place, word in typed.items() if word[0].isalpha() and set(terms(word)) - search.words]
    if inquiry.question.isascii() and not inquiry.recent and search.words.isdisjoint(terms(inquiry.question)):
        plain = []  # a message that names nothing in the catalog is worth no query
    places = sorted(list(dict.fromkeys([*marked, *plain]))[: values.MAX_UNKNOWN_WORDS])
    curated = {(each.table_id, each.column) for each in source.dimensions}
    columns = [
        DimensionInfo(0, column.name, table.id, column.name, exact=True)
        for table in tables
        for column in _sendable(inquiry, source, table)
        if column.kind is Kind.TEXT
    ]
    columns.sort(key=lambda each: (each.table_id, each.column) not in curated)
    found = values.in_columns(runner, scanner, places, source, columns)
    exact = [
        (each.dimension, value)
        for filters in values.exact(scanner, places, found).values()
        for each in filters
        for value in each.values
    ]
    words = [stem for place in places for stem in values.stems(typed[place])]
    near = [
        (each.dimension, each.value)
        for each in found
        if any(values.resemblance(word, each.value) >= values.RESEMBLANCE for word in words)
        or (not exact and any(values.is_part_of(word, each.value) for word in words if not word.islower()))
    ]
    lines = []
    for dimension, value in dict.fromkeys([*exact, *near]):
        if is_label(value):
            table = source.tables[dimension.table_id]
            column = table.column_named[dimension.column]
            lines.append(Line(f"{_name(source, table, column)} = {spelling_of(source).string(value)}", table, column))
    return lines[:VALUES_SHOWN]


def _dates(inquiry: Inquiry, source: SourceInfo, table: TableInfo) -> list[ColumnInfo]:
    """Those that date a metric come first."""
    dating = {metric.date_column for metric in source.metrics if metric.date[0] == table.id}
    columns = (each for each in _sendable(inquiry, source, table) if each.kind in DATED or each.name in dating)
    return sorted(columns, key=lambda each: each.name not in dating)[:DATES_PER_TABLE]


def _ranges(inquiry: Inquiry, runner: MetricRunner, source: SourceInfo, table: TableInfo) -> Iterator[Line]:
    columns = _dates(inquiry, source, table)
    bounds = ", ".join(f"{function}({quote_name(each.name)})" for each in columns for function in ("MIN", "MAX"))
    sql, actor = f"SELECT {bounds} FROM {table_sql(source, table)}", replace(runner.actor, metered=False)
    try:
        (row,) = run_query(actor, source.name, sql, cancellation=runner.cancellation, timeout=values.SCAN_SECONDS).rows
    except Cancelled:
        raise
    except StewardError:
        return  # the model can do without it
    for column, first, last in zip(columns, row[::2], row[1::2], strict=True):
        if _ISO_DATE.match(str(first)) and _ISO_DATE.match(str(last)):  # other text does not sort by date
            yield Line(f"{_name(source, table, column)} runs from {str(first)[:19]} to {str(last)[:19]}", table, column)


def _name(source: SourceInfo, table: TableInfo, column: ColumnInfo) -> str:
    return f"{sql_table_name(source, table)}.{sql_name(source, column.name)}"
