"""Finds the tables that a question is about."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from catalog.info import SourceInfo, TableInfo
from catalog.search.index import Index

LEADERS = 3  # the best matches, whose join neighbours come next


class Located(NamedTuple):
    source: SourceInfo
    table: TableInfo


class TableSearch:
    def __init__(self, sources: Iterable[SourceInfo]) -> None:
        self.tables: dict[int, Located] = {}
        self._neighbours: dict[int, list[int]] = defaultdict(list)
        words: dict[int, list[str]] = defaultdict(list)
        for source in sources:
            for table in source.tables.values():
                self.tables[table.id] = Located(source, table)
                words[table.id] += [source.name, source.short_name(table), table.name, table.description]
                words[table.id] += [f"{column.name} {column.description}" for column in table.columns]
            for join in source.joins:
                self._neighbours[join.table_id].append(join.target_id)
                self._neighbours[join.target_id].append(join.table_id)
            for metric in source.metrics:
                words[metric.table_id] += [metric.name, *metric.synonyms]
            for dimension in source.dimensions:
                words[dimension.table_id] += [dimension.name, *dimension.synonyms]
                words[dimension.table_id] += [name for names in dimension.values.values() for name in names]
        self._index = Index({table_id: " ".join(text) for table_id, text in words.items()})

    def matches(self, query: str) -> list[Located]:
        return [self.tables[hit.item] for hit in self._index.search(query) if hit.related]

    def relevant(self, question: str, *, first: Iterable[int] = ()) -> list[Located]:
        """Return `first`, the best matches, the tables that join to those, and then the other matches."""
        matched = [hit.item for hit in self._index.search(question)]
        leaders = [table_id for table_id in first if table_id in self.tables] + matched[:LEADERS]
        rank = {table_id: position for position, table_id in enumerate(matched)}
        joined = [neighbour for table_id in leaders for neighbour in self._neighbours[table_id]]
        joined.sort(key=lambda table_id: (-min(joined.count(table_id), 2), rank.get(table_id, len(rank))))
        return [self.tables[table_id] for table_id in dict.fromkeys(leaders + joined + matched)]


@lru_cache(maxsize=64)
def table_search(sources: tuple[SourceInfo, ...]) -> TableSearch:
    """Index exactly what one user sees, so that nothing hidden can match or sway a rank."""
    return TableSearch(sources)
