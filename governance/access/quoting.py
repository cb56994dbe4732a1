"""Someone else's SQL and words, as a reader may see them.

A constant is data: `WHERE patient = 'Dana Park'` tells who is a patient. So it is shown only to a reader whose own
grants show every row and column of the query's tables in the clear. No role changes that.
"""

import re
from collections.abc import Collection, Iterable
from functools import cache, cached_property

from sqlglot import Dialect

from catalog import snapshot
from catalog.engines import dialect_of
from catalog.errors import StewardError
from catalog.info import SourceInfo, derived
from catalog.sql.tokens import Edit, Token, splice, tokenize
from governance.access.effective import Access, access_of
from governance.actors import Actor
from governance.guard import guard
from governance.guard.policy import Policy, Rule, TablePolicy

GAP = "…"
_WORD = re.compile(r"[^\W_]+")
_ALIAS = re.compile(r"[a-z]\d?")
_BEFORE_COUNT = frozenset({"limit", "offset", "first", "next", "top"})
_TEXT_OR_COMMENT = re.compile(r"""(?s)(?:['"$#]|--|/\*).*""")


class Redactor:
    """Make one for each request: it holds the reader's access as it was then."""

    def __init__(self, actor: Actor) -> None:
        self.actor, self._catalog = actor, snapshot.current()

    @cached_property
    def _whole(self) -> frozenset[int]:
        return whole_tables(access_of(self.actor)) if self.actor.user.pk else frozenset()

    def source(self, name_or_id: object) -> SourceInfo | None:
        return next((each for each in self._catalog.sources.values() if name_or_id in (each.name, each.id)), None)

    def sees_tables(self, table_ids: Collection[int]) -> bool:
        return bool(table_ids) and self._whole.issuperset(table_ids)

    def sees_source(self, source: SourceInfo | None) -> bool:
        """For text that could be about any of its tables. None is any source."""
        return bool(self._whole) and all(self._whole.issuperset(each.tables) for each in self.among(source))

    def sees_constants(self, sql: str, source: SourceInfo | None) -> bool:
        """With no source, it must hold in each one that could run the SQL."""
        if not self._whole:
            return False
        read = [tables for each in self.among(source) if (tables := _tables_read(each, sql)) is not None]
        return bool(read) and (self.sees_tables(set().union(*read)) or self.sees_source(source))

    def sql(self, sql: str, source: SourceInfo | None) -> str:
        return sql if self.sees_constants(sql, source) else self.without_constants(sql, source)

    def without_constants(self, sql: str, source: SourceInfo | None) -> str:
        """Keep only the language's words and the catalog's names: an alias or a comment can quote a value too."""
        sources = self.among(source)
        if len({each.engine for each in sources}) == 1:
            try:
                text, tokens = tokenize(sql, dialect_of(sources[0]))
            except StewardError:
                pass
            else:
                gaps = (
                    Edit(token.start, token.end, f"'{GAP}'" if token.kind == "string" else GAP)
                    for place, token in enumerate(tokens)
                    if not _is_structure(token, tokens[place - 1], sources)
                )
                return splice(text, gaps).strip()
        # Where a string ends is not known, so nothing is kept from where the first one may start.
        known = _names(sources).union(*map(sql_words, sources))
        return _only(known, _TEXT_OR_COMMENT.sub(GAP, sql))

    def without_values(self, text: str, source: SourceInfo | None) -> str:
        """Of prose, keep only the catalog's names."""
        return _only(_names(self.among(source)), text)

    def among(self, source: SourceInfo | None) -> list[SourceInfo]:
        return [source] if source else [each for each in self._catalog.sources.values() if each.tables]


@derived(maxsize=128)
def whole_tables(access: Access) -> frozenset[int]:
    """Those of which it shows every row and every column, unmasked."""
    return frozenset(filter(access.sees_in_full, access.tables))


@derived(maxsize=64)
def open_policy(source: SourceInfo) -> Policy:
    return Policy(source, {pk: TablePolicy(table, (Rule(),)) for pk, table in source.tables.items()}, {})


@derived(maxsize=4096)
def _tables_read(source: SourceInfo, sql: str) -> frozenset[int] | None:
    """Empty if they cannot be told, and None if it names one that the source lacks, which no grant can show."""
    try:
        return guard(sql, open_policy(source)).tables
    except StewardError as error:
        return None if error.code == "unknown_table" else frozenset()


def _is_structure(token: Token, before: Token, sources: list[SourceInfo]) -> bool:
    if not token.is_name:
        return token.kind == "symbol" or (token.kind == "number" and before.key in _BEFORE_COUNT)
    name = token.text.strip('"`[]').casefold()
    syntax = token.kind == "word" and bool(_ALIAS.fullmatch(name) or name in sql_words(sources[0]))
    return (syntax and name not in ("true", "false")) or any(name in _identifiers(source) for source in sources)


def words_of(*texts: str) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.casefold())}


def without(words: Collection[str], text: str) -> str:
    """Take these words out, also where a Korean particle follows."""
    spellings = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    return re.sub(rf"(?i)(?<![a-z0-9])(?:{spellings})(?![a-z0-9])", GAP, text) if words else text


def _only(known: Collection[str], text: str) -> str:
    kept = _WORD.sub(lambda word: word[0] if word[0].casefold() in known and not word[0].isdigit() else GAP, text)
    return re.sub(rf"{GAP}(?:\W?{GAP})+", GAP, kept)


def _names(sources: Iterable[SourceInfo]) -> set[str]:
    return set().union(*map(name_words, sources))


@derived(maxsize=256)
def _identifiers(source: SourceInfo) -> frozenset[str]:
    tables = source.tables.values()
    names = (name for table in tables for name in (*table.schema.split("."), table.name, *table.column_named))
    return frozenset(map(str.casefold, names))


@derived(maxsize=256)
def name_words(source: SourceInfo) -> set[str]:
    curated = [each.name for each in (*source.metrics, *source.role_metrics)]
    return words_of(source.name, *_identifiers(source), *curated, *(each.name for each in source.dimensions))


@derived(maxsize=256)
def sql_words(source: SourceInfo) -> frozenset[str]:
    dialect = dialect_of(source)
    return _keywords(dialect.name) | dialect.keywords | dialect.functions | dialect.table_functions


@cache
def _keywords(dialect: str) -> frozenset[str]:
    return frozenset(words_of(*Dialect.get_or_raise(dialect).tokenizer_class.KEYWORDS))
