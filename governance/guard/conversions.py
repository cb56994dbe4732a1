"""What MySQL converts a row filter's attribute to. It never objects: `7abc` becomes 7, and `abc` 0 or a zero date.

Whatever is not known here to be text or a date counts as a number, so an omission shows fewer rows and never more.
"""

import re
from datetime import datetime, time

from sqlglot import exp

from catalog.info import ColumnInfo
from catalog.sql.dialect import words
from catalog.sql.types import DATED, NUMERIC, Kind
from governance.guard.resolver import Resolver

Kinds = frozenset[Kind | None]  # None where it cannot be told, which no value fits
NOTHING: Kinds = frozenset()
TEXT: Kinds = frozenset({Kind.TEXT})
NUMBER: Kinds = frozenset({Kind.DECIMAL})  # or anything that is not known
SURE_NUMBER: Kinds = frozenset({Kind.FLOAT})
WHOLE_NUMBER: Kinds = frozenset({Kind.INTEGER})  # an index on integers would round a fraction
DATE: Kinds = frozenset({Kind.DATE})
TIME: Kinds = frozenset({Kind.TIME})
UNKNOWN: Kinds = frozenset({None})

CLOCK = r"\d\d:\d\d(:\d\d(\.0{1,6})?)?"  # an index would round a fraction of a second to its column's scale
COMPARISONS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.In, exp.Between)
WRAPPERS = (exp.Paren, exp.Alias, exp.Subquery, exp.Any, exp.All)

# Functions by their names, and the rest of the grammar by sqlglot's keys.
CHOOSERS = words("any_value coalesce greatest ifnull least max min nullif nvl")
EDITS_TEXT = words("""
    collate concat concat_ws dpipe hex json_array json_extract json_object json_quote json_unquote json_value
    jsonextract jsonextractscalar lcase lower ltrim md5 regexp_replace regexp_substr replace reverse rtrim sha sha1 sha2
    soundex to_base64 trim ucase unhex upper uuid_to_bin
""")
CUTS_TEXT = {"substring_index": 2} | dict.fromkeys(words("left lpad mid right rpad substr substring"), 1)  # then counts
READS_TEXT = words("""
    char_length character_length find_in_set inet6_aton inet_aton instr is json_contains json_overlaps length like
    locate regexp_like regexplike strcmp strposition
""")
GIVES_TEXT = {*EDITS_TEXT, *CUTS_TEXT} | words("""
    bin_to_uuid date_format dayname elt group_concat groupconcat inet6_aton inet6_ntoa inet_ntoa monthname null
""")
MOVES_DATE = words("add_months adddate convert_tz date date_add date_sub last_day subdate timestamp")
READS_DATE = MOVES_DATE | words("date_format day month quarter str_to_date to_days unix_timestamp week year yearweek")
GIVES_DATE = MOVES_DATE | words("""
    curdate current_date current_timestamp currentdate currenttimestamp from_days from_unixtime localtime localtimestamp
    makedate now str_to_date sysdate timestampadd utc_date utc_timestamp utcdate utctimestamp
""")
GIVES_TIME = words("current_time currenttime curtime maketime sec_to_time time timediff utc_time utctime")


def fits(value: object, kinds: Kinds) -> bool:
    """Whether each conversion would read the whole of the value."""
    if kinds <= NUMERIC | TEXT and isinstance(value, int | float):
        return Kind.INTEGER not in kinds or value % 1 == 0
    return all(_reads_as(str(value), kind) for kind in kinds - TEXT)


def only_numbers(kinds: Kinds) -> bool:
    return bool(kinds) and kinds <= SURE_NUMBER | WHOLE_NUMBER


def as_number(value: object) -> str:
    """Write a value that fits where there are only numbers.

    In quotes, a list compares it as a float and an index takes its characters for bits. MariaDB's index also
    rounds a fraction to its column's scale, unless that is computed.
    """
    text = str(+value if isinstance(value, int | float) else value)
    return text if text.isdigit() else f"(0 + {text})"


def _reads_as(text: str, kind: Kind | None) -> bool:
    try:
        if kind is Kind.DATE and re.fullmatch(rf"\d{{8}}|\d{{4}}-\d\d-\d\d([ T]{CLOCK})?", text):
            return bool(datetime.fromisoformat(text))
        if kind is Kind.TIME and re.fullmatch(CLOCK, text):
            return bool(time.fromisoformat(text))
    except ValueError:
        return False
    fraction = "0" if kind is Kind.INTEGER else "[0-9]"
    return kind in NUMERIC and bool(re.fullmatch(rf"[+-]?[0-9]+(\.{fraction}+)?", text))


