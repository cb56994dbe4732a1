"""Rewrites a saved query on marts from SQLite's dialect into DuckDB's, so that it gives what it gave."""

import re
from contextlib import suppress
from functools import cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from catalog.engines.base import quote_text
from catalog.sql.tokens import MAX_LENGTH

REWRITTEN = "-- Rewritten for DuckDB, which now keeps the marts. For SQLite it was:"
UNCHANGED = "-- Written for SQLite. DuckDB now keeps the marts, so check this query's dates, divisions and LIKEs."
_ON_TEXT = frozenset({"substr", "substring", "length", "instr", "replace", "lower", "upper", "trim", "ltrim", "rtrim"})
_OF_TIME = {
    "date": "CAST({} AS DATE)",
    "datetime": "date_trunc('second', {})",
    "time": "CAST(date_trunc('second', {}) AS TIME)",
    "julianday": "(epoch({}) / 86400 + 2440587.5)",
    "unixepoch": "CAST(floor(epoch({})) AS BIGINT)",
}
_PLAIN_CALLS = {*_ON_TEXT, *_OF_TIME, "strftime", "total", "iif"}


class _Parser(sqlglot.dialects.SQLite.parser_class):
    """Leaves these calls as they were written, for `_call`."""

    FUNCTIONS = {
        name: build
        for name, build in sqlglot.dialects.SQLite.parser_class.FUNCTIONS.items()
        if name.lower() not in _PLAIN_CALLS
    }
    FUNCTION_PARSERS = {
        name: parse
        for name, parse in sqlglot.dialects.SQLite.parser_class.FUNCTION_PARSERS.items()
        if name.lower() not in _PLAIN_CALLS
    }


def translate(sql: str) -> str:
    """A query that means the same stays as it is. Any other keeps its old text in a comment."""
    with suppress(SqlglotError, ValueError, LookupError, RecursionError):
        dialect = sqlglot.Dialect.get_or_raise("sqlite")
        [tree] = filter(None, _Parser(dialect=dialect).parse(dialect.tokenize(sql), sql))
        for select in tree.find_all(exp.Select):
            _keep_names(select)
        reserved = [n for n in tree.find_all(exp.Identifier) if not n.quoted and n.name.lower() in _reserved_words()]
        for name in reserved:
            name.set("quoted", True)
        for node in reversed(list(tree.walk())):  # inner nodes first
            if (new := _rewritten(node)) is not node:
                node.replace(new)
        written = tree.sql("duckdb", pretty=True, unsupported_level=ErrorLevel.RAISE)
        with suppress(SqlglotError):
            if not reserved and sqlglot.transpile(sql, "duckdb", pretty=True) == [written]:
                return sql
        both = "\n".join([written, "", REWRITTEN, *(f"-- {line}" for line in sql.splitlines())])
        if len(both) <= MAX_LENGTH:
            return both
    return f"{UNCHANGED}\n{sql}"


@cache
def _reserved_words() -> set[str]:
    import duckdb

    with duckdb.connect() as connection:
        sql = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
        return {word for (word,) in connection.execute(sql).fetchall()}


def _keep_names(select: exp.Select) -> None:
    for output in select.expressions:
        if not isinstance(output, exp.Alias) and output.find(exp.Anonymous, exp.Div, exp.Cast, exp.Like):
            output.replace(exp.alias_(output.copy(), output.sql("sqlite", normalize_functions=False), quoted=True))


def _rewritten(node: exp.Expr) -> exp.Expr:
    match node:
        case exp.Div():  # like SQLite's /, it drops the remainder only if both are whole numbers
            return exp.IntDiv(this=node.left, expression=_call_of("nullif", node.right, exp.Literal.number(0)))
        case exp.Like():
            return exp.ILike(**node.args | {"this": exp.cast(node.this, "text")})
        case exp.Cast() if node.to.is_type(*exp.DataType.INTEGER_TYPES):  # DuckDB would round
            if isinstance(node.this.unnest(), exp.Predicate):
                return node
            return exp.cast(_call_of("trunc", exp.cast(exp.cast(node.this, "text"), "decimal(38, 18)")), "bigint")
        case exp.Cast() if node.to.is_type(*exp.DataType.REAL_TYPES):  # DuckDB's REAL has 7 digits
            return exp.cast(node.this, "double")
        case exp.Anonymous():
            return _call(node)
    return node


def _call(node: exp.Anonymous) -> exp.Expr:
    name, given = node.name.lower(), node.expressions
    if name in _ON_TEXT:  # dates were text
        return _call_of(name, exp.cast(given[0], "text"), *given[1:])
    if name in _OF_TIME:
        return exp.var(_OF_TIME[name].format(_moment(given)))
    if name == "strftime":
        if not given[0].is_string or re.search("%[^YmdHMSjwW]", given[0].name):
            raise ValueError(name)
        return exp.var(f"strftime({_moment(given[1:])}, {quote_text(given[0].name)})")
    if name == "total":
        if isinstance(node.parent, exp.Window | exp.Filter):
            raise ValueError(name)
        return exp.cast(_call_of("coalesce", _call_of("sum", *given), exp.Literal.number(0)), "double")
    return _call_of("if", *given) if name == "iif" else node


def _moment(given: list[exp.Expr]) -> str:
    """SQL for SQLite's time value and its modifiers. Raise `ValueError` for one that has no counterpart here."""
    value, *modifiers = given or [exp.Literal.string("now")]
    words = [each.name.lower().strip() if each.is_string else "" for each in modifiers]
    sql = f"CAST({value.sql('duckdb')} AS TIMESTAMP)"
    if value.is_string and value.name.lower() == "now":
        sql = "CAST(now() AS TIMESTAMP)" if "localtime" in words else "timezone('UTC', now())"
        words = [word for word in words if word != "localtime"]
    for word in words:
        if start := re.fullmatch("start of (day|month|year)", word):
            sql = f"date_trunc('{start[1]}', {sql})"
        elif not (step := re.fullmatch(r"\+?(-?\d+) +(second|minute|hour|day|month|year)s?", word)):
            raise ValueError(word)
        elif step[2] in ("month", "year"):  # to SQLite, a month after 31 January is early in March
            first = f"date_trunc('month', {sql})"
            sql = f"({first} + INTERVAL '{step[1]} {step[2]}s' + ({sql} - {first}))"
        else:
            sql = f"({sql} + INTERVAL '{step[1]} {step[2]}s')"
    return sql


def _call_of(name: str, *arguments: exp.Expr) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=list(arguments))
