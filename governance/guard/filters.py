"""Row filters and other pieces of SQL that admins and stewards write."""

import math
from collections.abc import Iterable, Mapping

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines import ENGINES, dialect_of, spelling_of, table_sql
from catalog.engines.base import quote_name, quote_text
from catalog.errors import Invalid, StewardError
from catalog.info import SourceInfo, TableInfo, derived
from catalog.sql.dialect import Dialect
from catalog.sql.tokens import END, UNSAFE, Edit, splice, tokenize
from governance.guard.checks import check_case, check_functions, check_tables, check_types
from governance.guard.conversions import Conversions, Kinds, as_number, fits, only_numbers
from governance.guard.names import check_names
from governance.guard.own import own_in
from governance.guard.policy import Attribute
from governance.guard.resolver import Resolver, Tables
from governance.guard.statement import Statement, parse

NO_ROWS = "1 = 0"


def bound_row_filter(condition: str, source: SourceInfo, table: TableInfo, attributes: Mapping[str, Attribute]) -> str:
    """Return the filter as SQL that means the same inside any query. Raise `Invalid` if it cannot be used.

    If an attribute is missing, is a list where one value is needed, or would be misread by MySQL as a number or a
    date, the whole filter matches no rows.
    """
    text = _checked(condition, source, table)
    dialect, edits = dialect_of(source), []
    for start, end, name, place in _attributes(text, dialect):
        value = attributes.get(name)
        values = value if isinstance(value, list) and place != "value" else [value]
        literals = [_literal(each, dialect) for each in values]
        if None in literals:
            return NO_ROWS
        if dialect.converts_silently:
            kinds = _conversions(text, source, table)[start]
            if not all(fits(each, kinds) for each in values):
                return NO_ROWS
            if only_numbers(kinds):
                literals = [as_number(each) for each in values]
        listed = ", ".join(filter(None, literals)) or "NULL"
        edits.append(Edit(start, end, f"({listed})" if place == "list" else listed))
    return splice(text, edits)


def sample_row_filter(condition: str, source: SourceInfo, table: TableInfo) -> str:
    """Return the filter with 0 for each attribute: SQL to analyse, not to run. Raise `Invalid` if it cannot be used."""
    return _with_zeros(_checked(condition, source, table), dialect_of(source))[0]


def check_fragment(sql: str, source: SourceInfo) -> None:
    """Raise `Invalid` if the expression uses a function or a type that no query may use."""
    dialect, own = dialect_of(source), own_in(source)
    try:
        if "\\" in sql:  # where that is an escape, the tokens would give some other reason
            ENGINES[source.engine].check_unambiguous(sql)
        tokenize(sql, dialect)  # alone first, or it could close the parenthesis around it
        statement = parse(f"SELECT ({sql}\n)", dialect)
        check_functions(statement, own)
        check_types(statement, own)
    except StewardError as error:
        raise Invalid(error.message) from error


def index_tables(source: SourceInfo, tables: Iterable[TableInfo]) -> Tables:
    dialect, parts_of = dialect_of(source), spelling_of(source).schema_parts
    default, exact = parts_of(source.default_schema), {}
    for table in tables:
        parts = [*parts_of(table.schema), table.name]
        for skipped in range(len(parts)):
            if parts[:skipped] == default[:skipped]:
                exact[tuple(parts[skipped:])] = table
    folded = {tuple(map(dialect.fold, parts)): table for parts, table in exact.items()}
    return folded | exact if dialect.tables_keep_case else folded


@derived(maxsize=16)
def all_tables(source: SourceInfo, *, sheets: bool = False) -> Tables:
    """Uploads are left out unless asked for: one must never pass for a table that a row filter reads."""
    return index_tables(source, (table for table in source.tables.values() if sheets or not table.sheet))


