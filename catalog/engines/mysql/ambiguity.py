"""Refuses SQL that its writer's server could read one way, and Steward's session another, by their `sql_mode`."""

import re

from django.utils.translation import gettext as _

from catalog.errors import QueryFailed

PIECE = re.compile(
    r"""
    (?P<comment>(?:\#|--(?![^\x00-\x20\x7f]))[^\n]*|/\*.*?(?:\*/|\Z))
    | '(?:[^']|'')*+'? | "(?:[^"]|"")*+"? | `(?:[^`]|``)*+`?
    | [0-9]+\.[0-9]* | [\w$]+ | \|\| | \S
    """,
    re.DOTALL | re.VERBOSE,
)
CALLS_WITH_FROM = ("extract", "mid", "substr", "substring", "trim")


def check_unambiguous(sql: str) -> None:
    pieces = [found[0] for found in PIECE.finditer(sql) if not found["comment"]]
    doubtful, names_only, calls = [], False, [""]
    for last, piece, following in zip(map(str.lower, ["", *pieces]), pieces, [*pieces[1:], ""], strict=False):
        if piece == "||":
            raise QueryFailed(
                _("On MySQL, || means OR or joins text, depending on the server's settings. Write OR, or CONCAT(a, b).")
            )
        if piece.startswith("'") and "\\" in piece:
            message = _(
                "On MySQL, a backslash in a string is an escape or an ordinary character, depending on the server's"
                " settings. Write a quote as '', a pattern as [0-9] or [.], LIKE 'a!_b' ESCAPE '!', and a backslash"
                " itself as CHAR(92 USING utf8mb4)."
            )
            raise QueryFailed(message)
        if piece == "(":
            calls.append(last)
        elif piece == ")" and len(calls) > 1:
            calls.pop()
        elif piece.startswith('"'):
            is_table = last in ("join", "with", "recursive") or (last == "from" and calls[-1] not in CALLS_WITH_FROM)
            names_only |= is_table or "." in (last, following)
            if last != "as" or "\\" in piece:  # an alias may be a name or a string, and is the same either way
                doubtful.append(piece)
    # With "table" or table."column" in it, as in all that Steward writes, the SQL runs only where quotes make names.
    if doubtful and not names_only:
        message = _(
            "On MySQL, %(quoted)s is a string or a name, depending on the server's settings. Put a string in single"
            " quotes, and a name in backticks."
        )
        raise QueryFailed(message % {"quoted": doubtful[0][:60]})
