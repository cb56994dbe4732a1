"""Sorts questions into groups that ask much the same, by their words and, with an embedding model, their meaning."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from catalog.search import embedding
from catalog.search.words import terms

SHARED_WORDS = 0.7  # the cosine of two sets of words; two words of three in common are not enough
SAME_MEANING = 0.8  # with MiniLM, questions that differ only in their subject come close to this
EMBEDDED_AT_ONCE = 20  # the others are embedded in the background, and go by their words until then
# Korean ways to ask, and particles, whose bigrams would outweigh a short question's subject.
FILLER = re.compile(
    r"\bplease\b|\btell\b|(?:알려|보여|말해|구해) ?(?:줘|주세요|줄래)\w*|\b(?:얼마|뭐|무엇|어떻게|몇|좀)\w*"
    r"|(?<=[가-힣]{2})(?:은|는|이|가|을|를|의|에서?)\b",
    re.IGNORECASE,
)


def group_numbers(questions: Sequence[str]) -> list[int]:
    """Give each the number of its group, which its first question starts. All are compared with that one."""
    texts = list(dict.fromkeys(questions))
    words = [{term for term in terms(FILLER.sub(" ", text)) if not term.isdigit()} for text in texts]
    holders = defaultdict(list)
    for place, held in enumerate(words):
        for word in held:
            holders[word].append(place)
    places = {word: np.array(held) for word, held in holders.items()}
    sizes = np.array([max(len(held), 1) for held in words])
    vectors = _vectors(texts)

    groups = np.full(len(texts), -1)
    for place, held in enumerate(words):
        if groups[place] >= 0:
            continue
        shared = np.zeros(len(texts))
        for word in held:
            shared[places[word]] += 1
        alike = shared / np.sqrt(sizes * sizes[place]) >= SHARED_WORDS
        if vectors is not None:
            alike[place:] |= np.einsum("ij,j->i", vectors[place:], vectors[place]) >= SAME_MEANING
        alike[place] = True
        groups[alike & (groups < 0)] = place
    numbers = dict(zip(texts, groups.tolist(), strict=True))
    return [numbers[question] for question in questions]


def _vectors(texts: list[str]) -> np.ndarray | None:
    """A text that has none yet gets zeros, and so is like no other."""
    embedder = embedding.embedder()
    if not embedder or not embedder.loaded:
        return None
    named = {embedder.digest(text): text for text in texts if embedder.reads(text)}
    found = embedding.stored(list(named))
    missing = ((digest, text) for digest, text in named.items() if digest not in found)
    found |= embedder.embed_and_store(dict(islice(missing, EMBEDDED_AT_ONCE)))
    if later := dict(missing):
        embedder.jobs.put(partial(_embed_later, embedder, later))
    if not found:
        return None
    zeros = np.zeros_like(next(iter(found.values())))
    return np.stack([found.get(embedder.digest(text), zeros) for text in texts])


def _embed_later(embedder: embedding.Embedder, texts: dict[str, str]) -> None:
    embedder.embed_and_store(texts)
