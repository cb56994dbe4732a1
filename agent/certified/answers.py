"""Certifying a question: one reading, and SQL for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from agent.certified.compiler import compile_query
from agent.certified.language import language_named, language_of
from agent.certified.lexicon import lexicon_of
from agent.certified.query import MetricQuery
from agent.certified.reader import read
from agent.certified.wording import describe
from catalog.errors import StewardError
from catalog.info import PathInfo
from governance.access import Access
from governance.gateway import QueryResult


@dataclass(frozen=True)
class Certified:
    query: MetricQuery
    sql: str  # empty if the query has a scope: each target gets its own
    default_path: PathInfo | None = None  # if that chose among several readings

    @property
    def source(self) -> str:
        return self.query.source.name

    @property
    def reading(self) -> dict[str, Any]:
        """JSON, with its dates resolved. Pass it as `previous` with the thread's next message."""
        return self.query.reading()

    def text(self, result: QueryResult, language: str) -> str:
        """Return the answer as Markdown, given the result of `sql`."""
        return describe(self.query, result.rows, language_named(language), self.default_path)


def certify(
    access: Access,
    message: str,
    *,
    today: date,
    source: str = "",
    previous: Mapping[str, Any] | None = None,
    unknown: Sequence[str] = (),
) -> Certified | None:
    """Return nothing unless every word is vocabulary and the whole has one reading that this user may run.

    `unknown` are names that stand for entities and are none. The query's scope lists them.
    """
    lexicon = lexicon_of(access, source)
    if unknown:
        lexicon = lexicon.with_unknown(unknown)
    readings = read(message, lexicon, today, MetricQuery.restore(previous, lexicon.sources) if previous else None)
    path = None
    if len(readings) > 1 and access.default_path:
        home, path = access.default_path
        on_its_table = {query for query in readings if query.metrics[0].table_id == path.table_id}
        readings = on_its_table or {query for query in readings if query.source is home}
    if len(readings) != 1:
        return None
    (query,) = readings
    if query.scope:
        return Certified(query, "", path)
    try:
        return Certified(query, compile_query(query, access.policies[query.source.name], language_of(message)), path)
    except StewardError:
        return None
