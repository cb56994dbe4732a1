"""Certifying a question: one reading, and SQL for it."""

from collections.abc import Mapping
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
from governance.access import Access
from governance.gateway import QueryResult


@dataclass(frozen=True)
class Certified:
    query: MetricQuery
    sql: str

    @property
    def source(self) -> str:
        return self.query.source.name

    @property
    def reading(self) -> dict[str, Any]:
        """JSON, with its dates resolved. Pass it as `previous` with the thread's next message."""
        return self.query.reading()

    def text(self, result: QueryResult, language: str) -> str:
        """Return the answer as Markdown, given the result of `sql`."""
        return describe(self.query, result.rows, language_named(language))


def certify(
    access: Access, message: str, *, today: date, source: str = "", previous: Mapping[str, Any] | None = None
) -> Certified | None:
    """Return nothing unless every word is vocabulary and the whole has one reading that this user may run."""
    lexicon = lexicon_of(access, source)
    readings = read(message, lexicon, today, MetricQuery.restore(previous, lexicon.sources) if previous else None)
    if len(readings) != 1:
        return None
    (query,) = readings
    try:
        return Certified(query, compile_query(query, access.policies[query.source.name], language_of(message)))
    except StewardError:
        return None
