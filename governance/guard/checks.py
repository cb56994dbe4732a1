"""Checks on the tokens. They hold whatever the parser made of the text."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines.base import quote_name
from catalog.errors import QueryFailed, Refused
from catalog.sql.dialect import lower, words
from catalog.sql.tokens import Edit
from catalog.sql.types import OwnType
from governance.guard.own import Own
from governance.guard.statement import Statement

# Reserved in every engine, so none of these can be an alias in the middle of a FROM clause.
AFTER_FROM = words("except having intersect limit order select union where")
CALLS_WITH_FROM = words("extract overlay substring trim")


class FunctionRefused(Refused):
    code = "function_not_allowed"

    def __init__(self, message: str, function: str) -> None:
        super().__init__(message)
        self.function = function  # as typed


def check_functions(statement: Statement, own: Own) -> list[Edit]:
    """Refuse any call that is on neither list. Return the edits that tie the others to the functions on the lists."""
    dialect, edits = statement.dialect, []
    for place in statement.with_key(*dialect.session_words):
        raise function_not_allowed(statement.at(place).text)
    column_lists, calls = set(), set()
    for node in statement.nodes:
        if isinstance(node, exp.TableAlias) and node.this and node.columns:
            column_lists.add(node.this.meta.get("start"))
        elif isinstance(node, exp.Anonymous):
            calls.add(node.meta.get("start"))
    types = {place for span in _type_spans(statement) for place in span}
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
            first, _last = statement.span(place)
            schema = own.functions.get(statement.name_at(first, place))
            if not schema or statement.at(first - 1).key == ".":
                raise function_not_allowed(token.text)
            edits.append(Edit(statement.at(first).start, token.start, f" {schema}."))
    return edits


def calls_own_function(statement: Statement) -> bool:
    """Of a statement that has passed `check_functions`."""
    calls = (node for node in statement.nodes if isinstance(node, exp.Anonymous))
    return any(lower(call.name) not in statement.dialect.functions for call in calls)


def check_types(statement: Statement, own: Own) -> list[Edit]:
    """Refuse any type that is on neither list. Return the edits that give the source's own their schemas."""
    if own.withheld and statement.dialect.type_readers:
        _check_type_readers(statement, own.withheld)
    return [
        Edit(statement.at(first).start, statement.at(first).start, f" {quote_name(type_.schema)}.")
        for (first, last), type_ in own_types(statement, own).items()
        if first == last
    ]


def _check_type_readers(statement: Statement, withheld: Collection[str]) -> None:
    for opening in statement.with_key("("):
        if lower(statement.at(opening - 1).text.strip('"')) in statement.dialect.type_readers:
            *_others, place = _items(statement, opening)
            text, is_alone = lower(statement.at(place).text), statement.at(place + 1).key == ")"
            is_plain = is_alone and text.startswith("'") and "\\" not in text
            if not is_plain or any(lower(name) in text for name in withheld):
                message = _("Give %(function)s its structure as one plain string, with built-in types only.")
                raise Refused(message % {"function": statement.at(opening - 1).text}, code="type_not_allowed")


def own_types(statement: Statement, own: Own) -> dict[tuple[int, int], OwnType]:
    """Return those that it names, by their first and last tokens. Refuse any other that is not built in."""
    dialect, found = statement.dialect, {}
    for first, last in _type_spans(statement) if dialect.types is not None else ():
        *schema, name = parts = statement.name_at(first, last) or ("",)
        is_plain = name == dialect.fold(name, quoted=False)  # "Date" may be a table
        if is_plain and lower(name) in (dialect.types or ()) and schema in ([], [dialect.builtin_schema]):
            continue
        if parts not in own.types:
            message = _(
                "The type %(type)s is not allowed here. Use a built-in type, or that of a column that you can read."
            )
            raise Refused(message % {"type": statement.text_of(first, last)}, code="type_not_allowed")
        found[first, last] = own.types[parts]
    return found


def check_tables(statement: Statement, resolved: Collection[int], own: Own) -> None:
    """Refuse if a table may stand anywhere but at the tokens that the tree has accounted for."""
    dialect = statement.dialect
    for place in _table_places(statement):
        last = place
        while statement.at(last + 1).key == ".":
            last += 2
        name = statement.text_of(place, last)
        if statement.at(last + 1).key == "(":
            builtin = lower(name).removeprefix(f"{dialect.builtin_schema}.") in dialect.table_functions
            if not builtin and statement.name_at(place, last) not in own.functions:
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
    message = _(
        "The function %(function)s is not allowed. Use the engine's built-in functions that only compute."
        " An admin can allow one that was made in the source."
    )
    return FunctionRefused(message % {"function": name}, name)


def unknown_table(name: str) -> Refused:
    message = _("No table named %(table)s is available to you. Check the spelling, or request access.")
    return Refused(message % {"table": name}, code="unknown_table")


def _dotted_call(statement: Statement, place: int) -> list[Edit]:
    first, _last = statement.span(place)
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


def _type_spans(statement: Statement) -> list[tuple[int, int]]:
    """Return the first and last tokens of the name of each type."""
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
    for place in places:  # it grows, as a map's types may be maps
        if lower(statement.at(place).text) == "map" and statement.at(place + 1).key == "(":
            places += _items(statement, place + 1)
    return [statement.span(place) for place in places]


def _items(statement: Statement, opening: int) -> Iterator[int]:
    """Yield the first token of each item of a list in parentheses."""
    depth = 0
    for place, token in enumerate(statement.tokens[opening:], opening):
        depth += (token.key == "(") - (token.key == ")")
        if not depth:
            return
        if place == opening or (depth == 1 and token.key == ","):
            yield place + 1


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