@derived(maxsize=4096)
def _checked(condition: str, source: SourceInfo, table: TableInfo) -> str:
    """Return the condition with its names qualified and its attributes still to be filled in."""
    dialect, own = dialect_of(source), own_in(source)
    try:
        ENGINES[source.engine].check_unambiguous(condition)
        text = tokenize(condition, dialect)[0].strip()
        stand_ins = [  # as long as what they replace, so that every other token stays in its place
            Edit(start, end, ("()" if place == "list" else "0").ljust(end - start))
            for start, end, _name, place in _attributes(text, dialect)
        ]
        head = f"SELECT 1 FROM {table_sql(source, table)} WHERE ("
        statement = parse(f"{head}{splice(text, stand_ins)})", dialect)
        edits = check_functions(statement, own) + check_types(statement, own)
        check_case(statement)
        resolver = Resolver(statement, all_tables(source))
        check_tables(statement, resolver.resolved, own)
        resolver.columns.check_fields(own.fields)
        edits += check_names(statement, resolver)
    except StewardError as error:
        raise Invalid(_("The row filter cannot be used. %(reason)s") % {"reason": error.message}) from error
    where = statement.tree.args["where"].this
    if not isinstance(where, exp.Paren) or isinstance(where.this, exp.Alias | exp.Query):
        raise Invalid(_("A row filter must be a single condition, such as region = :region."))
    if resolver.columns.missing:
        message = _("The row filter names a column that does not exist: %(column)s.")
        raise Invalid(message % {"column": resolver.columns.missing[0].sql()})
    edits += _qualifiers(statement, resolver, source)
    return splice(text, (Edit(start - len(head), end - len(head), new) for start, end, new in edits))


def _with_zeros(text: str, dialect: Dialect) -> tuple[str, dict[int, int]]:
    """Also return where each 0 is, by where its attribute was."""
    sample, starts, done = "", {}, 0
    for start, end, _name, place in _attributes(text, dialect):
        sample += text[done:start]
        starts[start], done = len(sample) + 1, end
        sample += "(0)" if place == "list" else " 0 "
    return sample + text[done:], starts


@derived(maxsize=4096)
def _conversions(text: str, source: SourceInfo, table: TableInfo) -> dict[int, Kinds]:
    """Return what the engine converts each attribute of a checked filter to, by where it starts."""
    sample, starts = _with_zeros(text, dialect_of(source))
    head = f"SELECT 1 FROM {table_sql(source, table)} WHERE ("
    resolver = Resolver(parse(f"{head}{sample})", dialect_of(source)), all_tables(source))
    conversions = Conversions(resolver, [len(head) + zero for zero in starts.values()])
    return {start: conversions.at(len(head) + zero) for start, zero in starts.items()}


def _qualifiers(statement: Statement, resolver: Resolver, source: SourceInfo) -> list[Edit]:
    """Without its schema a table could be a user's CTE, and on SQLite a dropped "column" would turn into a string."""
    edits = []
    for reference in resolver.references:
        schema, given = spelling_of(source).schema_parts(reference.table.schema), reference.node.parts
        start = statement.token_of(given[0]).start
        edits += [Edit(start, start, f"{quote_name(part)}.") for part in schema[: len(schema) + 1 - len(given)]]
        owner = statement.token_of(reference.alias).text if reference.alias else quote_name(reference.table.name)
        for node in statement.nodes:
            if id(node) in reference.columns and isinstance(node, exp.Column) and not node.table:
                start = statement.token_of(node.this).start
                if (
                    node.parent_select is reference.select
                    and statement.at(statement.place_of(node.this) + 1).key != "."
                ):
                    edits.append(Edit(start, start, f"{owner}."))
    return edits


def _attributes(text: str, dialect: Dialect) -> list[tuple[int, int, str, str]]:
    """Find each `:name`: its span, the name, and whether it stands for a "list", an "item" of one, or a "value"."""
    tokens = [END, *tokenize(text, dialect)[1], END]
    found, in_list = [], [False]
    for last, token, following, after in zip(tokens, tokens[1:], tokens[2:], [*tokens[3:], END], strict=False):
        if token.key == "(":
            in_list.append(last.key == "in" and following.key != "select")
        elif token.key == ")":
            in_list.pop()
        elif token.key == ":" and following.kind == "word" and following.start == token.end:
            if last.end == token.start and last.kind != "symbol":  # a slice or a struct: a[1:n], {'k':v}
                continue
            is_item = in_list[-1] and last.key in ("(", ",") and after.key in (")", ",")
            place = "list" if last.key == "in" else "item" if is_item else "value"
            found.append((token.start, following.end, following.text, place))
    return found


def _literal(value: object, dialect: Dialect) -> str | None:
    match value:
        case int() | float() if dialect.compares_text_as_number and (isinstance(value, int) or math.isfinite(value)):
            return quote_text(str(+value))  # as a number, 0 would match every row of a text column
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | float() if isinstance(value, int) or math.isfinite(value):
            return f"({value})" if str(value).startswith("-") else str(value)  # after a minus it would start a comment
        case str() if not UNSAFE.search(value):
            return quote_text(value)
    return None
