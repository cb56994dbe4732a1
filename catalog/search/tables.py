"""Finds the tables that a question is about."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

from catalog.errors import Invalid
from catalog.info import MetricInfo, SourceInfo, TableInfo, TermInfo, derived
from catalog.search import embedding
from catalog.search.index import Hit, Index
from catalog.search.schema_names import english_for, is_korean
from catalog.semantic.definitions import fact_tables
from catalog.text.words import spaced
from catalog.text.words import terms as search_terms

LEADERS = 3  # the best matches, whose join neighbours come next
RANKED = 500  # more than a prompt can name
TRANSLATION = 0.6  # the least cosine between a Korean word and a word of a table's name that stands for it
TRANSLATED_WORDS = 20  # of one question, as each is embedded
KEYWORD_WEIGHT = 0.15  # of the best match by translated words, in cosines

# A Korean word without its particle, its plural or 별 ("by").
_KOREAN_STEM = re.compile(r"([가-힣]{2,}?)들?별?(?:[은는이가을를의에와과도만]|으?로|에서|에게)?(?![가-힣])")


class Located(NamedTuple):
    source: SourceInfo
    table: TableInfo


def each_once(tables: Iterable[Located]) -> list[Located]:
    """A small upload is among the marts and in its source. It is shown where it can be joined."""
    found = list(tables)
    sheets = {each.table.id for each in found if each.table.sheet}
    return [each for each in found if each.table.sheet or each.table.id not in sheets]


class TableSearch:
    def __init__(self, sources: Iterable[SourceInfo], terms: Iterable[TermInfo] = ()) -> None:
        self.tables: dict[int, Located] = {}
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        names: dict[int, list[str]] = defaultdict(list)
        for source in sources:
            # A small upload is also among the marts, but can be joined only in its source.
            self.tables |= {
                pk: Located(source, t) for pk, t in source.tables.items() if t.sheet or pk not in self.tables
            }
            for join in source.joins:
                self._neighbours[join.table_id].add(join.target_id)
                self._neighbours[join.target_id].add(join.table_id)
            for table_id, curated in _curated_names(source):
                names[table_id] += curated
        for term in terms:
            for table_id in term.reads:
                names[table_id] += [term.name, *term.synonyms]
        self._names = names
        self.index = _index(tuple((pk, _text(*located, names[pk])) for pk, located in self.tables.items()))

    @cached_property
    def words(self) -> frozenset[str]:
        """The search terms of all its tables."""
        return frozenset(word for text in self.index.embedded for word in search_terms(text))

    @cached_property
    def subjects(self) -> frozenset[str]:
        """The search terms of the tables' own names, and of what is curated on them."""
        names = (name for pk, (_source, table) in self.tables.items() for name in (table.name, *self._names[pk]))
        return frozenset(word for name in names for word in search_terms(name))

    @cached_property
    def name_words(self) -> Index[str]:
        words = {word for _source, table in self.tables.values() for word in spaced(table.name).split()}
        return Index({word: word for word in sorted(words) if len(word) > 2 and word.isascii() and word.isalpha()})

    def search(self, query: str) -> list[Hit[int]]:
        """A Korean query also finds English names, by a translation of its words."""
        if not (english := self._translated(query) if is_korean(query) else []):
            return self.index.search(query, RANKED)
        hits = self.index.search(query, RANKED, keywords=" ".join(english))
        # Only some words are translated. By rank, the few tables that share one would all come before the rest.
        best = max((hit.bm25 for hit in hits), default=0) or 1
        return sorted(hits, key=lambda hit: -(hit.similarity or 0) - KEYWORD_WEIGHT * hit.bm25 / best)

    def _translated(self, query: str) -> list[str]:
        """Use the word list and, with a multilingual model, the nearest words of the tables' names."""
        english = english_for(query)
        if (embedder := embedding.embedder()) and embedder.loaded and embedder.reads(query):
            stems = list(dict.fromkeys(_KOREAN_STEM.findall(query)))[:TRANSLATED_WORDS]
            nearest = (hit for stem in stems for hit in self.name_words.search(stem, 1))
            english += [hit.item for hit in nearest if (hit.similarity or 0) >= TRANSLATION]
        return [word for word in english if self.words.intersection(search_terms(word))]

    def matches(self, query: str) -> list[Located]:
        return [self.tables[hit.item] for hit in self.search(query) if hit.related]

    def relevant(self, question: str, *, first: Iterable[int] = ()) -> list[Located]:
        """Return `first`, the best matches, the tables that join to those, and then the other matches."""
        matched = [hit.item for hit in self.search(question)]
        leaders = dict.fromkeys([table_id for table_id in first if table_id in self.tables] + matched[:LEADERS])
        rank = {table_id: position for position, table_id in enumerate(matched)}
        links = Counter(neighbour for table_id in leaders for neighbour in self._neighbours.get(table_id, ()))
        # One that joins two leaders is the way between them.
        joined = sorted(links, key=lambda table_id: (links[table_id] < 2, rank.get(table_id, RANKED), table_id))
        return [self.tables[table_id] for table_id in dict.fromkeys([*leaders, *joined, *matched])]


@derived(maxsize=64)
def table_search(sources: tuple[SourceInfo, ...], terms: tuple[TermInfo, ...] = ()) -> TableSearch:
    """Give it what one user sees. A table is also found by the names of its linked terms."""
    return TableSearch(sources, terms)


@lru_cache(maxsize=8)
def _index(texts: tuple[tuple[int, str], ...]) -> Index[int]:
    """By its texts, so that it serves everyone who sees the same, and outlives edits that leave them as they are."""
    return Index(dict(texts))


@derived(maxsize=256)
def metrics_by_table(source: SourceInfo) -> dict[int, list[MetricInfo]]:
    """A formula is listed under each table that its inputs are on."""
    found: dict[int, list[MetricInfo]] = {}
    for metric in source.metrics:
        with suppress(Invalid):  # an input is out of use
            for table_id in fact_tables([metric], source):
                found.setdefault(table_id, []).append(metric)
    return found


def _curated_names(source: SourceInfo) -> Iterator[tuple[int, list[str]]]:
    for path in source.paths:
        yield path.table_id, [path.name, *path.aliases]
    for table_id, metrics in metrics_by_table(source).items():
        yield from ((table_id, [metric.name, *metric.synonyms]) for metric in metrics if not metric.input_only)
    for dimension in source.dimensions:
        yield dimension.table_id, [dimension.name, *dimension.synonyms]
        yield dimension.table_id, [name for names in dimension.values.values() for name in names]


def _text(source: SourceInfo, table: TableInfo, names: list[str]) -> str:
    """What says most comes first, as an embedding model reads only the beginning."""
    parts = [
        f"{spaced(source.name)} {spaced(source.short_name(table))}",
        table.description,
        f"{spaced(table.name)}: {', '.join(spaced(column.name) for column in table.columns)}",
        ", ".join(names),
        *(column.description for column in table.columns),
    ]
    return ". ".join(filter(None, parts))
