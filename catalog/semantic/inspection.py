"""Asks a source how its data is really stored. It reads under no policy, so no value may leave this module.

The queries on rows read whole columns, with none of a steward's conditions: their answers would otherwise tell a
steward about rows that no grant shows them.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from sqlglot import exp

from catalog.cancellation import Cancellation
from catalog.engines import ENGINES, GuardedQuery, Limits, dialect_of, engine_for, table_sql
from catalog.engines.base import quote_name, timed_out
from catalog.errors import DataError, QueryFailed, TimedOut
from catalog.info import JoinInfo, MetricInfo, SourceInfo
from catalog.semantic.aggregates import plain_text
from catalog.semantic.definitions import Column
from catalog.semantic.expressions import parse_fragment
from catalog.semantic.stored_dates import ISO, UNREADABLE, DateColumn, UnreadableDates, find_layouts, looks_like_day
from catalog.sql.types import NUMERIC, Kind

SAMPLED_DATES = 200  # of those that the layouts found so far leave unread
STATEMENTS_A_QUERY = 40
SECONDS_A_QUERY = 120  # so that one huge table leaves time for the others

_STATISTICS = (exp.Avg, exp.Median, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Round)
_CLEANING = (exp.Nullif, exp.Replace, exp.Trim)
Key = TypeVar("Key")
Answers = dict[str, list[list[Any]]]  # by SQL


class Operand(NamedTuple):
    """A column that an aggregate takes for numbers."""

    column: Column
    sql: str  # with what cleans it, as in REPLACE(amount, ',', '')
    may_be_blank: bool  # '' counts as 0, which leaves a sum right and makes an average wrong


def operands_of(metric: MetricInfo, source: SourceInfo) -> Iterator[Operand]:
    tree = parse_fragment(plain_text(metric.aggregate, source), source, source.tables[metric.table_id])
    for column in tree.find_all(exp.Column):
        value: exp.Expr = column
        while isinstance(value.parent, _CLEANING) and len(list(value.parent.find_all(exp.Column))) == 1:
            value = value.parent
        user = _user_of(value)
        is_cast = isinstance(user, exp.Cast) and user.to.is_type(*exp.DataType.NUMERIC_TYPES)
        is_total = isinstance(user, exp.Anonymous) and user.name.upper() == "TOTAL"
        if is_cast or is_total or isinstance(user, (exp.Sum, exp.Ordered, *_STATISTICS, *_ARITHMETIC)):
            if value.find_ancestor(exp.Predicate, exp.Count, exp.GroupConcat):
                continue
            summed = is_total or bool(value.find_ancestor(exp.Sum))
            yield Operand(Column(metric.table_id, column.name), value.sql(dialect_of(source).name), summed)


def extremes_of(metric: MetricInfo, source: SourceInfo) -> Iterator[Column]:
    """The text columns whose least or greatest value it takes."""
    tree = parse_fragment(plain_text(metric.aggregate, source), source, source.tables[metric.table_id])
    for column in tree.find_all(exp.Column):
        if column.meta["kind"] is Kind.TEXT and isinstance(_user_of(column), exp.Min | exp.Max):
            yield Column(metric.table_id, column.name)


def _user_of(value: exp.Expr) -> exp.Expr | None:
    """The nearest expression that does more with the value than pass it on."""
    while isinstance(value.parent, exp.Paren | exp.Coalesce | exp.Distinct) or (
        isinstance(value.parent, exp.If | exp.Case) and value.arg_key != "this"
    ):
        value = value.parent
    return value.parent


def repeat_tests(join: JoinInfo, source: SourceInfo) -> Iterator[str]:
    """Each follows WHERE in a query on the target, which then has a row if the key repeats. A primary key cannot."""
    own, target = source.tables[join.table_id], source.tables[join.target_id]
    primary = {column.name for column in target.columns if column.primary_key}
    pairs = sorted(zip(join.target_columns, join.columns, strict=True))
    names = [quote_name(name) for name, _referring in pairs]
    # Text that is compared with a number is converted, and '1' and '01' are then one key.
    compared = [
        _as_number(quote_name(name), source)
        if target.column_named[name].kind is Kind.TEXT and own.column_named[referring].kind in NUMERIC
        else quote_name(name)
        for name, referring in pairs
    ]
    doubtful = [compared] if compared != names else []
    if not (primary and primary <= set(join.target_columns)):
        doubtful.append(names)
    for keys in doubtful:
        present = " AND ".join(f"{key} IS NOT NULL" for key in keys)
        yield f"{present} GROUP BY {', '.join(keys)} HAVING COUNT(*) > 1"


def _as_number(text: str, source: SourceInfo) -> str:
    """NULL unless it is a whole number."""
    dates, trimmed = ENGINES[source.engine].dates, f"TRIM({text})"
    if dates.globs:
        test = f"{trimmed} <> '' AND NOT " + dates.matches.format(trimmed, "'*[^0-9]*'")
    else:
        test = dates.matches.format(trimmed, "'^[0-9]{1,38}$'")
    return f"CASE WHEN {test} THEN CAST({trimmed} AS DECIMAL(38, 0)) END"


class Inspector:
    """Its methods raise what `Engine.run` does, and `TimedOut` once its time is up. It runs no query twice."""

    def __init__(self, source: SourceInfo, seconds: float, cancellation: Cancellation | None = None) -> None:
        self.source, self.engine = source, ENGINES[source.engine]
        self.queries = 0  # that reached the source
        self.answers: Answers = {}
        self._cancellation = cancellation or Cancellation()
        self.allow(seconds)

    def allow(self, seconds: float) -> None:
        """Set how long its queries may take from now on, together."""
        self._seconds = self._left = seconds

    def repeats(self, join: JoinInfo) -> bool:
        return any(self._any(join.target_id, each) for each in repeat_tests(join, self.source))

    def holds_fractions(self, table_id: int, column: str) -> bool:
        return not self._any(table_id, f"{quote_name(column)} NOT BETWEEN 0 AND 1")

    def spelling_varies(self, place: Column) -> bool:
        """Whether a text column has outer spaces, or one value in several cases."""
        if self.source.tables[place.table_id].column_named[place.name].kind is not Kind.TEXT:
            return False
        name, length = quote_name(place.name), self.engine.spelling.length.format
        # By length, because some collations ignore trailing spaces.
        padded = f"MAX({length(name)} - {length(self.engine.spelling.trim.format(name))}) > 0"
        groups = f"GROUP BY {self.engine.spelling.fold(name)} HAVING MIN({name}) <> MAX({name}) OR {padded}"
        return self._any(place.table_id, f"{name} IS NOT NULL {groups}")

    def holds_text(self, operand: Operand) -> bool:
        """Whether the engine would silently take some value for a number that it is not."""
        table_id, name = operand.column
        test, kind = self.engine.spelling.not_a_number, self.source.tables[table_id].column_named[name].kind
        if not test or (self.engine.dates.typed and kind is not Kind.TEXT):
            return False
        filled = f" AND TRIM({operand.sql}) <> ''" if operand.may_be_blank else ""
        return self._any(table_id, test.format(operand.sql) + filled)

    def missorts(self, place: Column) -> bool:
        """Whether a text column holds only numbers, and their lengths differ."""
        name, dates = quote_name(place.name), self.engine.dates
        length = self.engine.spelling.length.format(f"TRIM({name})")
        is_other = dates.matches.format(name, "'*[^0-9., ]*'" if dates.globs else "'[^0-9., ]'")
        [[shortest, longest, others]] = self._run(
            f"SELECT MIN({length}), MAX({length}), MAX(CASE WHEN {is_other} THEN 1 ELSE 0 END)"
            f" FROM {table_sql(self.source, self.source.tables[place.table_id])} WHERE {length} > 0"
        )
        return shortest != longest and not int(others)

    def looks_dated(self, place: Column) -> bool:
        """Whether the first values of a text column include a day. It spares the others a full reading."""
        name, spelling = quote_name(place.name), self.engine.spelling
        text = spelling.text(name, Kind.TEXT)
        rows = f"{table_sql(self.source, self.source.tables[place.table_id])} WHERE {spelling.length.format(text)} > 0"
        values = self._run(f"SELECT SUBSTR({text}, 1, 60) FROM {rows} {spelling.limit(SAMPLED_DATES)}")
        return any(looks_like_day(str(value)) for (value,) in values)

    def date_layouts(self, place: Column, order: str = "") -> tuple[str, ...]:
        """Return none for an empty or typed column. Raise `UnreadableDates` unless every value can be read."""
        table, spelling = self.source.tables[place.table_id], self.engine.spelling
        column, name = table.column_named[place.name], quote_name(place.name)
        text = spelling.text(name, column.kind)

        def stored(layouts: tuple[str, ...]) -> DateColumn:
            return DateColumn(name, replace(column, date_layouts=layouts), self.source)

        def unread(layouts: tuple[str, ...]) -> list[str]:
            rows = f"{table_sql(self.source, table)} WHERE {stored(layouts).unreadable}"
            sql = f"SELECT DISTINCT SUBSTR({text}, 1, 60) FROM {rows} {spelling.limit(SAMPLED_DATES)}"
            return [str(value) for (value,) in self._run(sql)]

        if stored(()).typed:
            return ()
        try:
            layouts = find_layouts(f"{table.name}.{column.name}", unread, order)
            if self._any(table.id, f"{stored(layouts).day} IS NOT NULL"):
                return layouts
            # Words and small numbers pass for "no date", but not if they are all that there is.
            if layouts == (ISO,):
                return ()
        except DataError:  # such as 30 February; its message may quote the value
            pass
        raise UnreadableDates(UNREADABLE, f"{table.name}.{column.name}")

    def refusals(self, statements: Sequence[tuple[Key, str]]) -> Mapping[Key, str]:
        """Return the engine's complaint about each query that it refuses. No row is read, so none is quoted."""
        found: dict[Key, str] = {}
        batches = [statements[at : at + STATEMENTS_A_QUERY] for at in range(0, len(statements), STATEMENTS_A_QUERY)]
        while batches:
            batch = batches.pop()
            try:
                self._run("\nUNION ALL\n".join(f"SELECT 1 FROM (\n{sql}\n) q WHERE 1 = 0" for _key, sql in batch))
            except QueryFailed as error:
                if len(batch) > 1:
                    batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
                else:
                    found[batch[0][0]] = error.message
        return found

    def _any(self, table_id: int, condition: str) -> bool:
        table = table_sql(self.source, self.source.tables[table_id])
        return bool(self._run(f"SELECT 1 FROM {table} WHERE {condition} {self.engine.spelling.limit(1)}"))

    def _run(self, sql: str) -> list[list[Any]]:
        if sql not in self.answers:
            if self._left <= 0:
                raise timed_out(Limits(0, self._seconds))
            query, began = GuardedQuery(sql, has_bare_tables=True), time.monotonic()
            limits = Limits(SAMPLED_DATES, min(self._left, SECONDS_A_QUERY))
            try:
                self.answers[sql] = engine_for(self.source.url).run(query, limits, self._cancellation).rows
                self.queries += 1
            except (QueryFailed, TimedOut):
                self.queries += 1
                raise
            finally:
                self._left -= time.monotonic() - began
        return self.answers[sql]
