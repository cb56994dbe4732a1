"""Reads the names of tables and columns as words, whether they are snake_case, CamelCase, run together or Korean."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

import inflection

from agent.certified.spelling import HANGUL
from catalog.search.words import spaced


@dataclass(frozen=True)
class Word:
    text: str
    english: str = ""  # empty, like the rest, for a word that is not in the list
    korean: str = ""
    sense: str = ""  # its section of words.toml


Words = tuple[Word, ...]

_SECTIONS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
_SHORT, _PHRASES = _SECTIONS.pop("short"), _SECTIONS.pop("phrases")
_KNOWN = {
    text: Word(text, english, korean.partition(", ")[0], sense)
    for sense, entries in _SECTIONS.items()
    for english, korean in entries.items()
    for text in filter(None, [english, *korean.split(", ")])
}
_KNOWN |= {short: _KNOWN[full] for short, full in _SHORT.items()}
_LAYERS = {"t", "tb", "tbl", "dim", "fct", "fact", "stg", "ref", "v", "vw"}
_KOREAN = re.compile(f"[{HANGUL}]")


def is_korean(text: str) -> bool:
    return bool(_KOREAN.search(text))


@lru_cache(maxsize=100_000)
def words_of(name: str) -> Words:
    return tuple(word for token in spaced(name).split() for word in _split(token) or [Word(token)])


def _split(token: str) -> Words:
    """English is split only into known words, so that `grid` holds no id. Korean may start with an unknown one."""
    if token in _KNOWN:
        return (_KNOWN[token],)
    if (one := _KNOWN.get(_singular(token))) and one.sense != "key":
        return (Word(token, one.english, one.korean, one.sense),)
    korean = is_korean(token)
    for cut in range(1 if korean else 3, len(token)):
        if (last := _KNOWN.get(token[cut:]) or _KNOWN.get(token[cut:].removesuffix("s"))) is None:
            continue
        if last.sense == "role":  # `ownership` ends in no ship
            continue
        if len(last.text) == 1 and cut > 1:  # a suffix, such as 명 in 고객명
            return (*(_split(token[:cut]) or [Word(token[:cut])]), last)
        if len(last.text) > 1 and (rest := _split(token[:cut]) or ((Word(token[:cut]),) if korean else ())):
            return (*rest, last)
    return ()


@lru_cache(maxsize=100_000)
def _singular(word: str) -> str:
    plain = not word.endswith("s") and word not in ("people", "children")  # or `data` would become `datum`
    return word if plain or len(word) < 4 else inflection.singularize(word)


def noun_of(name: str) -> Words:
    """What one row of a table of this name is: `dim_customers` holds a customer."""
    words = words_of(name)
    if len(words) > 1 and words[0].text in _LAYERS:
        words = words[1:]
    return (*words[:-1], *words_of(_singular(words[-1].text))) if words else (Word(name),)


def without_prefix(names: Sequence[str]) -> list[str]:
    """Drop what all of them start with, such as the `l_` of `l_quantity` or the `sbtx` of `sbtxamount`."""
    if len(names) < 3:
        return list(names)
    parts = [spaced(name).split() for name in names]
    if shared := _shared_start(parts):
        return [" ".join(words[shared:] or words) for words in parts]
    letters = _shared_start(names)
    if letters > 1 and len(names) > 3 and all(name.isalnum() and len(name) > letters for name in names):
        return [name[letters:] for name in names]
    return list(names)


def _shared_start(sequences: Sequence[Sequence[str]]) -> int:
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))))


def senses(words: Words) -> set[str]:
    return {word.sense for word in words}


def meanings(words: Words) -> list[str]:
    return [word.english or word.text for word in words]


def written(words: Words) -> str:
    text = " ".join(word.text for word in words)
    return re.sub(f"(?<=[{HANGUL}]) (?=[명일액량율률]\\b)", "", text)


def translated(words: Words) -> str:
    """Return them in the other language, or nothing unless the list has every one."""
    others = [word.english if is_korean(written(words)) else word.korean for word in words]
    if not all(others) or words[0].sense == "key":  # the `number` of `number products` is no 번호
        return ""
    text = written(tuple(map(Word, others)))
    for literal, phrase in _PHRASES.items():
        text = text.replace(literal, phrase)
    return text


def qualified(noun: Words, words: Words) -> Words:
    """Put the table's noun first, and no word twice: `order item` and `item price` give `order item price`."""
    said = set(meanings(noun))
    rest = tuple(word for word in words if (word.english or word.text) not in said)
    return (*noun, *rest) if rest or meanings(words[-1:]) == meanings(noun[-1:]) else (*noun, *words[-1:])
