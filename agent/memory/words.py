"""A statement in a closed vocabulary, which can carry neither a value nor a message from one user to another.

A word is a symbol, a word of SQL in capitals, `?` for any constant, `@` and a name from the catalog, or `#` and a keyed
digest of any other name. A digest can be recognised in a later statement, but not read.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache

import sqlglot
from django.utils.crypto import salted_hmac
from sqlglot import exp

from catalog.engines import dialect_of
from catalog.errors import StewardError
from catalog.info import SourceInfo, TableInfo
from catalog.sql.dialect import Dialect
from catalog.sql.tokens import END, Token, tokenize
from governance.guard.statement import parse

NAME, UNKNOWN, CONSTANT = "@", "#", "?"
ALIKE = 0.5  # the share of words that a statement has in common with its repair, at least
JOINED_WITHIN = 3  # words between two changes that are one edit
Edit = tuple[list[str], list[str]]


@dataclass(frozen=True)
class Wording:
    words: list[str]
    spelling: Mapping[str, str]  # each word that is not a constant or a symbol, as this statement writes it
    tables: list[TableInfo]


def read(sql: str, source: SourceInfo, also: Sequence[TableInfo] = ()) -> Wording:
    """`source` is as the writer knows it. Raise a `StewardError` if the text cannot be cut into tokens."""
    dialect = dialect_of(source)
    _text, tokens = tokenize(sql, dialect)
    written = {_bare(token).casefold() for token in tokens if token.is_name}
    tables = [table for table in source.tables.values() if table.name.casefold() in written]
    known = {name.casefold(): name for table in [*also, *tables] for name in _names(table)}
    nodes: list[exp.Expr] = []
    with suppress(StewardError):
        nodes = parse(sql, dialect).nodes
    definitions, aliases = _aliases(nodes)
    # A word of SQL that is used as a name is the writer's own choice.
    chosen = {node.meta.get("start") for node in nodes if isinstance(node, exp.Identifier)}

    words, spelling = [], {}
    for token, following in zip(tokens, [*tokens[1:], END], strict=False):
        if token.start in definitions or token.key == ";" or (token.key == "as" and following.start in definitions):
            continue
        if not token.is_name:
            words.append(token.text if token.kind == "symbol" else CONSTANT)
            continue
        name = _bare(token).casefold()
        name = aliases.get(name, name) if following.key == "." else name
        of_sql = token.kind == "word" and token.start not in chosen and name in _vocabulary(dialect)
        if name in known and not (of_sql and following.key == "("):
            words.append(NAME + known[name])
        elif of_sql:
            words.append(name.upper())
        else:
            words.append(UNKNOWN + salted_hmac("steward.memory", name, algorithm="sha256").hexdigest()[:16])
        spelling[words[-1]] = _bare(token)
    return Wording(words, spelling, tables)


def difference(failed: Wording, mended: Wording) -> list[Edit]:
    """Return nothing if the second is another query altogether."""
    matcher = SequenceMatcher(None, failed.words, mended.words, autojunk=False)
    if not set(failed.tables) <= set(mended.tables) or matcher.ratio() < ALIKE:
        return []
    spans: list[list[int]] = []
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            continue
        if spans and start - spans[-1][1] <= JOINED_WITHIN and _is_open(failed, mended, spans[-1], start):
            spans[-1][1], spans[-1][3] = end, new_end
        else:
            spans.append([start, end, new_start, new_end])
    edits = [(failed.words[start:end], mended.words[new_start:new_end]) for start, end, new_start, new_end in spans]
    # A star is a look at the table, to find the right name. Another alias fixes nothing.
    return [(before, after) for before, after in edits if after != ["*"] and spell(before) != spell(after)]


def spell(words: Iterable[str], spelling: Mapping[str, str] | None = None) -> str:
    """With `spelling`, a word that is neither in it nor in the catalog is left out."""

    def spelt(word: str) -> str:
        if len(word) > 1 and word[0] == NAME:
            return word[1:]
        unknown = len(word) > 1 and word[0] == UNKNOWN
        if spelling is not None and (unknown or word[0].isalpha()):
            return spelling.get(word, "…")
        return "[name]" if unknown else word

    return re.sub(r" (?=[.,)])|(?<=[.(]) |(?<=[\w\]]) (?=\()|(?<=[<>!|]) (?=[=>|])", "", " ".join(map(spelt, words)))


def _is_open(failed: Wording, mended: Wording, span: list[int], following: int) -> bool:
    """Whether the change, with the words up to the next, is within a call: the next then belongs to it."""
    words = [*mended.words[span[2] : span[3]], *failed.words[span[1] : following]]
    return "(" in words


def _aliases(nodes: list[exp.Expr]) -> tuple[set[int], dict[str, str]]:
    """Return where aliases are defined, and for each the table that it stands for, or itself."""
    places, aliases = set(), {}
    for node in nodes:
        alias = node.args.get("alias")
        name = alias.this if isinstance(alias, exp.TableAlias) else alias
        if isinstance(name, exp.Identifier):
            aliases[name.name.casefold()] = (node if isinstance(node, exp.Table) else name).name.casefold()
            if not isinstance(node, exp.CTE):
                places.add(name.meta.get("start", -2))
    return places, aliases


def _names(table: TableInfo) -> Iterator[str]:
    yield from (table.schema, table.name, *table.column_named)


def _bare(token: Token) -> str:
    return token.text[1:-1] if token.kind == "quoted" else token.text


@cache
def _vocabulary(dialect: Dialect) -> frozenset[str]:
    reader = sqlglot.Dialect.get_or_raise(dialect.name)
    phrases = [*reader.tokenizer_class.KEYWORDS, *reader.parser_class.FUNCTIONS]
    known = {word for phrase in phrases for word in phrase.lower().split() if word[0].isalpha()}
    return frozenset(known | dialect.functions | dialect.keywords)
