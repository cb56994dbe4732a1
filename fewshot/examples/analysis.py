"""What an example's SQL reads, and which of its constants may be stored data. Nothing here depends on the user."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines import dialect_of
from catalog.errors import QueryFailed
from catalog.info import ColumnInfo, SourceInfo
from catalog.sql.tokens import Edit, splice
from governance.access.quoting import open_policy
from governance.guard import guard
from governance.guard.filters import all_tables
from governance.guard.resolver import Resolver
from governance.guard.scopes import origins
from governance.guard.statement import Statement, parse

_UNIT = "(?:second|minute|hour|day|weekday|week|month|quarter|year)s?"
_HARMLESS_TEXT = re.compile(
    "|".join(
        [
            r"[ -~]?",  # a flag such as 'Y', or a separator
            r"(?:19|20)\d\d(?:(-?)[01]\d(?:\1[0-3]\d(?:[ T][\d:]{5,8})?)?)?%?",  # a year, month, day or time
            r"(?:%[a-z]|Y{2,4}|MM|DD|HH24|MI|SS|[-/:. ])+",  # a date format
            rf"(?:[-+]?\d+ |start of )?{_UNIT}(?: \d)?|now|localtime|unixepoch",
        ]
    ),
    re.IGNORECASE,
)
# A number here is a threshold, a count or a factor. Anywhere else it could be somebody's id.
_QUANTITIES = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod)
_SHAPES = (exp.Limit, exp.Offset, exp.Fetch, exp.Ordered, exp.Group, exp.WindowSpec, exp.DataTypeParam, exp.Interval)
_SIZED_CALLS = frozenset(["round", "trunc", "substr", "substring", "left", "right", "ntile", "lag", "lead"])


def constants_in(nodes: list[exp.Expr]) -> list[exp.Expr]:
    """Return those that meet data, which a row count or a rounding does not."""
    kinds = (exp.Literal, exp.RawString, exp.ByteString, exp.HexString, exp.National, exp.UnicodeString, exp.Heredoc)
    return [node for node in nodes if isinstance(node, kinds) and not _is_shape(node)]


def may_be_data(node: exp.Expr, text: str) -> bool:
    """`text` is the constant as it is written, without its quotes."""
    if node.is_number:
        return text not in ("0", "1") and not isinstance(_holder(node), _QUANTITIES)
    return not _HARMLESS_TEXT.fullmatch(text)


def compared_with(node: exp.Expr, known: dict[int, ColumnInfo]) -> list[ColumnInfo] | None:
    """Return the stored columns in the constant's comparison, or None if they cannot all be told."""
    comparison = node.find_ancestor(exp.Predicate, exp.Query)
    mentions = list(comparison.find_all(exp.Column)) if isinstance(comparison, exp.Predicate) else []
    return [known[id(each)] for each in mentions] if mentions and all(id(each) in known for each in mentions) else None


def _holder(node: exp.Expr) -> exp.Expr | None:
    holder = node.parent
    while isinstance(holder, exp.Neg | exp.Paren):
        holder = holder.parent
    return holder


def _is_shape(node: exp.Expr) -> bool:
    holder = _holder(node)
    sized = isinstance(holder, exp.Anonymous) and holder.name.lower() in _SIZED_CALLS
    return isinstance(holder, _SHAPES) or (node.is_number and (sized or isinstance(holder, exp.Substring)))


PERSONAL = "[personal]"


@dataclass(frozen=True)
class Naming:
    """A place in the SQL that names a stored table."""

    start: int
    end: int
    table_id: int
    qualifier: bool  # as in `orders.id`, where it takes no schema


@dataclass(frozen=True)
class SqlAnalysis:
    text: str  # without comments
    columns: Mapping[int, frozenset[str]]  # all that it reads, by table id
    computed: Mapping[int, frozenset[str]]  # those that it filters, joins, groups, sorts or calculates on
    level: int
    namings: tuple[Naming, ...]
    has_constants: bool
    has_values: bool  # some constant could be a stored value
    personal: Mapping[tuple[int, int], str]  # the constants that meet personal data, by their place

    def sql(self, renamings: list[Edit]) -> str:
        hidden = [Edit(start, end, f"'{PERSONAL}'") for start, end in self.personal]
        lines = splice(self.text, sorted(renamings + hidden)).splitlines()
        return "\n".join(line.rstrip() for line in lines if line.strip())


def read_sql(sql: str, source: SourceInfo) -> SqlAnalysis:
    """Raise a `StewardError` unless someone with every grant could run it."""
    level = guard(sql, open_policy(source)).level
    statement = parse(sql, dialect_of(source))
    resolver = Resolver(statement, all_tables(source))
    if resolver.columns.missing:
        message = _("There is no column %(column)s. Check its name, and put text in single quotes.")
        raise QueryFailed(message % {"column": resolver.columns.missing[0].sql()})
    if not resolver.references:
        raise QueryFailed(_("The SQL reads no table. An example has to read one."))

    columns: dict[int, frozenset[str]] = defaultdict(frozenset)
    computed: dict[int, frozenset[str]] = defaultdict(frozenset)
    for reference in resolver.references:
        columns[reference.table.id] |= reference.used
    used = origins(resolver.values.computed)
    for table, column in used | origins(resolver.values.shown):
        columns[table.id] |= {column.name}
    for table, column in used:
        computed[table.id] |= {column.name}

    known = {node: column for reference in resolver.references for node, column in reference.columns.items()}
    uses_personal = any(column.personal_mask for _table, column in used)
    constants = constants_in(statement.nodes)
    has_values, personal = False, {}
    for node in constants:
        if "start" not in node.meta:  # the parser made it up, or it is of a kind that keeps no place
            has_values |= not isinstance(node, exp.Literal)
            continue
        token = statement.token_of(node)
        text = token.text.strip("'").replace("''", "'")
        is_value, against = may_be_data(node, text), compared_with(node, known)
        meets_personal = any(column.personal_mask for column in against) if against else is_value and uses_personal
        if meets_personal and (is_value or (node.is_string and text.strip("% "))):
            personal[token.start, token.end] = text.strip("%")
        has_values |= is_value
    namings = tuple(_namings(statement, resolver))
    return SqlAnalysis(
        statement.text, dict(columns), dict(computed), level, namings, bool(constants), has_values, personal
    )


def _namings(statement: Statement, resolver: Resolver) -> Iterator[Naming]:
    bare = {}
    for reference in resolver.references:
        parts = reference.node.parts
        yield Naming(statement.token_of(parts[0]).start, statement.token_of(parts[-1]).end, reference.table.id, False)
        if not reference.alias:
            bare[statement.fold(parts[-1])] = reference.table.id
    for node in statement.nodes:
        if isinstance(node, exp.Column) and node.table and (pk := bare.get(statement.fold(node.parts[-2]))):
            yield Naming(statement.token_of(node.parts[0]).start, statement.token_of(node.parts[-2]).end, pk, True)
