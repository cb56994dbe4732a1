"""Stand-ins for personal values, which a model can tell apart and use in SQL without learning them."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.engines import ENGINES, dialect_of, spelling_of
from catalog.errors import Invalid
from catalog.info import SourceInfo
from catalog.sql.tokens import Edit, splice
from governance.guard.statement import parse
from governance.pii import detector

_NAME = r"[A-Z][A-Z_]{2,20}_[0-9A-F]{10}"
# Models drop or escape the brackets, so the name alone decides.
_PLACEHOLDER = re.compile(rf"\\?\[({_NAME})\\?\]|(?<![A-Z_])({_NAME})(?![0-9A-Z])")


class BoundSql(NamedTuple):
    sql: str
    echoes: bool  # a personal value is used other than in a comparison, so the result may hold it


class Placeholders:
    """A value gets the same placeholder throughout one `scope`, so nothing needs storing: hiding it again finds it."""

    def __init__(self, scope: str) -> None:
        self._scope = scope
        self._values: dict[str, str] = {}

    def of(self, value: object, kind: str = "personal") -> str:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        digest = salted_hmac("steward.placeholder", f"{self._scope}\0{text}", algorithm="sha256").hexdigest()
        # Led by a letter, so that it is never all digits and cannot be taken for a phone number.
        name = f"{kind.upper()}_A{digest[:9].upper()}"
        self._values[name] = text
        return f"[{name}]"

    def hide(self, text: str) -> str:
        """Replace what the detector finds."""
        found = detector.find(text)
        return splice(text, (Edit(start, end, self.of(text[start:end], kind)) for start, end, kind in found))

    def hide_cell(self, value: object, *, personal: bool) -> object:
        if value is None or (isinstance(value, bool | float) and not personal):
            return value
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        hidden = self.hide(text)
        if personal and not _PLACEHOLDER.fullmatch(hidden):
            return self.of(value)
        return value if hidden == text else hidden

    def restore(self, text: str, spell: Callable[[str], str] = str) -> str:
        """Put the values back. A name that is not one of ours stays as it is."""

        def value(match: re.Match[str]) -> str:
            name = match[1] or match[2]
            return spell(self._values[name]) if name in self._values else match[0]

        return _PLACEHOLDER.sub(value, text)

    def occur_in(self, text: str) -> bool:
        """Whether it has one of ours, or something bracketed that is meant to be one."""
        return any(match[1] or match[2] in self._values for match in _PLACEHOLDER.finditer(text))

    def bind(self, sql: str, source: SourceInfo) -> BoundSql:
        """Put the values back into the string literals of the parsed query, so that a value can never become SQL."""
        if not self.occur_in(sql):
            return BoundSql(sql, echoes=False)
        ENGINES[source.engine].check_unambiguous(sql)
        statement = parse(sql, dialect_of(source))
        edits, echoes = [], False
        for node in statement.nodes:
            if isinstance(node, exp.Literal) and node.is_string and "start" in node.meta:
                token = statement.token_of(node)
                typed = token.text[1:-1].replace("''", "'")
                # Other kinds of literal have other escapes.
                if token.text.startswith("'") and (text := self.restore(typed, str)) != typed:
                    edits.append(Edit(token.start, token.end, spelling_of(source).string(text)))
                    echoes |= not isinstance(node.find_ancestor(exp.Predicate, exp.Query), exp.Predicate)
        bound = splice(statement.text, edits)
        # Left as it is, it would match no row, and pass for a true "none".
        if stray := next((m[0] for m in _PLACEHOLDER.finditer(bound) if m[1] or m[2] in self._values), None):
            message = _("%(placeholder)s must be one that you were given, inside single quotes.")
            raise Invalid(message % {"placeholder": stray}, code="unknown_placeholder")
        return BoundSql(bound, echoes)
