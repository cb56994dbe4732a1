"""Reads a source's names as words, and tells from them what its tables and columns are good for."""

import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import takewhile
from pathlib import Path

import inflection

from catalog.info import ColumnInfo, JoinInfo, SourceInfo, TableInfo, derived
from catalog.search.names import NameIndex
from catalog.sql.types import DATED, NUMERIC, Kind
from catalog.text.normalize import HANGUL
from catalog.text.words import spaced


@dataclass(frozen=True)
class Word:
    text: str
    english: str = ""  # empty, like the rest, for a word that is not in the list
    korean: str = ""
    sense: str = ""  # its section of words.toml


Words = tuple[Word, ...]

_SECTIONS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
_SHORT, _PHRASES, _SYNONYMS = map(_SECTIONS.pop, ("short", "phrases", "synonyms"))
_KNOWN = {
    text: Word(text, english, korean.partition(", ")[0], sense)
    for sense, entries in _SECTIONS.items()
    for english, korean in entries.items()
    for text in filter(None, [english, *korean.split(", ")])
}
_KNOWN |= {short: _KNOWN[full] for short, full in _SHORT.items()}
_LAYERS = {"t", "tb", "tbl", "dim", "fct", "fact", "stg", "ref", "v", "vw"}
_KOREAN = re.compile(f"[{HANGUL}]")
_ENGLISH = NameIndex((text, word.english) for text, word in _KNOWN.items() if len(text) > 1 and _KOREAN.search(text))


def is_korean(text: str) -> bool:
    return bool(_KOREAN.search(text))


def english_for(text: str) -> list[str]:
    """Return the English for the listed Korean words in a sentence."""
    return [english for mention in _ENGLISH.mentions(text) for english in mention.items]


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


def synonyms(phrase: str) -> list[str]:
    """Return what else people call it, in both languages."""
    return list(filter(None, _SYNONYMS.get(phrase, "").split(", ")))


def qualified(noun: Words, words: Words) -> Words:
    """Put the table's noun first, and no word twice: `order item` and `item price` give `order item price`."""
    said = set(meanings(noun))
    rest = tuple(word for word in words if (word.english or word.text) not in said)
    return (*noun, *rest) if rest or meanings(words[-1:]) == meanings(noun[-1:]) else (*noun, *words[-1:])


# A source's tables as their names read, and the joins that those names suggest.

_KEY_KINDS = {Kind.INTEGER: "number", Kind.DECIMAL: "number", Kind.TEXT: "text", Kind.OTHER: "other"}


@dataclass(frozen=True, eq=False)
class Shape:
    table: TableInfo
    noun: Words

    @cached_property
    def words(self) -> dict[ColumnInfo, Words]:
        names = without_prefix([column.name for column in self.table.columns])
        return {
            column: words for column, name in zip(self.table.columns, names, strict=True) if (words := words_of(name))
        }

    @cached_property
    def key(self) -> list[ColumnInfo]:
        return [column for column in self.table.columns if column.primary_key]

    @cached_property
    def holds_people(self) -> bool:
        return self.noun[-1].sense == "person" or any(map(_is_of_a_person, self.words.values()))

    @cached_property
    def is_lasting(self) -> bool:
        """Whether its rows are things that stay, such as members or products, rather than events."""
        if self.noun[-1].sense in ("event", "part", "repeated"):
            return False
        return self.holds_people or self.noun[-1].sense == "thing" or bool(label_of(self))


def _spelling(*words: Words) -> str:
    return "".join(text for each in words for text in meanings(each))


