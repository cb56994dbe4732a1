"""BM25 over a list of texts."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from rank_bm25 import BM25Okapi

from catalog.search.words import terms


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
