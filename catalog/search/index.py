"""The one search: BM25 and embeddings, fused by reciprocal rank."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from rank_bm25 import BM25Okapi

from catalog.search import embedding
from catalog.text.words import terms


class _PositiveBM25(BM25Okapi):
    def _calc_idf(self, counts: dict[str, int]) -> None:
        # Lucene's form. Okapi's own is zero or negative for a word in half the documents, as in any small catalog.
        self.idf = {word: math.log(1 + (self.corpus_size - n + 0.5) / (n + 0.5)) for word, n in counts.items()}


class Keywords:
    def __init__(self, texts: Iterable[str]) -> None:
        documents = [terms(text) for text in texts]
        self._size = len(documents)
        self._holding: dict[str, list[int]] = defaultdict(list)
        for position, document in enumerate(documents):
            for term in set(document):
                self._holding[term].append(position)
        if self._holding:
            self._bm25 = _PositiveBM25(documents)
        self._weights: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def scores(self, query: str) -> np.ndarray:
        """Return each text's score, which is 0 if it shares no term with the query."""
        scores = np.zeros(self._size)
        for term in dict.fromkeys(terms(query)):
            if holders := self._holding.get(term):
                if term not in self._weights:
                    self._weights[term] = np.array(holders), np.array(self._bm25.get_batch_scores([term], holders))
                positions, weights = self._weights[term]
                scores[positions] += weights
        return scores


Item = TypeVar("Item")

RRF_K = 60
SIMILAR = 0.35  # with sentence-transformers models, unrelated texts seldom reach this cosine


class Hit(NamedTuple, Generic[Item]):
    item: Item
    score: float  # fused, so it only orders the hits of one search
    similarity: float | None  # cosine; None if the search was by keyword alone
    bm25: float  # 0 if no word is shared

    @property
    def related(self) -> bool:
        """With vectors every item has a rank. This tells those that have something in common with the query."""
        return self.bm25 > 0 or (self.similarity or 0) >= SIMILAR


class Index(Generic[Item]):
    """Index exactly what one user sees, so that nothing hidden can match or sway a rank."""

    def __init__(self, texts: Mapping[Item, str], *, vectors: bool = True) -> None:
        self._items = list(texts)
        self._keywords = Keywords(texts.values())
        self.embedded = list(texts.values()) if vectors else []
        self._vectors: embedding.Vectors | None = None
        self._asking = threading.Lock()

    def search(self, query: str, limit: int | None = None, *, keywords: str = "") -> list[Hit[Item]]:
        """Return the best first: every item once vectors are there, and until then those that share a word.

        `keywords` count as words of the query, but are not embedded with it.
        """
        bm25 = self._keywords.scores(f"{query} {keywords}")
        fused = _reciprocal_ranks(bm25) * (bm25 > 0)
        vectors = self.prepare()
        cosines = vectors.similarities(query) if vectors and query.strip() else None
        if cosines is not None:
            fused += _reciprocal_ranks(cosines)
        best = np.argsort(-fused, kind="stable")[: np.count_nonzero(fused)][:limit]
        return [
            Hit(self._items[at], float(fused[at]), None if cosines is None else float(cosines[at]), float(bm25[at]))
            for at in best
        ]

    def prepare(self) -> embedding.Vectors | None:
        """Ask for the vectors, without waiting for them."""
        if not self.embedded or not (embedder := embedding.embedder()):
            return None
        with self._asking:
            if self._vectors is None or self._vectors.embedder is not embedder:
                self._vectors = embedding.Vectors(embedder, self.embedded)
            return self._vectors


def _reciprocal_ranks(scores: np.ndarray) -> np.ndarray:
    """Equal scores share a rank, so that the order of the items decides nothing."""
    return 1 / (RRF_K + 1 + np.searchsorted(np.sort(-scores), -scores))
