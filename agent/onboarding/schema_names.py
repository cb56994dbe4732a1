"""A source's tables as their names read, and the joins that those names suggest."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from agent.quickstart.names import Words, meanings, noun_of, without_prefix, words_of
from catalog.derived import derived
from catalog.info import ColumnInfo, JoinInfo, SourceInfo, TableInfo
from catalog.kinds import Kind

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


def _spelling(*words: Words) -> str:
    return "".join(text for each in words for text in meanings(each))


class Shapes:
    def __init__(self, source: SourceInfo) -> None:
        tables = list(source.tables.values())
        names = without_prefix([table.name for table in tables])
        self.of = {table.id: Shape(table, noun_of(name)) for table, name in zip(tables, names, strict=True)}
        self._nouns = Counter(_spelling(shape.noun) for shape in self.of.values())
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


@derived(maxsize=8)
def shapes_of(source: SourceInfo) -> Shapes:
    return Shapes(source)
