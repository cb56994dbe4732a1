"""The search that an agent calls: an exact string, an identifier or a few words."""

import re
from typing import NamedTuple

from django.utils.translation import gettext as _

from agent.incidents.code.index import Index, best_first, fuse
from agent.incidents.code.trees import Tree
from catalog.errors import Invalid
from catalog.search.words import terms

MAX_QUERY = 1000
LINE_CHARS = 200


class Found(NamedTuple):
    path: str
    line: int  # of the match, from 1


def search(tree: Tree, query: str, limit: int = 10) -> list[Found]:
    """Return one place a file: where the query is defined, where it stands as written, then by keyword and meaning."""
    query = query.strip()
    if not query or len(query) > MAX_QUERY:
        message = _("Search for a name, an exact string or a few words, in at most %(limit)d characters.")
        raise Invalid(message % {"limit": MAX_QUERY}, code="invalid_search")
    if len(query) > 2 and query[0] == query[-1] and query[0] in "\"'`":
        query = query[1:-1]
    index = Index(tree)
    keywords = index.by_keyword(query)
    scores = fuse((1, keywords), (1, index.by_meaning(query, best_first(keywords))))
    exact = {path: place for path, text in tree.texts(index.paths) if (place := _exact(query, text))}
    named = {path for path in index.paths if f"/{path}".endswith(f"/{query}")}
    ranked = sorted(
        {*scores, *exact, *named},
        key=lambda path: (path not in named, -exact.get(path, (0, 0))[0], -scores.get(path, 0), path),
    )
    found = []
    for path, text in tree.texts(ranked[:limit]):
        at = text.count("\n", 0, exact[path][1]) if path in exact else _best_line(query, text.split("\n"))
        found.append(Found(path, at + 1))
    return found


def _exact(query: str, text: str) -> tuple[int, int] | None:
    """Return how good the best match is, and its offset."""
    if query not in text:
        return None
    word = re.escape(query)
    defined = rf"\b(?:def|class|function|interface|enum|record|const|let|var) {word}\b|^{word} ?=(?!=)"
    method = rf"^[ \t]*+(?:public|protected|private|static|async)\b[^=(\n]{{0,200}} {word}\("
    if found := re.search(f"{defined}|{method}", text, re.MULTILINE):
        return 3, found.start()
    if found := re.search(rf"(?<!\w){word}(?!\w)", text):
        return 2, found.start()
    return 1, text.index(query)


def _best_line(query: str, lines: list[str]) -> int:
    wanted = set(terms(query))
    return max(range(len(lines)), key=lambda at: len(wanted.intersection(terms(lines[at][:LINE_CHARS]))))
