"""Checks on the tokens. They hold whatever the parser made of the text."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.errors import QueryFailed, Refused
from governance.guard.dialects.base import lower, words
from governance.guard.statement import Statement
from governance.guard.tokens import Edit

# Reserved in every engine, so none of these can be an alias in the middle of a FROM clause.
AFTER_FROM = words("except having intersect limit order select union where")
CALLS_WITH_FROM = words("extract overlay substring trim")


class FunctionRefused(Refused):
    code = "function_not_allowed"

    def __init__(self, message: str, function: str) -> None:
        super().__init__(message)
        self.function = function  # as typed


def check_functions(statement: Statement) -> list[Edit]:
    """Refuse any call that is not on the dialect's list. Return the edits that tie the others to the built-ins."""
    dialect, edits = statement.dialect, []
    for place in statement.with_key(*dialect.session_words):
        raise function_not_allowed(statement.at(place).text)
    column_lists, calls = set(), set()
    for node in statement.nodes:
        if isinstance(node, exp.TableAlias) and node.this and node.columns:
            column_lists.add(node.this.meta.get("start"))
        elif isinstance(node, exp.Anonymous):
            calls.add(node.meta.get("start"))
    types = set(_type_places(statement))
    for opening in statement.with_key("("):
        place = opening - 1
        token, dotted = statement.at(place), statement.at(place - 1).key == "."
        if not token.is_name or token.start in column_lists or place in types:
            continue
        name = lower(token.text)
        if name in dialect.functions:
            if dotted:
                edits += _dotted_call(statement, place)
            elif name in dialect.recent_functions:
                edits.append(Edit(token.start, token.start, f"{dialect.builtin_schema}."))
        elif (
            dotted or token.start in calls or not (name in dialect.keywords or _continues_type(statement, place, types))
        ):
            raise function_not_allowed(token.text)
    return edits


def check_types(statement: Statement) -> None:
    dialect = statement.dialect
    if dialect.types is None:
        return
    for place in _type_places(statement):
        token = statement.at(place)
        if lower(token.text.strip('"')) not in dialect.types or statement.at(place + 1).key == ".":
            message = _("The type %(type)s is not allowed here. Use a built-in type, such as DECIMAL or DATE.")
            raise Refused(message % {"type": token.text}, code="type_not_allowed")


def check_tables(statement: Statement, resolved: Collection[int]) -> None:
    """Refuse if a table may stand anywhere but at the tokens that the tree has accounted for."""
    dialect = statement.dialect
    for place in _table_places(statement):
        last = place
        while statement.at(last + 1).key == ".":
            last += 2
        name = statement.text[statement.at(place).start : statement.at(last).end]
        if statement.at(last + 1).key == "(":
            if lower(name).removeprefix(f"{dialect.builtin_schema}.") not in dialect.table_functions:
                raise function_not_allowed(name)
        elif place not in resolved:
            raise unknown_table(name)


def check_case(statement: Statement) -> None:
    """Whether `t` and `T` are one table depends on the server, so a query may not hold both."""
    if not statement.dialect.tables_keep_case:
        return
    tables = [node for node in statement.nodes if isinstance(node, exp.Table)]
    aliases = [node for node in statement.nodes if isinstance(node, exp.TableAlias)]
    ctes = [alias for alias in aliases if isinstance(alias.parent, exp.CTE)]
    for named in (tables + ctes, [table for table in tables if not table.alias] + aliases):
        spelt: dict[str, str] = {}
        for name in (node.name for node in named):
            if (other := spelt.setdefault(statement.dialect.fold(name), name)) != name:
                message = _("%(one)s and %(other)s differ only in case. Spell them alike, or use another alias.")
                raise QueryFailed(message % {"one": other, "other": name})


def function_not_allowed(name: str) -> Refused:
    message = _("The function %(function)s is not allowed. Use the engine's built-in functions that only compute.")
    return FunctionRefused(message % {"function": name}, name)


def unknown_table(name: str) -> Refused:
    message = _("No table named %(table)s is available to you. Check the spelling, or request access.")
    return Refused(message % {"table": name}, code="unknown_table")


