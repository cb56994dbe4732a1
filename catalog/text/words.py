"""Turns Korean and English text, and SQL identifiers, into search terms."""

import re
from functools import lru_cache

import snowballstemmer

from catalog.text.normalize import plain_forms

_WORD = re.compile(r"[가-힣]+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z가-힣]+")
_STOP_WORD = re.compile(
    "a|all|an|and|any|are|as|at|be|by|can|did|do|does|each|for|from|give|had|has|have|how|i|in|is|it|its|list|many|me|"
    "much|of|on|or|our|per|show|that|the|their|there|these|this|those|to|was|we|were|what|when|where|which|who|with"
)


def terms(text: str) -> list[str]:
    """Identifiers are split, English is stemmed, and Hangul becomes bigrams, which survive particles and spacing."""
    return [term for word in _WORD.findall(plain_forms(text)) for term in _word_terms(word.lower())]


@lru_cache(maxsize=100_000)
def spaced(identifier: str) -> str:
    """Write `InvoiceLine` or `invoice_line` as the words that a language model knows."""
    return " ".join(_WORD.findall(plain_forms(identifier))).lower()


@lru_cache(maxsize=100_000)
def _word_terms(word: str) -> tuple[str, ...]:
    if "가" <= word[0] <= "힣":
        return tuple(word[at : at + 2] for at in range(max(len(word) - 1, 1)))
    # A stemmer keeps state, so threads cannot share one.
    return () if _STOP_WORD.fullmatch(word) else (snowballstemmer.stemmer("english").stemWord(word),)
