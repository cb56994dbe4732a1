"""Names that an engine may take for one, or for two, where the guard would not.

Trino reads a long s as an s, MySQL drops the spaces before an alias, and each has a case table of its own age. A column
reached by such a name would lose its level and its mark as personal.
"""

import re
from collections.abc import Iterable

from django.utils.translation import gettext as _
from sqlglot import exp

from catalog.errors import QueryFailed
from governance.guard.scopes import Reference
from governance.guard.statement import Statement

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