def _dotted_call(statement: Statement, place: int) -> list[Edit]:
    first = place
    while statement.at(first - 1).key == "." and statement.at(first - 2).is_name:
        first -= 2
    start, dot = statement.at(first).start, statement.at(place - 1).start
    if statement.dialect.dot_calls == "method":
        # `a.fn()` is schema a's own fn if there is one, but `(a).fn()` is always fn(a).
        on_names = first < place and statement.at(first - 1).key != "."
        return [Edit(start, start, "("), Edit(dot, dot, ")")] if on_names else []
    if first != place - 2 or lower(statement.at(first).text) != statement.dialect.builtin_schema:
        raise function_not_allowed(statement.text[start : statement.at(place).end])
    return []


def _continues_type(statement: Statement, place: int, types: set[int]) -> bool:
    """Whether this is a later part of a type, such as `DECIMAL(9, 2)` in `STRUCT(a DECIMAL(9, 2))`."""
    known = statement.dialect.types
    return place - 1 in types if known is None else lower(statement.at(place).text) in known


def _type_places(statement: Statement) -> Iterator[int]:
    """Yield the tokens at which the name of a type starts."""
    dialect, places, owners = statement.dialect, [], [""]
    for place, token in enumerate(statement.tokens):
        last = statement.at(place - 1)
        if token.key == "(":
            owners.append(last.key)
        elif token.key == ")" and len(owners) > 1:
            owners.pop()
        elif token.key == "::" or (token.key == "as" and owners[-1] in ("cast", "try_cast")):
            places.append(place + 1)
        elif token.kind == "string" and last.is_name and last.key not in dialect.keywords and dialect.types:
            places.append(place - 1)  # DATE '2024-01-01'
    for node in statement.nodes:
        if isinstance(node, exp.ColumnDef) and node.args.get("kind"):
            places.append(statement.place_of(node.this) + 1)
    for place in places:
        builtin = statement.at(place + 1).key == "." and lower(statement.at(place).text) == dialect.builtin_schema
        yield place + 2 * builtin


@dataclass
class _Level:
    """The inside of one pair of brackets."""

    call: str = ""  # the word before them
    in_from: bool = False


def _table_places(statement: Statement) -> Iterator[int]:
    """Yield each token at which the engine could read a table's name. One too many costs only a refusal."""
    levels, expected = [_Level()], False
    for place, token in enumerate(statement.tokens):
        key, level = token.key, levels[-1]
        last, following = statement.at(place - 1).key, statement.at(place + 1).key
        if expected and key != "(":
            if key in ("lateral", ":") or following == ":" or (key, following) == ("rows", "from"):
                expected = key != "rows"
                continue
            expected = False
            if last == "(" and (
                key in ("select", "from", "with", "pivot", "unpivot") or (key, following) == ("values", "(")
            ):
                level.in_from = False
            else:
                yield place
        if key in ("(", "[", "{"):
            levels.append(_Level(last, in_from=expected))
        elif key in (")", "]", "}"):
            levels.pop()
        elif _starts_table(statement, place, level):
            level.in_from = key not in ("in", "pivot", "unpivot") or level.in_from
            expected = True
        elif (
            key in AFTER_FROM
            or (key, following) == ("group", "by")
            or (key, statement.at(place + 2).key) == ("window", "as")
        ):
            level.call, level.in_from = "", False


def _starts_table(statement: Statement, place: int, level: _Level) -> bool:
    match statement.at(place).key:
        case "from":
            compares = statement.at(place - 1).key == "distinct" and statement.at(place - 2).key in ("is", "not")
            return not compares and level.call not in CALLS_WITH_FROM
        case "join":
            return True
        case "straight_join":
            return level.in_from and "straight_join" in statement.dialect.keywords
        case ",":
            return level.in_from
        case "in":
            return statement.dialect.in_takes_table and statement.at(place + 1).key != "("
        case "pivot" | "unpivot" as word:
            return word in statement.dialect.keywords and not level.in_from
    return False
