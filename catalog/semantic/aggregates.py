"""A metric's aggregate as SQL. Its text is edited, never printed from a tree: that turns SQLite's `mod()` into `%`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate

from sqlglot import exp

from catalog.engines import ENGINES, dialect_of, spelling_of
from catalog.engines.base import quote_name
from catalog.errors import Invalid, QueryFailed, Refused, StewardError
from catalog.info import MetricInfo, SourceInfo, TableInfo, derived
from catalog.semantic.additivity import why_not_additive
from catalog.semantic.expressions import check_metric, is_aggregate_call, parse_fragment
from catalog.sql.dialect import words
from catalog.sql.tokens import END, Edit, Token, splice, tokenize
from catalog.sql.types import NUMERIC, Kind

# What ends the right side of a division.
_AFTER_DIVISOR = words("+ - * / % , ) < > = ! | & and as between div else end in is like mod not or then when")


@dataclass(frozen=True)
class Percentile:
    value: str  # SQL
    fraction: Decimal
    discrete: bool

    @property
    def sql(self) -> str:
        function = "PERCENTILE_DISC" if self.discrete else "PERCENTILE_CONT"
        return f"{function}({self.fraction}) WITHIN GROUP (ORDER BY {self.value})"


@dataclass(frozen=True, eq=False)
class Aggregate:
    sql: str  # its columns are named with their table
    columns: frozenset[str]
    counts: bool  # it is 0 where there are no rows
    why_not_additive: str  # empty if the figures of any groups add up to that of all their rows
    rolls_up: bool  # and adding those up loses nothing to rounding or to NULL
    numeric: bool
    percentiles: tuple[Percentile, ...]  # each stands in `sql` as its own `sql`


@derived(maxsize=4096)
def aggregate_of(metric: MetricInfo, source: SourceInfo) -> Aggregate:
    check_metric(metric, source)
    table = source.tables[metric.table_id]
    text = plain_text(metric.aggregate, source)
    tree = parse_fragment(text, source, table)
    columns = list(tree.find_all(exp.Column))
    sql = real_division(_qualified(text, columns, table), source, table)
    fault, call = why_not_additive(tree), tree.this if isinstance(tree, exp.Filter) else tree
    calls = [] if fault else list(_calls(sql, source, table))
    if len(calls) > 1:
        # Or SUM(a) - SUM(b) is NULL for a group that has no b, and its a is lost.
        sql = splice(sql, [Edit(a.start, z.end, f"COALESCE({sql[a.start : z.end]}, 0)") for a, _where, z in calls])
    percentiles = dict(_percentiles(sql, source, table)) if tree.find(exp.Median, exp.WithinGroup) else {}
    sql = splice(sql, [Edit(start, end, each.sql) for (start, end), each in percentiles.items()])
    extreme = isinstance(call, exp.Min | exp.Max | exp.Sum | exp.Avg) and isinstance(call.this, exp.Column)
    return Aggregate(
        sql,
        frozenset(column.name for column in columns),
        counts=len(calls) > 1 or isinstance(call, exp.Count | exp.CountIf | exp.ApproxDistinct),
        why_not_additive=fault,
        rolls_up=not fault and isinstance(call, exp.Sum | exp.Count),
        numeric=not extreme
        or call.this.meta["kind"] in NUMERIC
        or (isinstance(call, exp.Sum | exp.Avg) and call.this.meta["kind"] is not Kind.INTERVAL),
        percentiles=tuple(percentiles.values()),
    )


def plain_text(sql: str, source: SourceInfo) -> str:
    """Without comments or a semicolon, so that more SQL can follow it."""
    try:
        return tokenize(sql, dialect_of(source))[0].strip().rstrip(";").strip()
    except (QueryFailed, Refused) as error:
        fault: StewardError = error
    try:
        ENGINES[source.engine].check_unambiguous(sql)  # its reason says more than a syntax error does
    except QueryFailed as error:
        fault = error
    raise Invalid(fault.message) from fault


def _qualified(text: str, columns: Sequence[exp.Column], table: TableInfo) -> str:
    edits = {}
    for column in columns:
        if span := column.meta.get("span"):
            name = f"{quote_name(table.name)}.{quote_name(column.name)}"
            is_money = table.column_named[column.name].type == "money"  # which rounds each quotient to cents
            edits[span] = Edit(span[0], span[1], f"CAST({name} AS NUMERIC)" if is_money else name)
    return splice(text, edits.values())


def real_division(sql: str, source: SourceInfo, table: TableInfo) -> str:
    """Make each quotient that is a figure keep its fraction on every engine, and be NULL for a divisor of 0.

    One that only decides something, as in `COUNT(DISTINCT yyyymm / 100)`, stays the engine's.
    """
    tokens = [*tokenize(sql, dialect_of(source))[1], END]
    slashes = [
        place
        for place, token in enumerate(tokens)
        if token.key == "/" and "/" not in (tokens[place - 1].key, tokens[place + 1].key)  # DuckDB's // means it
    ]
    if not slashes:
        return sql
    divisions = list(_in_order(parse_fragment(sql, source, table)))
    if len(divisions) != len(slashes):
        return sql
    edits = []
    for place, division in zip(slashes, divisions, strict=True):
        if division.find_ancestor(exp.Predicate, exp.Distinct, exp.Mod, exp.Where) or any(
            column.meta["kind"] is Kind.INTERVAL for column in division.find_all(exp.Column)
        ):
            continue
        edits.append(Edit(tokens[place].start, tokens[place].end, f"* {spelling_of(source).real} /"))
        if not division.right.is_number:
            first, last = tokens[place + 1], tokens[_end_of_operand(tokens, place + 1)]
            edits += [Edit(first.start, first.start, "NULLIF("), Edit(last.end, last.end, ", 0)")]
    return splice(sql, edits)


def _in_order(node: exp.Expr) -> Iterator[exp.Div]:
    if isinstance(node, exp.Div):
        yield from (*_in_order(node.left), node, *_in_order(node.right))
    else:
        for child in node.iter_expressions():
            yield from _in_order(child)


def _end_of_operand(tokens: Sequence[Token], place: int) -> int:
    while tokens[place].key in ("+", "-"):
        place += 1
    depth = 0
    while True:
        depth += (tokens[place].key in ("(", "case")) - (tokens[place].key in (")", "end"))
        if not depth and (tokens[place + 1] is END or tokens[place + 1].key in _AFTER_DIVISOR):
            return place
        place += 1


def _percentile_at(tokens: Sequence[Token], place: int) -> tuple[Decimal, int, int] | None:
    """Recognise MEDIAN(x) and PERCENTILE_CONT(0.9) WITHIN GROUP (ORDER BY x), which some engines lack.

    Return the fraction, the place at which x starts and the place after it. `tokens` ends with `END`.
    """
    keys = [token.key for token in tokens[place : place + 9]]
    if tokens[place].kind != "word" or tokens[place - 1].key == "." or keys[1] != "(":
        return None
    if keys[0] == "median" and keys[2] not in ("distinct", "all"):
        fraction, start, end = Decimal("0.5"), place + 2, closing(tokens, place + 1)
    elif (
        keys[0] in ("percentile_cont", "percentile_disc")
        and tokens[place + 2].kind == "number"
        and " ".join(keys[3:]) == ") within group ( order by"
    ):
        fraction, start, end = Decimal(tokens[place + 2].text), place + 9, closing(tokens, place + 6)
    else:
        return None
    last = tokens[end - 1].key
    return None if last in ("desc", "first", "last") else (fraction, start, end - (last == "asc"))


def without_percentiles(aggregate: str, source: SourceInfo) -> str:
    """Put MAX for each that the compiler writes itself, so that the guard can judge the rest on any engine."""
    text = plain_text(aggregate, source)
    tokens, edits = [*tokenize(text, dialect_of(source))[1], END], []
    if not is_balanced(tokens):
        return aggregate
    for place, token in enumerate(tokens):
        if found := _percentile_at(tokens, place):
            _fraction, start, end = found
            edits.append(Edit(token.start, tokens[start].start, "MAX("))
            edits += [Edit(tokens[end].start, tokens[end].end, "")] if tokens[end].key == "asc" else []
    return splice(text, edits)


def _percentiles(sql: str, source: SourceInfo, table: TableInfo) -> Iterator[tuple[tuple[int, int], Percentile]]:
    """Yield each with the span of its call."""
    tokens = [*tokenize(sql, dialect_of(source))[1], END]
    for first, where, last in _calls(sql, source, table):
        if not (found := _percentile_at(tokens, [each.start for each in tokens].index(first.start))):
            continue
        (fraction, start, end), discrete = found, first.key == "percentile_disc"
        value = sql[tokens[start].start : tokens[end].start].strip()
        columns = parse_fragment(value, source, table).find_all(exp.Column)
        if not discrete and any(each.meta["kind"] is Kind.DECIMAL for each in columns):
            value = f"({value}) * 1e0"  # DuckDB would cut the mean of two decimals to their scale: 17.7 for 17.75
        if where:
            value = f"CASE WHEN {sql[where.end : last.start].strip()} THEN {value} END"
        yield (first.start, last.end), Percentile(value, fraction, discrete)


@derived(maxsize=4096)
def filtered(aggregate: str, condition: str, source: SourceInfo, table: TableInfo) -> str:
    """Build the condition in, so that it can stand beside aggregates that have other conditions."""
    edits = []
    for first, where, last in _calls(aggregate, source, table):
        if not spelling_of(source).filters_aggregates:
            start, end = _aggregated_value(aggregate, first, source)
            value = aggregate[start:end].strip()
            edits.append(Edit(start, end, f"CASE WHEN {condition} THEN {'1' if value == '*' else value} END "))
        elif where:
            own = aggregate[where.end : last.start].strip()
            edits.append(Edit(where.end, last.start, f" ({own}) AND {condition}"))
        else:
            edits.append(Edit(last.end, last.end, f" FILTER (WHERE {condition})"))
    return splice(aggregate, edits)


def _aggregated_value(aggregate: str, call: Token, source: SourceInfo) -> tuple[int, int]:
    tokens = [token for token in tokenize(aggregate, dialect_of(source))[1] if token.start > call.start]
    first = place = 1 + (tokens[1].key in ("distinct", "all"))
    if call.key.startswith("percentile_"):
        first = place = closing(tokens, 0) + 6  # WITHIN GROUP ( ORDER BY
    while tokens[place].key not in (")", ",", "order", "separator", "asc", "desc"):
        place = (closing(tokens, place) if tokens[place].key == "(" else place) + 1
    return tokens[first].start, tokens[place].start


def _calls(aggregate: str, source: SourceInfo, table: TableInfo) -> Iterator[tuple[Token, Token | None, Token]]:
    """Yield each aggregate call's first token, the WHERE of its FILTER clause if it has one, and its last token."""
    tokens = [*tokenize(aggregate, dialect_of(source))[1], END]
    place = 0
    while place < len(tokens) - 1:
        first, place = tokens[place], place + 1
        if first.kind != "word" or tokens[place].key != "(":
            continue
        where, last = None, closing(tokens, place)
        if tokens[last + 1].key == "within":  # WITHIN GROUP (…)
            last = closing(tokens, last + 3)
        if not _aggregates(aggregate[first.start : tokens[last].end], source, table):
            continue
        if tokens[last + 1].key == "filter":  # FILTER (WHERE …)
            where, last = tokens[last + 3], closing(tokens, last + 2)
        yield first, where, tokens[last]
        place = last


def is_balanced(tokens: Sequence[Token]) -> bool:
    depths = [0, *accumulate((token.key == "(") - (token.key == ")") for token in tokens)]
    return min(depths) == depths[-1] == 0


def closing(tokens: Sequence[Token], place: int) -> int:
    """Return the place of the parenthesis that closes the one at `place`."""
    depth = 1
    while depth:
        place += 1
        depth += (tokens[place].key == "(") - (tokens[place].key == ")")
    return place


def _aggregates(call: str, source: SourceInfo, table: TableInfo) -> bool:
    try:
        return is_aggregate_call(parse_fragment(call, source, table))
    except Invalid:  # no call at all, but a keyword before a parenthesis
        return False