class Shapes:
    def __init__(self, source: SourceInfo) -> None:
        tables = list(source.tables.values())
        names = without_prefix([table.name for table in tables])
        self.of = {table.id: Shape(table, noun_of(name)) for table, name in zip(tables, names, strict=True)}
        self._nouns = Counter(_spelling(shape.noun) for pk, shape in self.of.items() if pk not in self.copies)
        self.declared: dict[int, list[JoinInfo]] = defaultdict(list)
        for join in source.joins:
            if join.target_id in self.of:
                self.declared[join.table_id].append(join)
        self._by_noun: dict[str, list[Shape]] = defaultdict(list)
        self._by_key: dict[str, list[Shape]] = defaultdict(list)
        self._by_pair: dict[frozenset[str], list[Shape]] = defaultdict(list)
        for shape in self.of.values():
            if shape.key and all(column in shape.words for column in shape.key):
                self._index(shape)

    def _index(self, shape: Shape) -> None:
        if len(shape.key) > 1:
            self._by_pair[frozenset(_spelling(shape.words[column]) for column in shape.key)].append(shape)
            return
        key, full = shape.words[shape.key[0]], words_of(shape.key[0].name)
        for spelling in {_spelling(shape.noun, key), _spelling(shape.noun, key[-1:])}:
            self._by_noun[spelling].append(shape)
        if _KEY_KINDS.get(shape.key[0].kind) == "number":  # as text, `country` could hold a name as well as a code
            self._by_noun[_spelling(shape.noun)].append(shape)
        # A bare `id` or `name` says nothing of whose it is.
        for spelling in {
            _spelling(words) for words in (key, full, full[1:]) if words[1:] or (words and not words[0].sense)
        }:
            self._by_key[spelling].append(shape)

    @cached_property
    def copies(self) -> set[int]:
        """The views beside real tables, and the partitions and backups, which extend a like table's name."""
        tables = [shape.table for shape in self.of.values()]
        layouts = defaultdict(set)
        for table in tables:
            layouts[table.name].add(frozenset(table.column_named))
        found = {table.id for table in tables if table.is_view} if not all(t.is_view for t in tables) else set()
        for table in tables:
            stems = (table.name[: cut.start()] for cut in re.finditer("_", table.name))
            if any(frozenset(table.column_named) in layouts.get(stem, ()) for stem in stems):
                found.add(table.id)
        return found

    def is_a_noun(self, words: Words) -> bool:
        return _spelling(words) in self._nouns

    def has_namesake(self, shape: Shape) -> bool:
        return self._nouns[_spelling(shape.noun)] > 1

    def guessed_joins(self, shape: Shape) -> Iterator[JoinInfo]:
        """Yield joins onto whole primary keys, from columns that have no join yet."""
        declared = self.declared.get(shape.table.id, [])
        joined = {name for join in declared for name in join.columns}
        for column in shape.words:
            if column.name not in joined and column.kind in _KEY_KINDS and (target := self._target(shape, column)):
                yield JoinInfo(shape.table.id, (column.name,), target.table.id, (target.key[0].name,))
        own = {_spelling(words): column for column, words in shape.words.items()}
        for spellings, (target, *others) in self._by_pair.items():
            if others or target is shape or not spellings <= own.keys():
                continue
            columns = [own[_spelling(target.words[column])] for column in target.key]
            known = any(join.target_id == target.table.id for join in declared)
            if not known and all(map(_alike, columns, target.key)) and set(columns) != set(shape.key):
                names = (tuple(column.name for column in side) for side in (columns, target.key))
                yield JoinInfo(shape.table.id, next(names), target.table.id, next(names))

    def _target(self, shape: Shape, column: ColumnInfo) -> Shape | None:
        words = shape.words[column]
        readings = [words_of(column.name), words]
        readings += [words[at + 1 :] for at, word in enumerate(words[:-1]) if word.sense == "role"]
        # A table's own key refers to another only if it is named after that one, as a profile's `user_id` is.
        for index in [self._by_noun] if shape.key == [column] else [self._by_noun, self._by_key]:
            for reading in readings:
                if index is self._by_noun and len(reading) == 1 and reading[0].sense in ("amount", "quantity", "level"):
                    continue
                found = [other for other in index.get(_spelling(reading), ()) if _alike(column, other.key[0])]
                found = [other for other in found if other.table.schema == shape.table.schema] or found
                if found:
                    return found[0] if len(found) == 1 and found[0] is not shape else None
        return None


def _alike(column: ColumnInfo, key: ColumnInfo) -> bool:
    if Kind.OTHER in (column.kind, key.kind):
        return column.type == key.type
    return _KEY_KINDS.get(column.kind, column.kind) == _KEY_KINDS.get(key.kind, key.kind)


@derived(maxsize=64)
def shapes_of(source: SourceInfo) -> Shapes:
    return Shapes(source)


# What a column is good for, going by its name and type: grouping, adding up, averaging or dating.

STRONG_DATE = 2  # such as `created_at`
PLAIN_DATE = 3  # just `date`


