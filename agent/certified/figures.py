"""A metric's own SQL, kept as its steward wrote it: printing a parsed tree turns SQLite's `mod()` into `%`, say."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from catalog.derived import derived
from catalog.engines import spelling_of
from catalog.engines.base import quote_name
from catalog.errors import Invalid
from catalog.expressions import check_metric, is_aggregate_call, metric_columns, parse_fragment
from catalog.info import MetricInfo, SourceInfo, TableInfo
from governance.guard.dialects import dialect_of
from governance.guard.tokens import END, Edit, Token, splice, tokenize


class Figure(NamedTuple):
    aggregate: str
    condition: str  # may be joined to others by AND or OR; empty if the metric has no filter
    filtered: str  # the aggregate with the condition built in, to stand beside metrics that have other filters
    columns: frozenset[str]


@derived(maxsize=1024)
def figure_of(metric: MetricInfo, source: SourceInfo) -> Figure:
    check_metric(metric, source)
    table = source.tables[metric.table_id]
    aggregate, columns = _qualified(metric.aggregate, source, table), frozenset(metric_columns(metric, source))
    if not metric.filter:
        return Figure(aggregate, "", aggregate, columns)
    condition = f"({_qualified(metric.filter, source, table)})"
    return Figure(aggregate, condition, _filtered(aggregate, condition, source, table), columns)


def _qualified(sql: str, source: SourceInfo, table: TableInfo) -> str:
    """Name each column with its table, as a joined table may have one of the same name."""
    text = tokenize(sql, dialect_of(source))[0].strip().rstrip(";")
    columns = parse_fragment(text, source, table).find_all(exp.Column)
    names = {column.meta["span"]: quote_name(column.name) for column in columns if "span" in column.meta}
    return splice(text, [Edit(start, end, f"{quote_name(table.name)}.{name}") for (start, end), name in names.items()])


def with_zeros(aggregate: str, source: SourceInfo, table: TableInfo) -> str:
    """Make each sum of nothing 0. Otherwise SUM(a) - SUM(b) is NULL for a group that has no b, and its a is lost."""
    edits = []
    for first, _where, last in _calls(aggregate, source, table):
        edits.append(Edit(first.start, last.end, f"COALESCE({aggregate[first.start : last.end]}, 0)"))
    return splice(aggregate, edits)


def _filtered(aggregate: str, condition: str, source: SourceInfo, table: TableInfo) -> str:
    edits = []
    for first, where, last in _calls(aggregate, source, table):
        if not spelling_of(source).filters_aggregates:
            start, end = _first_argument(aggregate, first, source)
            value = aggregate[start:end].strip()
            edits.append(Edit(start, end, f"CASE WHEN {condition} THEN {'1' if value == '*' else value} END "))
        elif where:
            own = aggregate[where.end : last.start].strip()
            edits.append(Edit(where.end, last.start, f" ({own}) AND {condition}"))
        else:
            edits.append(Edit(last.end, last.end, f" FILTER (WHERE {condition})"))
    return splice(aggregate, edits)


def _first_argument(aggregate: str, call: Token, source: SourceInfo) -> tuple[int, int]:
    tokens = [token for token in tokenize(aggregate, dialect_of(source))[1] if token.start > call.start]
    first = index = 1 + (tokens[1].key in ("distinct", "all"))
    while tokens[index].key not in (")", ",", "order", "separator"):
        index = (_closing(tokens, index) if tokens[index].key == "(" else index) + 1
    return tokens[first].start, tokens[index].start


def _calls(aggregate: str, source: SourceInfo, table: TableInfo) -> Iterator[tuple[Token, Token | None, Token]]:
    """Yield each aggregate call's first token, the WHERE of its FILTER clause if it has one, and its last token."""
    tokens = [*tokenize(aggregate, dialect_of(source))[1], END]
    index = 0
    while index < len(tokens) - 1:
        first, index = tokens[index], index + 1
        if first.kind != "word" or tokens[index].key != "(":
            continue
        where, last = None, _closing(tokens, index)
        if tokens[last + 1].key == "within":  # WITHIN GROUP (…)
            last = _closing(tokens, last + 3)
        if not _aggregates(aggregate[first.start : tokens[last].end], source, table):
            continue
        if tokens[last + 1].key == "filter":  # FILTER (WHERE …)
            where, last = tokens[last + 3], _closing(tokens, last + 2)
        yield first, where, tokens[last]
        index = last


def _closing(tokens: list[Token], index: int) -> int:
    depth = 1
    while depth:
        index += 1
        depth += (tokens[index].key == "(") - (tokens[index].key == ")")
    return index


def _aggregates(call: str, source: SourceInfo, table: TableInfo) -> bool:
    try:
        return is_aggregate_call(parse_fragment(call, source, table))
    except Invalid:  # no call at all, but a keyword before a parenthesis
        return False
