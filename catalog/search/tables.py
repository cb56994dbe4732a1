"""Finds the tables that a question is about."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from catalog.errors import Invalid
from catalog.info import MetricInfo, SourceInfo, TableInfo, TermInfo, derived
from catalog.search.index import Index
from catalog.semantic.definitions import fact_tables
from catalog.text.words import spaced

LEADERS = 3  # the best matches, whose join neighbours come next
RANKED = 500  # more than a prompt can name


class Located(NamedTuple):
    source: SourceInfo
    table: TableInfo


class TableSearch:
    def __init__(self, sources: Iterable[SourceInfo], terms: Iterable[TermInfo] = ()) -> None:
        self.tables: dict[int, Located] = {}
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        names: dict[int, list[str]] = defaultdict(list)
        for source in sources:
            self.tables |= {table.id: Located(source, table) for table in source.tables.values()}
            for join in source.joins:
                self._neighbours[join.table_id].add(join.target_id)
                self._neighbours[join.target_id].add(join.table_id)
            for table_id, curated in _curated_names(source):
                names[table_id] += curated
        for term in terms:
            for table_id in term.reads:
                names[table_id] += [term.name, *term.synonyms]
        self.index = _index(tuple((pk, _text(*located, names[pk])) for pk, located in self.tables.items()))

    def matches(self, query: str) -> list[Located]:
        return [self.tables[hit.item] for hit in self.index.search(query, RANKED) if hit.related]

    def relevant(self, question: str, *, first: Iterable[int] = ()) -> list[Located]:
        """Return `first`, the best matches, the tables that join to those, and then the other matches."""
        matched = [hit.item for hit in self.index.search(question, RANKED)]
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