def label_of(shape: Shape) -> ColumnInfo | None:
    """Return the column that names each row."""
    if shape.noun[-1].sense == "private":  # a table of addresses or e-mails
        return None
    noun = set(meanings(shape.noun))
    texts = {column: {*meanings(words)} - noun for column, words in shape.words.items() if column.kind is Kind.TEXT}
    if shape.holds_people:
        namings = [{"name", "full"}, {"company", "name"}, {"user", "name"}, {"nickname"}]
        namings = namings[:1] if name_parts(shape) else namings
        texts = {column: rest for column, rest in texts.items() if rest & {"name", "nickname"}}
    else:
        namings = [{"name", "title", "label"}, {"company", "name"}]
        namings += [{"description"}] * (shape.noun[-1].sense == "category")
    return next((column for naming in namings for column, rest in texts.items() if rest <= naming), None)


def name_parts(shape: Shape) -> list[ColumnInfo]:
    """Return the columns of a person's first and last names, or nothing unless the table has both."""
    found = {" ".join(meanings(words)[-2:]): column for column, words in shape.words.items() if not words[2:]}
    first = found.get("first name") or found.get("given name")
    last = found.get("last name") or found.get("family name") or found.get("surname")
    return [first, last] if first and last else []


def _is_of_a_person(words: Words) -> bool:
    said = meanings(words)
    return bool({"birth", "birthday", "gender", "sex", "age", "ssn"} & {*said}) or said == ["last", "name"]


def is_category(column: ColumnInfo, words: Words) -> bool:
    """Only a name that says so makes a category: any other text may be free text, or personal."""
    if column.personal_mask or "private" in senses(words):
        return False
    if column.kind is Kind.BOOLEAN:
        return True
    if len(words) > 1 and words[-1].english in ("name", "code"):
        words = words[:-1]
    if meanings(words) == ["job", "title"]:
        return True
    if column.kind is Kind.INTEGER and not {"reorder", "stock", "inventory"} & {*meanings(words)}:
        return words[-1].english in ("year", "status", "type", "tier", "grade", "level", "priority")
    return column.kind in (Kind.TEXT, Kind.OTHER) and words[-1].sense == "category" and "of" not in meanings(words)


def function_for(column: ColumnInfo, words: Words) -> str:
    """Return SUM, AVG or nothing."""
    if column.kind not in NUMERIC or column.personal_mask or "private" in senses(words):
        return ""
    said = meanings(words)
    if words[0].english == "number" and len(words) > 1 and words[-1].text.endswith("s"):  # number of seats
        return "AVG" if senses(words) & {"level", "relative"} else "SUM"
    if words[-1].sense in ("key", "category", "time") or said[0] in ("is", "has"):
        return ""
    if said[-1] == "price" and {"total", "extended"} & {*said}:
        return "SUM"
    if words[-1].sense == "level":
        return "AVG"
    if not senses(words) & {"amount", "quantity"} or words[-1].sense == "person":
        return ""
    if "relative" in senses(words) or {"rate", "ratio", "percent", "percentage", "balance", "stock", "price"} & {*said}:
        return "AVG"
    if said in (["tax"], ["commission"], ["cost"]):  # as often a rate, or the cost of one, as an amount
        return "AVG"
    counted = words[0].english in ("total", "quantity", "units", "amount", "count")
    return "SUM" if counted or words[-1].sense in ("amount", "quantity") else ""


def holds_levels(shape: Shape, words: Words) -> bool:
    """A snapshot has each figure again for every day, and a product's amounts are those of one unit."""
    priced = shape.noun[-1].english in ("product", "part", "plan", "coupon") and "amount" in senses(words)
    return priced or "repeated" in senses(shape.noun)


def date_of(shape: Shape) -> tuple[ColumnInfo | None, int]:
    """Return the column that says when a row came about, unless two are equally likely, and how sure that is."""
    ranked = [(_date_rank(shape, column, words), column) for column, words in shape.words.items()]
    best = max((rank for rank, _ in ranked), default=0)
    found = [column for rank, column in ranked if rank == best]
    return (found[0], best) if best and len(found) == 1 else (None, 0)


def _date_rank(shape: Shape, column: ColumnInfo, words: Words) -> int:
    # Text may hold a date in any format, but one named like `created_at` is written by a program, in ISO.
    dated = column.kind in DATED or (column.kind is Kind.TEXT and words[-1].english in ("at", "on"))
    if not dated or column.personal_mask or senses(words) & {"aside", "private"}:
        return 0
    event = meanings(tuple(word for word in words if word.sense != "time"))
    if all(any(text.startswith(noun.removesuffix("e")) for noun in meanings(shape.noun)) for text in event):
        return 4 if event else PLAIN_DATE
    return STRONG_DATE if "beginning" in senses(words) else 1
