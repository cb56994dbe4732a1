"""A `MetricQuery` as SQL that a person can read. The gateway still guards it, like any other."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils.translation import gettext as _
from sqlglot import exp

from agent.nlq.language import Language
from catalog.engines import ENGINES, dialect_of, spelling_of
from catalog.engines.base import quote_name, quote_text
from catalog.errors import Invalid, Refused
from catalog.info import DimensionInfo, EntityInfo, MetricInfo, SourceInfo, TableInfo, derived
from catalog.semantic.expressions import check_metric, is_aggregate_call, metric_columns, parse_fragment
from catalog.semantic.joins import Route, routes_from
from catalog.semantic.query import Filter, MetricQuery
from catalog.sql.tokens import END, Edit, Token, splice, tokenize
from catalog.sql.types import DATED, NUMERIC, Kind
from governance.guard.policy import Policy

# A metric's own SQL, kept as its steward wrote it: printing a parsed tree turns SQLite's `mod()` into `%`, say.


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


_BOOLEANS = dict.fromkeys(["true", "t", "1"], "TRUE") | dict.fromkeys(["false", "f", "0"], "FALSE")


def compile_query(query: MetricQuery, policy: Policy, language: Language, target: EntityInfo | None = None) -> str:
    """Return SQL whose columns are the period, the dimensions and the metrics, in that order.

    With a `target`, its name comes first, and a period in which its table has no rows gives no row rather than 0.

    Raise `Invalid` if the query has no single meaning, and `Refused` if it reads a column that is masked for the asker.
    """
    return _Compiler(query, policy, target).sql(language)


def compile_parts(query: MetricQuery, policy: Policy) -> str:
    """For one metric that adds up: SQL for its `figure` and its number of `records`, neither ever NULL.

    With a dimension there is a row for each member, in no order, with its `member_key` and its label, `member`.
    """
    return _Compiler(query, policy, None).parts()


class _Compiler:
    def __init__(self, query: MetricQuery, policy: Policy, target: EntityInfo | None) -> None:
        self.target = target
        self.query, self.policy, self.source = query, policy, query.source
        self.dates, self.spelling = ENGINES[self.source.engine].dates, spelling_of(self.source)
        self.table = self.source.tables[query.metrics[0].table_id]
        self.aliases: dict[Route, str] = {(): self.table.name}
        self.joins: list[str] = []

    def sql(self, language: Language) -> str:
        query = self.query
        shown, keys, groups = [], [], []
        if (target := self.target) and target.kind:
            kind = language.names([target.kind.name, *target.kind.synonyms])[0]
            shown.append((self.spelling.string(language.entity_label(target)), kind))
            groups.append("1")
        if query.grain:
            start = self.dates.start_of[query.grain].format(self._local_date())
            shown.append((start, language.answer[query.grain]))
            keys.append(start)
            groups.append(start)
        for dimension in query.dimensions:
            key, label = self._member(dimension)
            shown.append((label, language.label(dimension, self.source)))
            keys.append(key)
            groups += [key, label]
        figures, conditions = self._figures()
        shown += [(sql, language.label(m, self.source)) for sql, m in zip(figures, query.metrics, strict=True)]
        order = list(map(self.spelling.order, keys))
        if query.rank or (query.dimensions and not query.grain):
            order.insert(
                0, self.spelling.order(figures[0], "DESC" if not query.rank or query.rank.descending else "ASC")
            )
        lines = [
            self._select(shown, conditions, groups),
            _clause("ORDER BY", order),
            self.spelling.limit(query.rank.limit) if query.rank and query.rank.limit else "",
        ]
        return "\n".join(filter(None, lines))

    def parts(self) -> str:
        groups = [sql for dimension in self.query.dimensions for sql in self._member(dimension)]
        (figure,), conditions = self._figures()
        shown = [(with_zeros(figure, self.source, self.table), "figure"), ("COUNT(*)", "records")]
        shown[:0] = zip(groups, ["member_key", "member"], strict=False)
        fold = dialect_of(self.source).fold  # so that they can be named without quotes
        return self._select([(sql, fold(name, quoted=False)) for sql, name in shown], conditions, groups)

    def _select(self, shown: list[tuple[str, str]], conditions: list[str], groups: list[str]) -> str:
        conditions = [*conditions, *map(self._condition, self.query.filters), *self._bounds()]  # these may add joins
        lines = [
            _clause("SELECT", (f"{sql} AS {quote_name(label)}" for sql, label in shown)),
            f"FROM {self._table(self.table.id, self.table.name)}",
            *self.joins,
            _clause("WHERE", conditions, "\n  AND "),
            _clause("GROUP BY", dict.fromkeys(groups)),
        ]
        return "\n".join(filter(None, lines))

    def _member(self, dimension: DimensionInfo) -> tuple[str, str]:
        """Return what to group by, and what to show."""
        route = self._route(dimension.table_id, dimension.name)
        label = self._column(route, dimension.column)
        return self._column(route, dimension.key_column or dimension.column), label

    def _figures(self) -> tuple[list[str], list[str]]:
        """Return each metric's SQL, and the condition that rows must meet to count for any of them."""
        figures = [figure_of(metric, self.source) for metric in self.query.metrics]
        self._require_clear(self.table.id, frozenset().union(*(figure.columns for figure in figures)))
        conditions = list(dict.fromkeys(figure.condition for figure in figures))
        if self.target:
            return [figure.filtered for figure in figures], []
        if len(conditions) == 1:
            return [figure.aggregate for figure in figures], list(filter(None, conditions))
        return [figure.filtered for figure in figures], [f"({' OR '.join(conditions)})"] if all(conditions) else []

    def _route(self, table_id: int, name: str) -> Route:
        """Join the table in. A LEFT JOIN keeps rows whose other side is missing or filtered out, so groups add up."""
        routes = routes_from(self.source, self.table.id).get(table_id, [])
        if len(routes) != 1:
            message = _("%(dimension)s is not joined to the table of %(metric)s in exactly one way.")
            raise Invalid(message % {"dimension": name, "metric": self.query.metrics[0].name})
        route = routes[0]
        for depth, join in enumerate(route):
            here, there = route[:depth], route[: depth + 1]
            if there not in self.aliases:
                alias = self.source.tables[join.target_id].name
                while alias.casefold() in map(str.casefold, self.aliases.values()):
                    alias += "_"
                self.aliases[there] = alias
                pairs = zip(join.columns, join.target_columns, strict=True)
                on = " AND ".join(f"{self._column(here, own)} = {self._column(there, other)}" for own, other in pairs)
                self.joins.append(f"LEFT JOIN {self._table(join.target_id, alias)}\n  ON {on}")
        return route

    def _condition(self, condition: Filter) -> str:
        dimension = condition.dimension
        column = self._column(self._route(dimension.table_id, dimension.name), dimension.column)
        kind = self.source.tables[dimension.table_id].column_named[dimension.column].kind
        literals = [self._literal(value, kind, dimension.name) for value in condition.values]
        return f"{column} = {literals[0]}" if len(literals) == 1 else f"{column} IN ({', '.join(literals)})"

    def _literal(self, value: str, kind: Kind, name: str) -> str:
        if kind in NUMERIC and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value):
            return value
        if kind is Kind.BOOLEAN and value.lower() in _BOOLEANS:
            return _BOOLEANS[value.lower()]
        if kind in NUMERIC or kind is Kind.BOOLEAN:
            message = _("%(value)s is not a value that %(dimension)s can hold.")
            raise Invalid(message % {"value": value, "dimension": name})
        return self.spelling.literal(value, kind)

    def _date(self) -> tuple[str, Kind, bool]:
        """Return the metrics' date column, its kind, and whether it is known to hold YYYYMMDD."""
        (table_id, name), *others = {metric.date for metric in self.query.metrics}
        if others or not name:
            raise Invalid(_("Dates need metrics that have a date column, and all the same one."))
        column = self._column(self._route(table_id, name), name)
        kind = self.source.tables[table_id].column_named[name].kind
        if kind is Kind.TIMESTAMPTZ and not self.dates.instant:
            raise Invalid(_("%(column)s cannot be read as a date on this engine.") % {"column": name})
        compact = any(metric.compact_date for metric in self.query.metrics) and not (kind in DATED and self.dates.typed)
        return column, kind, compact

    def _local_date(self) -> str:
        column, kind, compact = self._date()
        if kind is Kind.TIMESTAMPTZ:
            return self.dates.local.format(column, quote_text(settings.TIME_ZONE))
        if kind in DATED and not compact:
            return column
        return self.dates.from_text.format(column if kind is Kind.TEXT else self.spelling.text(column, kind))

    def _bounds(self) -> Iterator[str]:
        if period := self.query.period:
            column, kind, compact = self._date()
            zoned = kind is Kind.TIMESTAMPTZ
            for operator, day in ((">=", period.start), ("<", period.end)):
                if day and compact:  # compared as stored, so that an index or a partition on it serves
                    digits = day.isoformat().replace("-", "")
                    yield f"{column} {operator} {digits if kind in NUMERIC else quote_text(digits)}"
                elif day:
                    yield f"{column if zoned else self._local_date()} {operator} {self._midnight(day, zoned)}"

    def _midnight(self, day: date, zoned: bool) -> str:
        if zoned:
            return self.dates.instant.format(datetime.combine(day, time(), ZoneInfo(settings.TIME_ZONE)))
        return self.dates.literal.format(day)

    def _column(self, route: Route, name: str) -> str:
        self._require_clear(route[-1].target_id if route else self.table.id, frozenset([name]))
        return f"{quote_name(self.aliases[route])}.{quote_name(name)}"

    def _require_clear(self, table_id: int, columns: frozenset[str]) -> None:
        if masked := columns & self.policy.tables[table_id].masked:
            message = _("%(column)s is masked for you, so figures that depend on it would be wrong.")
            raise Refused(message % {"column": min(masked)}, code="masked_column")

    def _table(self, table_id: int, alias: str) -> str:
        table = self.source.tables[table_id]
        schema = "" if table.schema == self.source.default_schema else f"{self.spelling.schema(table.schema)}."
        return schema + quote_name(table.name) + ("" if alias == table.name else f" AS {quote_name(alias)}")


def _clause(keyword: str, parts: Iterable[str], separator: str = ",\n  ") -> str:
    body = separator.join(parts)
    return body and f"{keyword}\n  {body}"
