"""Cuts SQL into tokens exactly as its engine does, so that the guard and the engine agree on what is code."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from django.utils.translation import gettext as _

from catalog.errors import Invalid, QueryFailed, Refused
from catalog.sql.dialect import Dialect, lower

MAX_LENGTH = 50_000
MAX_DEPTH = 30

# DuckDB takes the invisible ones for spaces, and the other engines for letters. All get a plain space.
SPACE = r"\s\u200b-\u200f\u2060\ufeff"
LETTER = rf"(?:[A-Za-z_]|[^\x00-\x7f{SPACE}])"
NUMBER = r"(?>0[xX][0-9a-fA-F]+|(?:[0-9][0-9_]*(?:\.[0-9_]*)?|\.[0-9][0-9_]*)(?:[eE][+-]?[0-9]+)?)"
UNSAFE = re.compile(r"[\x00\ud800-\udfff]")
COMMENT_MARK = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    kind: str  # word, quoted, string, number, symbol or end
    text: str
    start: int
    end: int
    key: str  # a symbol, or in lower case a word that may be a keyword here; otherwise empty

    @property
    def is_name(self) -> bool:
        return self.kind in ("word", "quoted")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


END = Token("end", "", -1, -1, "")


def tokenize(sql: str, dialect: Dialect) -> tuple[str, list[Token]]:
    """Return the text with its comments blanked out, and its tokens. Each token keeps its place in the text."""
    if len(sql) > MAX_LENGTH:
        message = _("The SQL is longer than the limit of %(limit)d characters. Shorten it.")
        raise Invalid(message % {"limit": MAX_LENGTH}, code="sql_too_long")
    if unsafe := UNSAFE.search(sql):
        raise syntax_error(ascii(unsafe[0]))
    pattern, tokens, blanks = _pattern(dialect), [END], []
    place = depth = 0
    while place < len(sql):
        found = pattern.match(sql, place)
        if not found:
            raise syntax_error(sql[place:])
        kind, text, end, last = found.lastgroup or "", found[0], found.end(), tokens[-1]
        if kind == "comment":
            end = _comment_end(sql, place, dialect)
        if kind in ("comment", "blank"):
            blanks.append(Edit(place, end, " " * (end - place)))
        elif kind != "space":
            if kind == last.kind == "string" and last.text[0] in "eE":  # the engine would read escapes in this one too
                raise syntax_error(text)
            key = text if kind == "symbol" else lower(text) if kind == "word" and last.key not in (".", "as") else ""
            tokens.append(Token(kind, text, place, end, key))
            depth += (key in ("(", "[", "{")) - (key in (")", "]", "}"))
            if depth > MAX_DEPTH:
                raise too_deep()
            if depth < 0:
                raise syntax_error(sql[place:])
        place = end
    return splice(sql, blanks), tokens[1:]


def splice(text: str, edits: Iterable[Edit]) -> str:
    pieces, place = [], 0
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        if edit.start < place:
            raise syntax_error(text[edit.start :])
        pieces += [text[place : edit.start], edit.text]
        place = edit.end
    return "".join([*pieces, text[place:]])


def syntax_error(near: str) -> QueryFailed:
    return QueryFailed(_("The SQL has a syntax error at or near: %(near)s") % {"near": near[:60].strip()})


def too_deep() -> Invalid:
    message = _("The SQL is nested too deeply; the limit is %(limit)d levels. Flatten it, for example with WITH.")
    return Invalid(message % {"limit": MAX_DEPTH}, code="sql_too_deep")


@cache
def _pattern(dialect: Dialect) -> re.Pattern[str]:
    kinds = {
        "space": r"[ \t\r\n]+",
        "blank": f"[{SPACE}]|{dialect.line_comment}",
        "comment": r"/\*",
        "string": dialect.string,
        "quoted": dialect.quoted_name,
        "word": f"(?![eE]'){LETTER}(?:{LETTER}|[0-9$])*",
        "number": f"{NUMBER}(?!{LETTER}|[$])",  # engines disagree on where `1e` or `1from` ends
        # Where `--` alone starts no comment, it would once a comment after it is blanked out.
        "symbol": rf"::|(?!\.[0-9]|--)[{re.escape(dialect.symbols)}:]",
    }
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()), re.DOTALL)


def _comment_end(sql: str, start: int, dialect: Dialect) -> int:
    if dialect.comment_with_code and re.match(dialect.comment_with_code, sql[start:]):
        raise Refused(_("This comment holds SQL that the engine would run. Write it out."), code="not_a_query")
    if not dialect.nested_comments:
        if (close := sql.find("*/", start + 2)) >= 0:
            return close + 2
    else:
        depth = 0
        for mark in COMMENT_MARK.finditer(sql, start):
            depth += 1 if mark[0] == "/*" else -1
            if not depth:
                return mark.end()
    raise syntax_error(sql[start:])
