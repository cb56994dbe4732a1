"""Sorts the errors that other SQL could avoid into kinds. Their text is read here, and kept nowhere."""

import re
from dataclasses import dataclass

from agent.models.repairs import Repair
from catalog.errors import QueryFailed, StewardError
from catalog.info import SourceInfo
from governance.gateway import RevealingError
from governance.guard.dialects import dialect_of
from governance.guard.statement import parse

Kind = Repair.Kind
_BY_CODE = {"unknown_table": Kind.TABLE, "function_not_allowed": Kind.FUNCTION, "type_not_allowed": Kind.TYPE}
_BY_TEXT = {
    Kind.AMBIGUOUS: r"ambiguous",
    Kind.GROUPING: r"group by|aggregate",
    Kind.COLUMN: r"no such column|column .* (?:does not exist|not found)|not have a column|from.clause",
    Kind.FUNCTION: r"function",
    Kind.TYPE: r"operator does not|cannot (?:compare|mix|cast)|\btypes?\b",
    Kind.SYNTAX: r"syntax error|parser error",
}


@dataclass(frozen=True)
class Failure:
    sql: str
    source: str  # as the model named it, if it did
    error: StewardError

    @property
    def mendable(self) -> bool:
        return isinstance(self.error, QueryFailed) or self.error.code in _BY_CODE

    @property
    def headline(self) -> str:
        """Later lines quote the whole query, or offer other names."""
        return "" if isinstance(self.error, RevealingError) else self.error.message.partition("\n")[0].casefold()

    def kind(self, source: SourceInfo) -> Kind:
        if self.error.code in _BY_CODE:
            return _BY_CODE[self.error.code]
        if isinstance(self.error, RevealingError):
            return Kind.VALUE
        try:
            parse(self.sql, dialect_of(source))
        except StewardError:
            return Kind.SYNTAX
        return next((kind for kind, text in _BY_TEXT.items() if re.search(text, self.headline)), Kind.OTHER)