class Conversions:
    """`starts` are the places, in the resolved statement, of the numbers that stand in for attributes."""

    def __init__(self, resolver: Resolver, starts: list[int]) -> None:
        self._resolver = resolver
        self._columns = {node: column for each in resolver.references for node, column in each.columns.items()}
        literals = (node for node in resolver.statement.nodes if isinstance(node, exp.Literal))
        self._attributes = {node.meta["start"]: node for node in literals if node.meta.get("start") in starts}
        self._followed: set[int] = set()

    def at(self, start: int) -> Kinds:
        # sqlglot makes a new node for the count of an INTERVAL.
        return self._wanted(self._attributes[start]) if start in self._attributes else NUMBER

    def _wanted(self, node: exp.Expr, place: int | None = None) -> Kinds:
        """Return what the node's value is converted to. In a row of values, `place` is the one that is meant."""
        parent, key = node.parent, node.arg_key
        assert parent
        name = _name(parent)
        if isinstance(parent, exp.From | exp.CTE) or (isinstance(parent, exp.Join) and key == "this"):
            return UNKNOWN
        if isinstance(parent, exp.Tuple | exp.Select) and key == "expressions":
            return self._wanted(parent, node.index if len(parent.expressions) > 1 else place)
        if isinstance(parent, (*WRAPPERS, exp.SetOperation)):
            return self._wanted(parent, place)
        if name in EDITS_TEXT:
            return TEXT | self._wanted(parent, place)
        if isinstance(parent, COMPARISONS) or name == "field":
            return self._of_all(list(parent.iter_expressions()), place)
        if name in CHOOSERS:
            return self._of(parent) | self._wanted(parent)
        if isinstance(parent, exp.Case | exp.If):
            case = parent.parent if parent.arg_key == "ifs" and parent.parent else parent
            if key != "this":
                return self._wanted(case)
            is_simple = isinstance(case, exp.Case) and case.this
            return self._of_all([case.this, *(each.this for each in case.args["ifs"])]) if is_simple else NUMBER
        if isinstance(parent, exp.Cast):
            return TEXT | self._wanted(parent) if self._of(parent) == TEXT else self._of(parent)
        if name in CUTS_TEXT and (key == "this" or (key == "expressions" and (node.index or 0) < CUTS_TEXT[name])):
            return TEXT | self._wanted(parent)
        if name in READS_TEXT or (name in ("convert_tz", "date_format", "str_to_date") and node.index):
            return TEXT
        is_date = name in ("datediff", "timestampdiff", "extract") or (name in READS_DATE and not node.index)
        return DATE if is_date or _adds_interval(parent) else NUMBER

    def _of_all(self, nodes: list[exp.Expr], place: int | None = None) -> Kinds:
        return NOTHING.union(*(self._of(node, place) for node in nodes if node))

    def _of(self, node: exp.Expr, place: int | None = None) -> Kinds:
        """Return what text is converted to when it is compared with the node."""
        name = _name(node)
        if node.meta.get("start") in self._attributes:
            return NOTHING
        if node.is_string or name in GIVES_TEXT:
            return TEXT
        if isinstance(node, exp.Literal):
            return SURE_NUMBER
        if isinstance(node, WRAPPERS):
            return self._of(node.this, place)
        if isinstance(node, exp.SetOperation):
            return self._of_all([node.this, node.expression], place)
        if node.is_star:
            return UNKNOWN
        if isinstance(node, exp.Tuple | exp.Select):
            return self._of_all(node.expressions if place is None else node.expressions[place : place + 1])
        if isinstance(node, exp.Column):
            return _stored(self._columns[id(node)]) if id(node) in self._columns else self._of_namesakes(node)
        if isinstance(node, exp.Case | exp.If):
            results = [node.args.get(key) for key in ("true", "false", "default")]
            return self._of_all([*filter(None, results), *node.args.get("ifs", [])])
        if isinstance(node, exp.Cast):
            if node.to.is_type(*exp.DataType.TEXT_TYPES, "binary", "json", exp.DataType.Type.CHARACTER_SET):
                return TEXT
            return (
                TIME if node.to.is_type("time") else DATE if node.to.is_type(*exp.DataType.TEMPORAL_TYPES) else NUMBER
            )
        if name in CHOOSERS:
            return self._of_all(node.expressions)
        return DATE if name in GIVES_DATE or _adds_interval(node) else TIME if name in GIVES_TIME else NUMBER

    def _of_namesakes(self, node: exp.Column) -> Kinds:
        """A column of a subquery or a CTE may be any column or alias of its name."""
        statement = self._resolver.statement
        name, fold = statement.fold(node.this), statement.dialect.fold
        listed = (each for alias in statement.nodes if isinstance(alias, exp.TableAlias) for each in alias.columns)
        if name in map(statement.fold, listed):
            return UNKNOWN
        if id(node) in self._followed:
            return NOTHING  # beyond what led here
        self._followed.add(id(node))
        tables = (reference.table for reference in self._resolver.references)
        found = [_stored(column) for table in tables for column in table.columns if fold(column.name) == name]
        aliases = [each for each in statement.nodes if isinstance(each, exp.Alias) and fold(each.alias) == name]
        found += map(self._of, aliases)
        self._followed.remove(id(node))
        # In a UNION, a column also holds what the later branches give under other names.
        united = any(isinstance(each, exp.SetOperation) for each in statement.nodes)
        return NOTHING.union(*found) if found and not united else UNKNOWN


def _name(node: exp.Expr) -> str:
    return node.name.lower() if isinstance(node, exp.Anonymous) else node.key


def _adds_interval(node: exp.Expr) -> bool:
    return isinstance(node, exp.Add | exp.Sub) and any(isinstance(n, exp.Interval) for n in node.iter_expressions())


def _stored(column: ColumnInfo) -> Kinds:
    if column.kind in (Kind.INTEGER, Kind.BOOLEAN) or column.type.startswith("bit"):
        return WHOLE_NUMBER
    if column.kind in NUMERIC:
        return SURE_NUMBER
    return DATE if column.kind in DATED else TIME if column.kind is Kind.TIME else TEXT
