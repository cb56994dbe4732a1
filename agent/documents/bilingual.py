"""Lets a Korean question find the tools and the manual, which are described in English, by keywords alone."""

import re
import tomllib
from collections.abc import Set
from functools import cache
from pathlib import Path

from catalog.search.names import NameIndex
from catalog.text.normalize import fold
from catalog.text.words import terms

Concept = list[frozenset[str]]  # the ways to say it, each as search terms


@cache
def _dictionary() -> NameIndex[str]:
    entries = tomllib.loads(Path(__file__).with_name("bilingual.toml").read_text(encoding="utf-8"))
    return NameIndex((word, english) for english, korean in entries.items() for word in korean.split(", "))


def with_english(text: str) -> str:
    return " ".join([text, *(english for mention in _dictionary().mentions(text) for english in mention.items)])


def concepts(text: str) -> list[Concept]:
    """Return one for each word that carries meaning."""
    text, start = fold(text), 0
    found: list[Concept] = []
    for mention in _dictionary().mentions(text):
        found += _untranslated(text, start, mention.start)
        found.append([frozenset(terms(way)) for way in [text[mention.start : mention.end], *mention.items]])
        start = mention.end
    return found + _untranslated(text, start, len(text))


def covered(wanted: list[Concept], held: Set[str]) -> int:
    """How many of them a text with these search terms speaks of."""
    return sum(any(way and way <= held for way in concept) for concept in wanted)


def _untranslated(text: str, start: int, end: int) -> list[Concept]:
    """Hangul that directly follows another word is its particle or ending, and a lone syllable says too little."""
    words = re.compile(r"(?<!\w)[가-힣]{2,}|[^\W_가-힣]+").findall(text, start, end)
    return [[frozenset(stems[:1])] for stems in map(terms, words) if stems]
