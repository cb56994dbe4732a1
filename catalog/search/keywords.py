"""BM25 over any kind of item."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Generic, TypeVar

from rank_bm25 import BM25Okapi

from catalog.search.words import terms

Item = TypeVar("Item")


class _PositiveBM25(BM25Okapi):
    def _calc_idf(self, counts: dict[str, int]) -> None:
        # Lucene's form. Okapi's own is zero or negative for a word in half the documents, as in any small catalog.
        self.idf = {word: math.log(1 + (self.corpus_size - n + 0.5) / (n + 0.5)) for word, n in counts.items()}


class KeywordIndex(Generic[Item]):
    def __init__(self, texts: Mapping[Item, str]) -> None:
        self._items = list(texts)
        documents = [terms(text) for text in texts.values()]
        self._holding: dict[str, set[int]] = defaultdict(set)
        for position, document in enumerate(documents):
            for term in document:
                self._holding[term].add(position)
        self._bm25 = _PositiveBM25(documents) if self._holding else None

    def search(self, query: str) -> list[tuple[Item, float]]:
        """Return the items that share a term with the query, and their scores, best first."""
        wanted = [term for term in dict.fromkeys(terms(query)) if term in self._holding]
        if not wanted or self._bm25 is None:
            return []
        scores: dict[int, float] = defaultdict(float)
        for term in wanted:
            holders = sorted(self._holding[term])
            for position, score in zip(holders, self._bm25.get_batch_scores([term], holders), strict=True):
                scores[position] += score
        return [
            (self._items[position], score) for position, score in sorted(scores.items(), key=lambda s: (-s[1], s[0]))
        ]
