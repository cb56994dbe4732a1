"""Rewrites what a model wrote in someone else's turn, so that a reviewer learns no data and no hidden name from it.

A model that has seen data can copy it anywhere: into a constant, an alias, a comment, an argument. So only the words
that are known to come from elsewhere are kept. Of a model that has seen none, all is kept but what is hidden.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from sqlglot import exp

from agent.inbox.sight import Sight
from agent.prompts.page import ERROR_WORDS
from catalog.errors import StewardError
from catalog.info import SourceInfo
from fewshot import literals
from governance.guard.dialects import dialect_of
from governance.guard.statement import parse
from governance.guard.tokens import Edit, Token, splice, tokenize
from governance.pii.detector import redact
from governance.quoting import GAP, name_words, sql_words, words_of

_WORD = re.compile(r"[^\W_]+")
_FORMAT = re.compile(r"(?:%[a-z]|Y{4}|MM|DD|[-/:.,% ])*|(?:start of )?(?:day|week|month|quarter|year)|now", re.I)
_SMALL = re.compile(r"\d\d?|1000?")
_DATE = re.compile(r"(?:19|20)\d\d(?:-?\d\d){0,2}(?:[ T][\d:]+)?")
_SQL_WORDS = frozenset(
    """amount average count current day first following hour last minute month name nulls number preceding quarter rank
    row share total unbounded value week year""".split()  # noqa: SIM905
)


class Mask:
    def __init__(
        self, sight: Sight, question: str, shown: Iterable[str], hidden: Iterable[str], values: set[str]
    ) -> None:
        """`shown` and `hidden` are the parts of the system prompt that the reviewer may see, and may not.

        `values` are words that are withheld wherever they come from.
        """
        self._values = values
        self._question = question.casefold()
        self._asked = words_of(question)
        self._names = set().union(*map(name_words, [*sight.sources.values(), *sight.access.sources.values()]))
        unseen = words_of(*hidden).union(*map(name_words, sight.catalog.sources.values()))
        self._hidden = unseen - self._names - self._asked - words_of(*shown) - _SQL_WORDS
        self._written: set[str] = set()  # the tokens of SQL that was written blind
        self._aliases: dict[str, str] = {}
        self._dates = False

    def trust_definitions(self, source: SourceInfo) -> None:
        """For certified SQL, which is made of the source's definitions and of dates."""
        metrics = (*source.metrics, *source.role_metrics)
        texts = [text for metric in metrics for text in (metric.name, metric.aggregate, metric.filter)]
        self._asked |= words_of(*texts, *(dimension.name for dimension in source.dimensions))
        self._dates = True

    def sql(self, sql: str, source: SourceInfo | None, *, blind: bool) -> str:
        """Without its comments. Names that are withheld are replaced consistently, so that it can still run."""
        if source is None:
            return self.text(sql, blind=blind)
        try:
            text, tokens = tokenize(sql, dialect_of(source))
        except StewardError:
            return self.text(sql, blind=blind)
        shapes, edits = _shapes(sql, source), []
        for token in tokens:
            if token.kind == "symbol" or token.start in shapes or token.text in self._written:
                continue
            if not self._keeps(token, source, blind=blind):
                edits.append(Edit(token.start, token.end, self._stand_in(token)))
            elif blind:
                self._written.add(token.text)
        return redact(splice(text, edits)).strip()

    def text(self, text: str, *, blind: bool) -> str:
        return _WORD.sub(lambda word: word[0] if self._known(word[0].casefold(), blind=blind) else GAP, redact(text))

    def error(self, text: str, *, blind: bool) -> str:
        def told(word: re.Match[str]) -> str:
            folded = word[0].casefold()
            return word[0] if folded in ERROR_WORDS or self._is_name(folded, blind=blind) else GAP

        return re.sub(rf"{GAP}(?:[ _-]?{GAP})+", GAP, _WORD.sub(told, redact(text)))

    def value(self, value: Any, *, blind: bool) -> Any:
        """Of a tool's argument."""
        if isinstance(value, list):
            return [self.value(item, blind=blind) for item in value]
        if isinstance(value, dict):
            return GAP
        return value if value is None or isinstance(value, bool) else self.error(str(value), blind=blind)

    def _keeps(self, token: Token, source: SourceInfo, *, blind: bool) -> bool:
        words = words_of(token.text)
        if token.is_name:
            syntax = token.kind == "word" and token.text.casefold() in sql_words(source)
            alias = token.kind == "word" and re.fullmatch(r"[a-z]\d?", token.text)
            return bool(syntax or alias) or all(self._is_name(word, blind=blind) for word in words)
        inner = token.text.strip("'")
        harmless = _FORMAT.fullmatch(inner) or (self._dates and _DATE.fullmatch(inner))
        return bool(harmless) or (bool(words or blind) and all(self._known(word, blind=blind) for word in words))

    def _is_name(self, word: str, *, blind: bool) -> bool:
        return (word in self._names and not word.isdigit()) or word in _SQL_WORDS or self._known(word, blind=blind)

    def _known(self, word: str, *, blind: bool) -> bool:
        # In the question, a Korean word has a particle on its end.
        asked = word in self._asked or (len(word) > 1 and not word.isascii() and word in self._question)
        return word not in self._values and (asked or (blind and word not in self._hidden))

    def _stand_in(self, token: Token) -> str:
        if not token.is_name:
            return f"'{GAP}'"
        return self._aliases.setdefault(token.text.strip('"`[]').casefold(), f"withheld_{len(self._aliases) + 1}")


def _shapes(sql: str, source: SourceInfo) -> set[int]:
    """Where the small numbers are that meet no data, as in LIMIT 10 or ROUND(x, 2)."""
    with suppress(StewardError):
        nodes = parse(sql, dialect_of(source)).nodes
        constants = set(map(id, literals.constants(nodes)))
        small = (node for node in nodes if isinstance(node, exp.Literal) and _SMALL.fullmatch(node.name))
        # A call's first argument is what it works on, not its size.
        sizes = (node for node in small if node.is_number and (node.index or not isinstance(node.parent, exp.Func)))
        return {node.meta.get("start", -1) for node in sizes if id(node) not in constants}
    return set()
