"""Names that an engine may read otherwise than the guard would."""

import re
from collections.abc import Iterable, Iterator

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines.base import quote_name
from catalog.errors import QueryFailed, Refused
from catalog.sql.dialect import lower
from catalog.sql.tokens import Edit, Token
from governance.guard.columns import no_such_column
from governance.guard.resolver import Resolver
from governance.guard.scopes import Reference, Scope
from governance.guard.statement import Statement

# For an engine on which any name that is not a column may be a call: of a function, a package or a sequence.
#
# Every word must then be grammar, a call that has been checked, or a name that is sure to be what the tree says.

# Without quotes, a letter outside ASCII must be of a script that has no case and no look-alikes in ASCII.
PLAIN_WORD = re.compile(r"[\w$가-힣ぁ-ゖァ-ヺー一-鿿]+", re.ASCII)
PLAIN_NUMBER = re.compile(r"[0-9.eE+-]+")


def check_names(statement: Statement, resolver: Resolver) -> list[Edit]:
    """Refuse any other word. Return the edits that leave the engine no doubt about a table's alias."""
    dialect = statement.dialect
    if not dialect.only_words:
        return []
    names = {statement.place_of(name) for name in _declared(statement)}
    for node, parts, scope in resolver.columns.asked:
        if _is_column(node, parts, scope):
            names |= {statement.place_of(part) for part in node.parts if isinstance(part, exp.Identifier)}
        elif lower(statement.token_of(node.parts[0]).text) != "rownum":
            raise no_such_column(node)
    for place, token in enumerate(statement.tokens):
        word, is_call = lower(token.text), statement.at(place + 1).key == "("
        known = place in names or word in dialect.only_words or (is_call and word in dialect.functions)
        plain = {"word": PLAIN_WORD, "number": PLAIN_NUMBER}.get(token.kind)
        if (token.is_name and not known) or (plain and not plain.fullmatch(token.text)):
            raise _unsupported(token)
    for place in statement.with_key("extract"):  # without FROM, it takes XML apart
        if statement.at(place + 1).key == "(" and statement.at(place + 3).key != "from":
            raise _unsupported(statement.at(place))
    return list(_alias_edits(statement, resolver))


def _declared(statement: Statement) -> Iterator[exp.Expr]:
    """Yield the names that stand where no call can: of tables, of aliases, and in USING."""
    for node in statement.nodes:
        if isinstance(node, exp.Table):
            yield from node.parts
        elif isinstance(node, exp.Alias) and isinstance(node.parent, exp.Select):
            yield node.args["alias"]
        elif isinstance(node, exp.Join):
            yield from (name for name in node.args.get("using") or [] if isinstance(name, exp.Identifier))
        elif isinstance(node, exp.TableAlias) and node.this:
            is_cte = isinstance(node.parent, exp.CTE)
            # After a table, `name (…)` is a clause such as SAMPLE (5).
            if (node.columns and not is_cte) or statement.fold(node.this) == statement.dialect.no_table:
                raise _unsupported(statement.token_of(node.this))
            yield from (node.this, *node.columns)


def _is_column(node: exp.Column, parts: list[str], scope: Scope) -> bool:
    if len(parts) > 2 or node.find_ancestor(exp.Fetch, exp.Limit, exp.Offset):
        return False
    *alias, name = parts
    order = node.parent.parent if isinstance(node.parent, exp.Ordered) else None
    if not alias and order and order.parent is scope.select and any(each.name == name for each in scope.outputs):
        return True
    for each in scope.outwards():
        sources = [source for source in each.sources if alias in ([], [source.alias])]
        if any(node.is_star or source.relation.named(name) for source in sources):
            return True
        if (alias and sources) or _is_table(each.select):
            break
    return False


def _is_table(query: exp.Expr | None) -> bool:
    """Versions differ in whether a CTE or a subquery in FROM sees the columns of the queries around it."""
    if isinstance(query, exp.Subquery) and (query.alias or query.args.get("joins")):
        return True
    return bool(query and query.arg_key == "this" and isinstance(query.parent, exp.From | exp.Join | exp.CTE))


def _alias_edits(statement: Statement, resolver: Resolver) -> Iterator[Edit]:
    stored = {id(reference.node) for reference in resolver.references}
    for node in statement.nodes:
        if isinstance(node, exp.TableAlias) and node.this and not isinstance(node.parent, exp.CTE):
            place = statement.place_of(node.this)
            before, token = statement.at(place - 1), statement.at(place)
            start = before.start if before.key == "as" else token.start  # the engine takes no AS here
            yield Edit(start, token.end, quote_name(statement.fold(node.this)))
        elif isinstance(node, exp.Table) and not node.alias and id(node) not in stored:
            # In `FROM t OUTER JOIN u` the engine takes OUTER for t's alias, and then t.x for a call.
            token = statement.token_of(node.this)
            if statement.fold(node.this) != statement.dialect.no_table:
                yield Edit(token.end, token.end, f" {token.text} ")


def _unsupported(token: Token) -> Refused:
    message = _("%(word)s is not supported here on this source. Write the query without it; if it is a name, quote it.")
    return Refused(message % {"word": token.text}, code="unsupported_sql")


# Names that an engine may take for one, or for two, where the guard would not.
#
# Trino reads a long s as an s, MySQL drops the spaces before an alias, and each has a case table of its own age. A
# column reached by such a name would lose its level and its mark as personal.

OLD_CAPITAL = re.compile("[A-Z\u00c0-\u017e\u0386-\u03ab\u0400-\u042f]")  # Latin, Greek and Cyrillic
LEADING_BLANKS = re.compile(r"^[\s\x00-\x20\x7f]+")
LONGEST_ALIAS = 85  # characters of three bytes; MySQL cuts an alias off after 255 bytes


def check_lookalikes(statement: Statement, references: Iterable[Reference]) -> None:
    """Refuse a name that might equal another of the query's, or a column of its tables, unless it surely does."""
    dialect = statement.dialect
    if not dialect.folds_all_letters:
        return
    typed = sorted({node.name for node in statement.nodes if isinstance(node, exp.Identifier)})
    stored = {column.name for reference in references for column in reference.table.columns}
    alike: dict[str, list[str]] = {}
    for name in [*typed, *sorted(stored)]:
        alike.setdefault(_loosely(name), []).append(name)
    for name in typed:
        for other in alike[_loosely(name)]:
            if _surely(other) != _surely(name) or dialect.fold(other) != dialect.fold(name):
                message = _("%(one)s and %(other)s differ only in case. Spell them alike, or use another alias.")
                raise QueryFailed(message % {"one": f'"{name}"', "other": f'"{other}"'})


def _loosely(name: str) -> str:
    return LEADING_BLANKS.sub("", name)[:LONGEST_ALIAS].replace("İ", "i").lower().upper()


def _surely(name: str) -> str:
    return OLD_CAPITAL.sub(lambda capital: capital[0].lower(), name)
