"""Checks that a model's SQL computes the metrics that the question names as their stewards defined them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from django.utils.translation import gettext as _

from agent.verification.expressions import Aggregate, Reduced, implied, proportional, reduced
from agent.verification.queries import UNREADABLE
from catalog.engines import table_sql
from catalog.errors import Invalid, StewardError
from catalog.info import MetricInfo, SourceInfo, derived
from catalog.search.names import NameIndex
from catalog.search.schema_names import english_for
from catalog.semantic.definitions import measures_of
from catalog.text.words import spaced, terms
from governance.access import Access
from governance.gateway import QueryResult
from governance.guard import guard
from governance.pii.detector import redact


@dataclass(frozen=True)
class Departure:
    """A metric that a query computes in another way than it is defined."""

    metric: MetricInfo
    source: SourceInfo

    @property
    def error(self) -> Invalid:
        message = _("The query was not run. %(metric)s is %(definition)s, on %(table)s. Write it again with that.")
        return Invalid(message % self._details, code="metric_definition")

    def marked(self, result: QueryResult) -> QueryResult:
        message = _("This query does not use the definition of %(metric)s, %(definition)s. Its figures may differ.")
        return replace(result, caveats=[*result.caveats, message % self._details], doubtful=True)

    @property
    def _details(self) -> dict[str, str]:
        table = self.source.short_name(self.source.tables[self.metric.table_id])
        return {"metric": self.metric.name, "definition": redact(self.metric.definition), "table": table}


def departure(access: Access, source: str, sql: str, question: str, *, follows: bool = False) -> Departure | None:
    """Return the first, if the SQL may run at all. A follow-up names no metric again, so the SQL's aliases count."""
    info = access.sources.get(source)
    if not (info and info.metrics and (follows or any(_named(access, info, question)))):
        return None
    with suppress(StewardError, *UNREADABLE):
        guard(sql, access.policy(source))
        query = reduced(sql, info)
        labels = [spaced(each.alias) for each in query.aggregates] if follows else []
        named = {metric: _definition(metric, info) for metric in _named(access, info, ", ".join([question, *labels]))}
        # What matches another metric is no wrong attempt at this one.
        others = [each.value for definition in named.values() for each in definition.aggregates if not each.counts]
        loose = [each for each in query.aggregates if not any(proportional(each.value, other) for other in others)]
        asked = set(terms(" ".join([question, *english_for(question)])))
        for metric, definition in named.items():
            if _departs(query, loose, metric, definition, asked):
                return Departure(metric, info)
    return None


def _named(access: Access, source: SourceInfo, text: str) -> Iterator[MetricInfo]:
    """For a formula, yield the metrics that it is built on."""
    for mention in _names(access, source).mentions(text):
        if len(mention.items) == 1 and (metric := mention.items[0]):
            with suppress(Invalid):  # an input is out of use
                yield from (each.metric for each in measures_of(metric, source) if each.metric.table_id)


@derived(maxsize=128)
def _names(access: Access, source: SourceInfo) -> NameIndex[MetricInfo | None]:
    """With the names that may hold a metric's, as "sales rep" does."""
    metrics = [(name, each) for each in source.offered_metrics for name in (each.name, *each.synonyms)]
    own = {name for name, _metric in metrics}
    others = [name for each in source.dimensions for name in (each.name, *each.synonyms)]
    others += [name for each in access.terms for name in (each.name, *each.synonyms)]
    return NameIndex([*metrics, *((name, None) for name in others if name not in own)])


def _definition(metric: MetricInfo, source: SourceInfo) -> Reduced:
    where = f"WHERE {metric.filter}" if metric.filter else ""
    return reduced(
        f"SELECT {metric.aggregate}\nFROM {table_sql(source, source.tables[metric.table_id])} {where}", source
    )


def _departs(query: Reduced, loose: list[Aggregate], metric: MetricInfo, definition: Reduced, asked: set[str]) -> bool:
    """A query that makes no attempt at the metric, such as a list of orders, does not depart from it."""
    if amounts := [each.value for each in definition.aggregates if not each.counts]:
        whole = [definition.outputs[-1]]
        if not any(all(any(proportional(a, b) for b in query.values) for a in way) for way in (whole, amounts)):
            return any(_is_attempt(each, metric, asked) for each in loose)
        if not query.aggregates:
            return False
    else:
        # COUNT(DISTINCT customer_id) counts other things than the table's rows, unless that is their key.
        counted = {column for each in definition.aggregates for column in each.columns}
        counts = (each for each in query.aggregates if each.counts)
        if metric.table_id not in query.tables or not any(
            not each.distinct or each.columns <= counted | definition.keys for each in counts
        ):
            return False
        distinct = any(each.distinct for each in definition.aggregates) and not counted <= definition.keys
        if distinct and not query.may_be_distinct and query.tables == {metric.table_id}:
            return True
    return not all(implied(clause, query.clauses) for clause in definition.clauses)


def _is_attempt(aggregate: Aggregate, metric: MetricInfo, asked: set[str]) -> bool:
    """In "freight by sales channel", SUM(freight) is what was asked for, and no attempt at sales."""
    if aggregate.counts or aggregate.extreme:
        return False
    if any(terms(name) and terms(name) == terms(aggregate.alias) for name in (metric.name, *metric.synonyms)):
        return True
    names = (column.partition(".")[2] for column in aggregate.columns)
    return not all(any(term in name for term in asked if len(term) > 2) for name in names)
