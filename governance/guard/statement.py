"""One query, read twice: as tokens and as a tree. The tree is never printed; it only points into the text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import sqlglot
from django.utils.translation import gettext as _
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokens import TokenType

from catalog.errors import QueryFailed, Refused, StewardError
from catalog.sql.dialect import Dialect, words
from catalog.sql.tokens import END, Edit, Token, splice, syntax_error, tokenize, too_deep

OTHER_STATEMENTS = words("""
    abort alter analyse analyze attach begin call checkpoint close cluster comment commit copy create deallocate declare
    delete desc describe detach discard do drop end exec execute explain export fetch force grant import insert install
    listen load lock merge move notify pragma prepare reassign refresh reindex release replace reset revoke rollback
    savepoint security set show start summarize table truncate unlisten update use vacuum
""")
QUERIES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values, exp.Pivot)
NOT_QUERIES = (exp.DML, exp.Create, exp.Drop, exp.Command, exp.Describe, exp.Summarize, exp.Into, exp.Lock)
# Calls whose arguments are more than a list. Any other call is parsed as a name and its arguments.
SPECIAL_CALLS = words("CAST EXTRACT NORMALIZE OVERLAY POSITION SUBSTRING TRIM TRY_CAST")


@dataclass(frozen=True, eq=False)
class Statement:
    dialect: Dialect
    text: str  # without comments or a final semicolon
    tokens: list[Token]
    tree: exp.Expr

    @cached_property
    def nodes(self) -> list[exp.Expr]:
        return list(self.tree.walk())

    @cached_property
    def _places(self) -> dict[int, int]:
        return {token.start: place for place, token in enumerate(self.tokens)}

    def at(self, place: int) -> Token:
        return self.tokens[place] if 0 <= place < len(self.tokens) else END

    def place_of(self, node: exp.Expr) -> int:
        """Return the number of the token that a name or a literal was made from."""
        place = self._places.get(node.meta.get("start", -1))
        if place is None:
            raise syntax_error(node.name)
        return place

    def token_of(self, node: exp.Expr) -> Token:
        return self.tokens[self.place_of(node)]

    def fold(self, name: exp.Expr) -> str:
        return self.dialect.fold(name.name, bool(name.args.get("quoted")))

    def span(self, place: int) -> tuple[int, int]:
        """Return the first and last tokens of the dotted name that this one is a part of."""
        first = last = place
        while self.at(first - 1).key == "." and self.at(first - 2).is_name:
            first -= 2
        while self.at(last + 1).key == "." and self.at(last + 2).is_name:
            last += 2
        return first, last

    def text_of(self, first: int, last: int) -> str:
        return self.text[self.at(first).start : self.at(last).end]

    def name_at(self, first: int, last: int) -> tuple[str, ...]:
        """Return the folded parts of a dotted name."""
        return tuple(
            self.dialect.fold(text[1:-1].replace(text[0] * 2, text[0]) if kind == "quoted" else text, kind == "quoted")
            for kind, text, *_rest in self.tokens[first : last + 1 : 2]
        )

    def with_key(self, *keys: str) -> Iterator[int]:
        return (place for place, token in enumerate(self.tokens) if token.key in keys)


def parse(sql: str, dialect: Dialect) -> Statement:
    """Raise unless the text is a single query."""
    text, tokens = tokenize(sql, dialect)
    while tokens and tokens[-1].key == ";":
        tokens.pop()
    if not tokens:
        raise QueryFailed(_("There is no SQL to run. Write a SELECT query."))
    keys = {token.key for token in tokens}
    if ";" in keys:
        raise Refused(_("Only one statement can run at a time. Send a single SELECT query."), code="not_a_query")
    if tokens[0].key in OTHER_STATEMENTS or keys & {"returning", "table", *dialect.statement_words}:
        raise not_a_query()
    if dialect.refused_phrases and re.search(dialect.refused_phrases, " ".join(token.key or "_" for token in tokens)):
        raise not_a_query()
    if ":" not in dialect.symbols and keys & {":", "::"}:
        raise syntax_error(next(text[token.start :] for token in tokens if token.key in (":", "::")))
    text = text[: tokens[-1].end]
    statement = Statement(dialect, text, tokens, _tree(text, tokens, dialect))
    if any(isinstance(node, NOT_QUERIES) for node in statement.nodes):
        raise not_a_query()
    if any(statement.at(place - 1).key == "(" for place in statement.with_key("desc")):  # short for DESCRIBE
        raise not_a_query()
    if not isinstance(statement.tree, QUERIES):
        raise syntax_error(text)
    return statement


def not_a_query() -> Refused:
    return Refused(_("This statement does more than read data. Rewrite it as a plain SELECT."), code="not_a_query")


def _tree(text: str, tokens: list[Token], dialect: Dialect) -> exp.Expr:
    # sqlglot gets strings with their contents struck out, so its own rules for quotes and escapes never matter.
    strings = [token for token in tokens if token.kind == "string"]
    plain = splice(text, (Edit(s.start, s.end, "'" + "0" * (len(s.text) - 2) + "'") for s in strings))
    reader = sqlglot.Dialect.get_or_raise(dialect.name)
    try:
        read = reader.tokenize(plain)
        if any(token.comments for token in read) or sum(t.token_type is TokenType.STRING for t in read) != len(strings):
            raise syntax_error(text)
        parser = _parser(reader.parser_class, dialect)(dialect=reader)
        parser.retreats_left = 2000 + 40 * len(read)
        (tree,) = parser.parse(read, plain)
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise too_deep() from None
        found = error.errors[0] if error.errors else {}
        after = found.get("start_context", "") + found.get("highlight", "") + found.get("end_context", "")
        raise syntax_error(text[max(plain.find(after), 0) + len(found.get("start_context", "")) :]) from None
    except StewardError:
        raise
    except (SqlglotError, AttributeError, LookupError, TypeError, ValueError):  # its parser trips on some nonsense
        raise syntax_error(text) from None
    if tree is None:
        raise syntax_error(text)
    return tree


@cache
def _parser(base: Any, dialect: Dialect) -> Any:
    class Parser(base):
        FUNCTIONS: dict[str, Any] = {}
        FUNCTION_PARSERS = {name: base.FUNCTION_PARSERS[name] for name in SPECIAL_CALLS | dialect.special_calls}
        retreats_left: int

        def _retreat(self, index: int) -> None:
            """Some nestings take the parser exponential time. They all backtrack, so the budget is spent here."""
            self.retreats_left -= max(self._index - index, 0)
            if self.retreats_left < 0:
                raise too_deep()
            super()._retreat(index)

        def _parse_column(self) -> exp.Expr | None:
            found = super()._parse_column()
            if dialect.typed_strings and isinstance(found, exp.Column) and self._match(TokenType.STRING, advance=False):
                return exp.Cast(this=self._parse_string(), to=exp.DataType(this=exp.DType.USERDEFINED))
            return found

        def _parse_simplified_pivot(self, is_unpivot: bool | None = None) -> exp.Expr:
            pivot = super()._parse_simplified_pivot(is_unpivot)
            pivot.set("order", self._parse_order())
            pivot.set("limit", self._parse_limit())
            return pivot

    return Parser
