"""Reads the rows of one table: joins in what a query names, and writes its dimensions and filters as SQL."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from django.utils.translation import gettext as _
from sqlglot import exp
from sqlglot.optimizer.annotate_types import annotate_types

from catalog.engines.base import quote_name
from catalog.errors import Invalid
from catalog.info import ColumnInfo, DimensionInfo, MetricInfo, SourceInfo, derived
from catalog.semantic import names
from catalog.semantic.calendar import Grain, start_sql
from catalog.semantic.definitions import Column, Fragment, MetricBy, row_fragment
from catalog.semantic.expressions import parse_fragment
from catalog.semantic.formulas import undated
from catalog.semantic.joins import Route, end_of, route_to
from catalog.semantic.query import Filter, Op, RowFilter, TermFilter
from catalog.semantic.select import Cte, Select, Statement
from catalog.semantic.stored_dates import DateColumn
from catalog.sql.types import DATED, NUMERIC, Kind

MAX_FOLDED_LETTERS = 20  # each nests a call, and parsers limit the depth
_BOOLEANS = dict.fromkeys(["true", "t", "1", "yes"], "TRUE") | dict.fromkeys(["false", "f", "0", "no"], "FALSE")
_NUMBER = re.compile(r"-?[0-9]{1,38}(\.[0-9]{1,38})?")
_SQL_TYPES = {
    Kind.TEXT: "text",
    Kind.INTEGER: "bigint",
    Kind.DECIMAL: "decimal",
    Kind.FLOAT: "double",
    Kind.BOOLEAN: "boolean",
    Kind.DATE: "date",
    Kind.TIMESTAMP: "timestamp",
    Kind.TIMESTAMPTZ: "timestamptz",
}


class Member(NamedTuple):
    key: str  # what tells members apart
    label: str  # what is shown


def has_own_key(dimension: DimensionInfo) -> bool:
    return bool(dimension.key_column) or folds(dimension)


def folds(dimension: DimensionInfo) -> bool:
    """Whether spellings of one value are grouped together."""
    return dimension.spelling_varies and not (dimension.exact or dimension.key_column or dimension.grain)


@derived(maxsize=4096)
def column_of(dimension: DimensionInfo, source: SourceInfo) -> ColumnInfo:
    """Its column, or one that describes its expression."""
    if dimension in names.DATE_PARTS or dimension.kind:
        kinds = {names.METRIC_TIME: Kind.DATE, names.WEEKDAY: Kind.INTEGER, names.MONTH_OF_YEAR: Kind.INTEGER}
        return ColumnInfo(dimension.name, kind=kinds.get(dimension, Kind.TEXT))
    table = source.tables[dimension.table_id]
    if not dimension.expression:
        return table.column_named[dimension.column]
    tree = parse_fragment(dimension.expression, source, table)
    for column in tree.find_all(exp.Column):
        column.type = exp.DataType.build(_SQL_TYPES.get(column.meta["kind"], "unknown"))
    tree = annotate_types(tree, overwrite_types=False)
    families = {Kind.TEXT: exp.DataType.TEXT_TYPES, Kind.DECIMAL: exp.DataType.NUMERIC_TYPES}
    fitting = (kind for kind, name in _SQL_TYPES.items() if tree.is_type(name, *families.get(kind, ())))
    return ColumnInfo(dimension.name, kind=next(fitting, Kind.OTHER))


def negation(condition: str) -> str:
    """Unlike NOT, it holds where the condition is NULL."""
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END = 0"


class Scan:
    """`figures` writes a CTE with the columns "member" and "figure", for a metric inside a condition."""

    def __init__(self, statement: Statement, table_id: int, figures: Callable[[MetricBy], Cte] | None = None) -> None:
        self.statement, self.source, self.figures = statement, statement.source, figures
        self.table = self.source.tables[table_id]
        self.where: list[str] = []
        self.metric: MetricInfo | None = None  # whose date is meant
        self.day = ""  # the day that a row counts for, if that is not its own
        self.overlapping: list[DimensionInfo] = []  # grouped through a bridge
        self._aliases: dict[Route, str] = {(): self.table.name}
        self._joins: list[str] = []
        statement.reads[table_id] |= set()

    def select(self, columns: dict[str, str], group_by: Sequence[str] = (), *, distinct: bool = False) -> Select:
        source = "\n".join([self._table(self.table.id, self.table.name), *self._joins])
        return Select(columns, source, list(self.where), list(group_by), distinct=distinct)

    def join(self, cte: Cte, on: str, *, inner: bool = False) -> None:
        if (clause := f"{'JOIN' if inner else 'LEFT JOIN'} {cte.name}\n  ON {on}") not in self._joins:
            self._joins.append(clause)

    def column(self, name: str, route: Route = ()) -> str:
        """A LEFT JOIN keeps rows whose other side is missing or filtered out, so that groups add up."""
        if route not in self._aliases:
            join, alias = route[-1], self.source.tables[route[-1].target_id].name
            own = [self.column(each, route[:-1]) for each in join.columns]
            while alias.casefold() in map(str.casefold, self._aliases.values()):
                alias += "_"
            self._aliases[route] = alias
            self.statement.joins[join] = None
            on = " AND ".join(f"{a} = {self.column(b, route)}" for a, b in zip(own, join.target_columns, strict=True))
            kind = "JOIN" if self.source.complete_joins.issuperset(route) else "LEFT JOIN"  # the first can be faster
            self._joins.append(f"{kind} {self._table(join.target_id, alias)}\n  ON {on}")
        self.statement.reads[end_of(route, self.table.id)].add(name)
        return f"{quote_name(self._aliases[route])}.{quote_name(name)}"

    def date(self) -> DateColumn:
        if not (self.metric and self.metric.date_column):
            raise undated(self.metric or MetricInfo(0, self.table.name))
        table_id, name = self.metric.date
        column = self.source.tables[table_id].column_named[name]
        return DateColumn(
            self.column(name, self._plain_route(DimensionInfo(0, name, table_id, name))), column, self.source
        )

    def members(self, dimensions: Sequence[DimensionInfo], filters: Sequence[RowFilter]) -> list[Member]:
        """Apply the filters, and return what to group by.

        They come together because of bridges. Where one is grouped through, a filter on it chooses among the members.
        """
        dimensions = [self.meant(each) for each in dimensions]
        found: dict[DimensionInfo, Member] = {}
        bridged: dict[Route, dict[DimensionInfo, Route]] = {}
        for dimension in dimensions:
            entry, onward = self._split(dimension)
            if entry:
                bridged.setdefault(entry, {})[dimension] = onward
            else:
                found[dimension] = self.member(dimension, onward)
        inside: dict[Route, list[tuple[Filter, Route]]] = {entry: [] for entry in bridged}
        for each in filters:
            entry, onward = self._split(self.meant(each.dimension)) if isinstance(each, Filter) else ((), ())
            if isinstance(each, Filter) and entry in inside:
                inside[entry].append((replace(each, dimension=self.meant(each.dimension)), onward))
            else:
                self.where.append(self.condition(each))
        for entry, routes in bridged.items():
            found |= self._through_bridge(entry, routes, inside[entry])
        return [found[each] for each in dimensions]

    def meant(self, dimension: DimensionInfo) -> DimensionInfo:
        return dimension.stand_ins.get(self.table.id, dimension)

    def route(self, dimension: DimensionInfo) -> Route:
        return () if dimension in names.DATE_PARTS else route_to(self.source, self.table.id, self.meant(dimension))

    def condition(self, given: RowFilter) -> str:
        if isinstance(given, TermFilter):
            test = self.fragment(row_fragment(given.term.condition, self.source, tuple(given.term.reads)))
        else:
            given = replace(given, dimension=self.meant(given.dimension))
            entry, onward = self._split(given.dimension)
            if entry:  # a fact counts once, however many of its members pass
                bridge = Scan(self.statement, entry[-1].target_id)
                bridge.where.append(bridge._test(given, onward))
                test = f"{self._join_bridge(entry, bridge, {})['link0']} IS NOT NULL"
                if given.op is Op.NULL:
                    test = f"({test} OR {self._has_no_member(entry)})"
            else:
                test = self._test(given, onward)
        return negation(test) if given.negated else test

    def onward_test(self, given: RowFilter, root: Route, scan: "Scan") -> list[str]:
        """Write the filter for `scan`, which reads the table at the end of `root`, if it is about those rows."""
        if isinstance(given, TermFilter):
            homes = [DimensionInfo(0, given.term.name, pk, "") for pk in given.term.reads]
        else:
            given = replace(given, dimension=self.meant(given.dimension))
            homes = [given.dimension]
        routes = [self.route(each) for each in homes if each.table_id]
        onward = [
            r[len(root) :] for r in routes if r[: len(root)] == root and not any(j.backward for j in r[len(root) :])
        ]
        if len(onward) < len(homes):
            return []
        if isinstance(given, TermFilter):
            return [scan.condition(given)]
        return [negation(scan._test(given, onward[0])) if given.negated else scan._test(given, onward[0])]

    def fragment(self, parts: Fragment, route: Route | None = None) -> str:
        """Given a route, its columns are those of the table at the route's end."""
        sql = ""
        for part in parts:
            if isinstance(part, str):
                sql += part
            elif isinstance(part, Column):
                home = DimensionInfo(0, self.source.tables[part.table_id].name, *part)
                sql += self.column(part.name, self._plain_route(home) if route is None else route)
            elif isinstance(part, MetricBy):
                assert self.figures
                figures = self.figures(part)
                self.join(figures, f"{figures['member']} = {self.key(part.here)}")
                sql += figures["figure"]
            else:
                sql += self.value(part, self._plain_route(part))
        return sql

    def key(self, dimension: DimensionInfo) -> str:
        """What to match its members by, with those of another table."""
        dimension, route = self.meant(dimension), self._plain_route(dimension)
        return self.column(dimension.key_column, route) if dimension.key_column else self.value(dimension, route)

    def value(self, dimension: DimensionInfo, route: Route = ()) -> str:
        dates = self.statement.dates
        if dimension in names.DATE_PARTS:
            if (self.metric and self.date().finest is not Grain.DAY) and dimension is not names.MONTH_OF_YEAR:
                raise too_coarse(self.date())
            templates = {names.WEEKDAY: dates.weekday, names.MONTH_OF_YEAR: dates.month, names.METRIC_TIME: "{}"}
            return templates[dimension].format(self.day or self.date().day)
        if dimension.expression:
            sql = self.fragment(row_fragment(dimension.expression, self.source, (dimension.table_id,)), route)
        else:
            sql = self.column(dimension.column, route)
        if dimension.grain:
            stored = DateColumn(sql, column_of(dimension, self.source), self.source)
            return start_sql(stored.local, Grain(dimension.grain), self.source.calendar, dates)
        return sql

    def _split(self, dimension: DimensionInfo) -> tuple[Route, Route]:
        """Return its route up to and into a bridge, if it crosses one, and the rest."""
        route = self.route(dimension)
        crossings = [place + 1 for place, join in enumerate(route) if join.backward] or [0]
        if len(crossings) > 1:
            raise _behind_bridge(dimension)
        return route[: crossings[0]], route[crossings[0] :]

    def _plain_route(self, dimension: DimensionInfo) -> Route:
        entry, route = self._split(dimension)
        if entry:
            raise _behind_bridge(dimension)
        return route

    def member(self, dimension: DimensionInfo, route: Route) -> Member:
        value = self.value(dimension, route)
        if dimension.key_column:
            return Member(self.column(dimension.key_column, route), value)
        if folds(dimension):
            spellings = self._spellings(dimension)
            folded = self.statement.spelling.fold(value)
            self.join(spellings, f"{spellings['folded']} = {folded}")
            return Member(folded, spellings["spelling"])
        return Member(value, value)

    def _spellings(self, dimension: DimensionInfo) -> Cte:
        """The most common spelling of each value."""
        scan = Scan(self.statement, dimension.table_id)
        text = self.statement.spelling.trim.format(scan.value(dimension))
        counts = self.statement.add("spelling_counts", scan.select({"spelling": text, "rows": "COUNT(*)"}, [text]))
        folded = self.statement.spelling.lower.format(counts["spelling"])
        place = f"ROW_NUMBER() OVER (PARTITION BY {folded} ORDER BY {counts['rows']} DESC, {counts['spelling']})"
        columns = {"folded": folded, "spelling": counts["spelling"], "place": place}
        ranked = self.statement.add("spelling_ranks", Select(columns, counts.name))
        select = Select(ranked.columns(["folded", "spelling"]), ranked.name, [f"{ranked['place']} = 1"])
        return self.statement.add("spellings", select)

    def _through_bridge(
        self, entry: Route, routes: dict[DimensionInfo, Route], filters: Sequence[tuple[Filter, Route]]
    ) -> dict[DimensionInfo, Member]:
        bridge, columns = Scan(self.statement, entry[-1].target_id), {}
        for place, (dimension, route) in enumerate(routes.items()):
            columns[f"key{place}"], columns[f"label{place}"] = bridge.member(dimension, route)
        for given, route in filters:
            bridge.where.append(negation(bridge._test(given, route)) if given.negated else bridge._test(given, route))
        members = self._join_bridge(entry, bridge, columns)
        if filters:
            kept = f"{members['link0']} IS NOT NULL"
            if all(given.negated != (given.op is Op.NULL) for given, _route in filters):  # NULL passes them all
                kept = f"({kept} OR {self._has_no_member(entry)})"
            self.where.append(kept)
        self.overlapping += routes
        return {each: Member(members[f"key{n}"], members[f"label{n}"]) for n, each in enumerate(routes)}

    def _has_no_member(self, entry: Route) -> str:
        return f"{self._join_bridge(entry, Scan(self.statement, entry[-1].target_id), {})['link0']} IS NULL"

    def _join_bridge(self, entry: Route, bridge: "Scan", columns: dict[str, str]) -> Cte:
        """DISTINCT, so that a fact meets each member once even if the bridge links them twice."""
        links = {f"link{place}": bridge.column(name) for place, name in enumerate(entry[-1].target_columns)}
        cte = self.statement.add("bridge", bridge.select(links | columns, distinct=True))
        own = [self.column(name, entry[:-1]) for name in entry[-1].columns]
        self.join(cte, " AND ".join(f"{cte[link]} = {column}" for link, column in zip(links, own, strict=True)))
        return cte

    def _test(self, given: Filter, route: Route) -> str:
        dimension, column = given.dimension, column_of(given.dimension, self.source)
        value = self.value(dimension, route)
        if given.op in (Op.NULL, Op.NOT_NULL):
            return f"{value} {given.op.upper()}"
        if dimension.grain or ((column.kind in DATED or column.date_layouts) and all(map(_is_day, given.values))):
            if not all(map(_is_day, given.values)):
                raise _cannot_hold(dimension, given.values[0])
            if not (dimension.grain or dimension is names.METRIC_TIME):
                value = DateColumn(value, column, self.source).day
            literals = [self.statement.dates.literal.format(each) for each in given.values]
        else:
            literals = [self._literal(each, column.kind, dimension) for each in given.values]
            if column.kind is Kind.TEXT and given.op in (Op.EQ, Op.NE) and not self._is_exact(dimension, column):
                value, literals = self._caseless(value, given.values, padded=dimension.spelling_varies)
        if len(literals) > 1:
            return f"{value} IN ({', '.join(literals)})"
        return f"{value} {'<>' if given.op is Op.NE else given.op} {literals[0]}"

    def _caseless(self, sql: str, values: Sequence[str], *, padded: bool) -> tuple[str, list[str]]:
        """Fold both sides of a comparison. LOWER knows only ASCII on SQLite, and under PostgreSQL's C collation."""
        letters = (each for each in "".join(values).lower() if not each.isascii() and each.upper().lower() == each)
        small = {each.upper(): each for each in letters if each.upper() != each}
        small, literal = dict(sorted(small.items())[:MAX_FOLDED_LETTERS]), self.statement.spelling.literal
        for capital, letter in small.items():
            sql = f"REPLACE({sql}, {literal(capital, Kind.TEXT)}, {literal(letter, Kind.TEXT)})"
        texts = (literal(each.translate(str.maketrans(small)), Kind.TEXT) for each in values)
        trim = (self.statement.spelling.trim if padded else "TRIM({})").format
        return f"LOWER({trim(sql)})", [f"LOWER({trim(each)})" for each in texts]

    def _is_exact(self, dimension: DimensionInfo, column: ColumnInfo) -> bool:
        """A key is compared as it is stored, so that its index serves."""
        if dimension.exact or dimension.spelling_varies:
            return dimension.exact
        joins = (join for join in self.source.joins if join.table_id == dimension.table_id)
        return column.primary_key or any(column.name in join.columns for join in joins)

    def _literal(self, value: str, kind: Kind, dimension: DimensionInfo) -> str:
        guessed = kind is Kind.OTHER and bool(dimension.expression)
        if (kind in NUMERIC or guessed) and _NUMBER.fullmatch(value):
            return value
        if value.lower() in (_BOOLEANS if kind is Kind.BOOLEAN else ("true", "false") if kind is Kind.INTEGER else ()):
            truth = _BOOLEANS[value.lower()]
            return truth if kind is Kind.BOOLEAN else str(int(truth == "TRUE"))
        if kind in NUMERIC or kind is Kind.BOOLEAN or (kind in DATED and not _is_day(value[:10])):
            raise _cannot_hold(dimension, value)
        return self.statement.spelling.literal(value, kind)

    def _table(self, table_id: int, alias: str) -> str:
        table = self.source.tables[table_id]
        schema = (
            "" if table.schema == self.source.default_schema else f"{self.statement.spelling.schema(table.schema)}."
        )
        return schema + quote_name(table.name) + ("" if alias == table.name else f" {quote_name(alias)}")


def _is_day(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _cannot_hold(dimension: DimensionInfo, value: str) -> Invalid:
    message = _("%(value)s is not a value that %(dimension)s can hold.")
    return Invalid(message % {"value": value[:100], "dimension": dimension.name})


def _behind_bridge(dimension: DimensionInfo) -> Invalid:
    message = _("A row can have several of %(dimension)s, so it cannot be used here.")
    return Invalid(message % {"dimension": dimension.name}, code="unreachable_dimension")


def too_coarse(stored: DateColumn) -> Invalid:
    message = _("%(column)s holds whole months or years, so it cannot be cut into shorter periods.")
    return Invalid(message % {"column": stored.column.name}, code="invalid_period")
