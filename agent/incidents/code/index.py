"""Searches a repository for an exact string, an identifier or a few words, with BM25 and embeddings.

Each file is indexed by its blob, so a commit costs only what it changed.
"""

import math
import re
import sqlite3
import time
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from django.utils.translation import gettext as _

from agent.incidents.code.repository import Tree
from catalog.errors import Invalid
from catalog.search import embedding
from catalog.search.index import RRF_K, SIMILAR
from catalog.text.words import spaced, terms

FILE = "index-1.sqlite3"  # a change to the terms needs a new name
K1, B = 1.5, 0.75  # BM25's usual constants, as in the catalog's search
GIST_WORDS = 40
EMBEDDING_BATCH = 8
_IDENTIFIER = re.compile(r"[^\W\d]\w{1,79}")
_POSTING = np.dtype([("term", "<u4"), ("count", "<u4")])


class Index:
    def __init__(self, tree: Tree) -> None:
        try:
            rows = _rows(tree)
        except sqlite3.DatabaseError:  # only a cache
            (tree.cache / FILE).unlink(missing_ok=True)
            rows = _rows(tree)
        self.paths = [path for path in tree.paths if rows[tree.entries[path].blob][0]]
        self._gists = {path: rows[tree.entries[path].blob][1] for path in self.paths}
        files = [rows[tree.entries[path].blob][0] for path in self.paths]
        self._postings = np.frombuffer(b"".join(files), _POSTING)
        self._file = np.repeat(np.arange(len(files)), [len(file) // _POSTING.itemsize for file in files] or 0)
        self._lengths = np.bincount(self._file, self._postings["count"], len(files))

    def by_keyword(self, query: str) -> dict[str, float]:
        """Return the BM25 score of each file that shares a term with the query, in its text or its path."""
        if not self.paths:
            return {}
        wanted = set(_counts(query))
        matching = np.isin(self._postings["term"], list(wanted))
        postings, files = self._postings[matching], self._file[matching]
        _, term, holders = np.unique(postings["term"], return_inverse=True, return_counts=True)
        rarity = np.log1p((len(self.paths) - holders + 0.5) / (holders + 0.5))
        damping = K1 * (1 - B + B * self._lengths[files] / self._lengths.mean())
        weights = rarity[term] * postings["count"] * (K1 + 1) / (postings["count"] + damping)
        scores = np.bincount(files, weights, len(self.paths)).astype(float)
        named = [wanted.intersection(_counts(path.rpartition(".")[0] or path)) for path in self.paths]
        namesakes = Counter(term for found in named for term in found)
        scores += [sum(math.log1p(len(named) / namesakes[term]) for term in found) for found in named]
        return {self.paths[at]: float(scores[at]) for at in np.flatnonzero(scores)}

    def by_meaning(self, query: str, first: Sequence[str], seconds: float = 0) -> dict[str, float]:
        """Return each related file's cosine. Missing vectors are made, `first` first: one batch, or for `seconds`."""
        embedder = embedding.embedder()
        if not embedder or not embedder.loaded or not embedder.reads(query):
            return {}
        texts = {path: f"{spaced(path)}: {self._gists[path]}" for path in (*first, *self.paths) if path in self._gists}
        digests = {path: embedder.digest(text) for path, text in texts.items()}
        vectors = embedding.stored(list(digests.values()))
        missing = [path for path in texts if digests[path] not in vectors]
        deadline = time.monotonic() + seconds
        for start in range(0, len(missing), EMBEDDING_BATCH):
            batch = missing[start : start + EMBEDDING_BATCH]
            vectors |= embedder.embed_and_store({digests[path]: texts[path] for path in batch})
            if time.monotonic() >= deadline:
                break
        asked = embedder.embed_query(spaced(query[: embedding.CHARS]))
        cosines = {path: float(vectors[digest] @ asked) for path, digest in digests.items() if digest in vectors}
        return {path: cosine for path, cosine in cosines.items() if cosine >= SIMILAR}


def fuse(*rankings: tuple[float, Mapping[str, float]]) -> dict[str, float]:
    """Weighted reciprocal rank fusion, the best first. Equal scores share a rank."""
    fused: dict[str, float] = {}
    for weight, scores in rankings:
        ranks: dict[float, int] = {}
        for rank, path in enumerate(best_first(scores), 1):
            fused[path] = fused.get(path, 0) + weight / (RRF_K + ranks.setdefault(scores[path], rank))
    return {path: fused[path] for path in best_first(fused)}


def best_first(scores: Mapping[str, float]) -> list[str]:
    return sorted(scores, key=lambda path: (-scores[path], path))


def _rows(tree: Tree) -> dict[str, tuple[bytes, str]]:
    """Return postings and gist by blob, after indexing the new blobs. Of those not in this tree, only some are kept."""
    wanted = {entry.blob: path for path, entry in tree.entries.items()}
    with closing(sqlite3.connect(tree.cache / FILE, timeout=60)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS blobs (blob TEXT UNIQUE, postings BLOB, gist TEXT)")
        kept = store.execute("SELECT blob, postings, gist FROM blobs ORDER BY rowid").fetchall()
        rows = {blob: (postings, gist) for blob, postings, gist in kept}
        missing = [path for blob, path in wanted.items() if blob not in rows]
        new = {tree.entries[path].blob: _describe(text) for path, text in tree.texts(missing)}
        if new:
            # As many again as the tree has, so that two branches of one repository do not evict each other.
            unused = [(blob,) for blob in rows if blob not in wanted][: -len(wanted)]
            with store:
                store.executemany("DELETE FROM blobs WHERE blob = ?", unused)
                store.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", [(b, *new[b]) for b in new])
    return rows | new


def _describe(text: str) -> tuple[bytes, str]:
    """A sentence model reads a few dozen words, so it gets the file's most used names: its gist."""
    identifiers = Counter(_IDENTIFIER.findall(text))
    names = sorted(identifiers, key=lambda name: -identifiers[name] * len(name))[:GIST_WORDS]
    return np.array(list(_term_counts(identifiers).items()), _POSTING).tobytes(), " ".join(map(spaced, names))


def _counts(text: str) -> dict[int, int]:
    return _term_counts(Counter(_IDENTIFIER.findall(text)))


def _term_counts(identifiers: Mapping[str, int]) -> dict[int, int]:
    counts: dict[int, int] = {}
    for identifier, count in identifiers.items():
        for term in _terms(identifier):
            counts[term] = counts.get(term, 0) + count
    return counts


@lru_cache(maxsize=50_000)
def _terms(identifier: str) -> tuple[int, ...]:
    """An identifier counts whole and by its words. Other scripts stay whole: they are found as exact strings."""
    words = terms(identifier) if identifier.isascii() else []
    whole = [] if len(words) == 1 or (identifier.isascii() and identifier.isalpha() and not words) else [identifier]
    return tuple(zlib.crc32(term.lower().encode()) for term in (*words, *whole))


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
