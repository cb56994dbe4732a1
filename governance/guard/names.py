"""For an engine on which any name that is not a column may be a call: of a function, a package or a sequence.

Every word must then be grammar, a call that has been checked, or a name that is sure to be what the tree says.
"""

import re
from collections.abc import Iterator

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines.base import quote_name
from catalog.errors import Refused
from governance.guard.columns import no_such_column
from governance.guard.dialects.base import lower
from governance.guard.resolver import Resolver
from governance.guard.scopes import Scope
from governance.guard.statement import Statement
from governance.guard.tokens import Edit, Token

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
