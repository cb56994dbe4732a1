"""Reads a question as a list of records: those that pass a condition, or have or lack some activity."""

from collections.abc import Iterator
from dataclasses import replace

from agent.nlq.connections import Connector, is_on, merged
from agent.nlq.grammar import COMPARISONS, COUNTS, TOTALS, require
from agent.nlq.language import is_a
from agent.nlq.metrics import (
    aggregation,
    counts_rows,
    is_head_count,
    metric_choices,
    metrics_that_are,
)
from agent.nlq.periods import Dates, read_dates
from agent.nlq.tokens import TokenType
from catalog.info import MetricInfo
from catalog.semantic.calendar import Period
from catalog.semantic.definitions import fact_tables, is_dated
from catalog.semantic.expressions import Aggregation
from catalog.semantic.query import (
    Filter,
    MetricQuery,
    RecordQuery,
    TermFilter,
)
from catalog.semantic.records import is_about, rows_of

# These ask for figures, and so for no list.
_FIGURES = (
    *(
        TokenType.AVERAGE,
        TokenType.RUNNING,
        TokenType.CHANGE,
        TokenType.TREND,
        TokenType.NEW,
        TokenType.MONEY,
        TokenType.HOW_MUCH,
        TokenType.HOW_FAR,
    ),
    *(TokenType.OVER, TokenType.DATA, TokenType.SORT_BY, *COMPARISONS),
)


class Lists(Connector):
    def is_asked(self) -> bool:
        slots = self.slots
        if slots.groups or slots.rank or slots.bounds or slots.share or slots.by_metric or slots.number:
            return False
        if slots.entities or slots.every or slots.path or slots.has(*_FIGURES):
            return False
        if slots.absence and slots.metrics:
            return any(m.table_id in self.source.tables and self._leaves_rows(m) for m in slots.metrics[0].candidates)
        return bool(slots.subject) or (slots.has(TokenType.LISTING, TokenType.WHO) and not slots.has(*COUNTS, *TOTALS))

    def _leaves_rows(self, metric: MetricInfo) -> bool:
        """Whether to have any of it is to have a row."""
        events = is_a(metric, "revenue") or is_a(metric, "units")
        return aggregation(metric, self.source) is Aggregation.COUNT or (events and is_dated(metric, self.source))

    def queries(self) -> Iterator[RecordQuery]:
        slots, source = self.slots, self.source
        dates = read_dates(slots, self.today, source.calendar, None)
        require(
            len(slots.metrics) < 2 and dates == Dates(dates.period) and not slots.has(TokenType.AGAIN, *TOTALS[::2])
        )
        require(not any(each.over for each in slots.metrics))
        if not slots.subject:
            yield from self._own_rows(dates.period)
            return
        subject = slots.subject
        require(subject.role is TokenType.DIMENSION and (slots.counted or not slots.has(*COUNTS)))
        active = slots.metrics or slots.verb not in ("", "happen")
        if slots.metrics and not slots.absence:  # "customers with orders", but not "customer sales"
            if slots.metrics[0].word.unit == "verb":
                require(not slots.counted)  # "how many films were rented" may count each rental
            else:
                require(
                    slots.has(TokenType.WITH, TokenType.VERB)
                    or (slots.has(TokenType.HAVE) and slots.korean)
                    or slots.counted
                )
        require(
            all(
                (each.word.place < subject.place) == slots.korean or slots.has(TokenType.AMONG)
                for each in slots.metrics
            )
        )
        if not active:
            require(not (slots.absence or dates.period or slots.verb or (slots.counted and subject.counted)))
            asked = slots.counted or slots.has(TokenType.LISTING, TokenType.WHO, TokenType.HAVE, TokenType.EVERY)
            require(asked or (slots.conditions and subject.plural is not False and not slots.has(TokenType.ONLY)))
        for dimension in (each for each in subject.meaning if each.table_id in source.tables):
            listing = RecordQuery(source, (dimension,), absent=bool(slots.absence), counted=slots.counted)
            if active:
                yield from self._with_activity(listing, dates.period)
            else:
                choices = self.filter_choices([dimension.table_id], dimension.name)
                yield from (replace(listing, filters=merged(filters)) for filters in choices)

    def _with_activity(self, listing: RecordQuery, period: Period | None) -> Iterator[RecordQuery]:
        slots, source, (dimension,) = self.slots, self.source, listing.dimensions
        if slots.metrics:
            tiers = [[each for (each,) in metric_choices(slots, source) if self._leaves_rows(each)]]
        else:
            concepts = ("orders", "units", "revenue") if slots.verb in ("buy", "use", "spend") else ("units", "revenue")
            tiers = [list(metrics_that_are(source, each)) for each in concepts]
        for metrics in tiers:
            found = []
            for metric in metrics:
                tables = fact_tables([metric], source)
                if period and not is_dated(metric, source):
                    self.found.undated.append(metric)
                elif self.reached(tables, [dimension], metric.name):
                    for filters in self.filter_choices(tables, metric.name):
                        # Of a dimension on the facts' own table, a filter is about the facts.
                        own = [
                            f
                            for f in filters
                            if dimension.table_id not in tables and is_about(f, source, dimension.table_id)
                        ]
                        others = merged([each for each in filters if each not in own])
                        # Those who "bought A and B" may have bought both, and those who "bought only A" nothing else.
                        several = any(isinstance(each, Filter) and each.values[1:] for each in others)
                        require(not slots.has(TokenType.ONLY) or not (others or period))
                        require(not (several and slots.has(TokenType.AND)) or listing.absent)
                        # "Bought A but not B" leaves out those who bought B, which no test of one row can do.
                        require(listing.absent or len({each.negated for each in others}) < 2)
                        activity = MetricQuery(source, (metric,), filters=others, period=period)
                        found.append(replace(listing, filters=merged(own), activity=activity))
            if found:
                yield from found
                return

    def _own_rows(self, period: Period | None) -> Iterator[RecordQuery]:
        """ "List the late orders" and "기업 고객 명단" name a table's rows by their count, or by a glossary term."""
        slots, source = self.slots, self.source
        require(not any(each.word.unit == "verb" for each in slots.metrics))
        require(not slots.absence and (slots.metrics or not (period or slots.verb)))
        meant: list[tuple[int, MetricInfo | None]]
        if slots.metrics:
            meant = [
                (m.table_id, m) for (m, *_) in metric_choices(slots, source) if m.aggregate and counts_rows(m, source)
            ]
        else:
            terms = [
                f.term for each in slots.conditions for f in each.choices if isinstance(f, TermFilter) and not f.negated
            ]
            meant = [(pk, None) for term in terms if len(term.reads) == 1 for pk in term.reads if pk in source.tables]
            if len(slots.conditions) == 1 and (kind := slots.conditions[0]).plural and not (kind.negated or terms):
                # "List the rabbits" names a kind of the table's members.
                kinds = [f.dimension for f in kind.choices if isinstance(f, Filter) and not f.dimension.key_column]
                keyed_tables = {each.table_id for each in source.dimensions if each.key_column and not each.via}
                require(kind.lead is TokenType.VALUE)
                meant = [(each.table_id, None) for each in kinds if each.table_id in keyed_tables]
        for table_id, metric in meant:
            table = source.tables[table_id]
            keyed = tuple(d for d in source.dimensions if d.table_id == table_id and d.key_column and not d.via)
            require(keyed or not slots.has(TokenType.WHO))
            require(not (metric and period) or (metric and metric.date_column and not is_head_count(metric, source)))
            activity = MetricQuery(source, (metric,), period=period) if metric and (period or metric.filter) else None
            for filters in self.filter_choices([table_id], table.name):
                yield RecordQuery(source, keyed[:1] or rows_of(table), merged(filters), activity)

    def refined(self, previous: RecordQuery) -> Iterator[RecordQuery]:
        """what about France? in 2024? how many?"""
        slots, source, activity = self.slots, self.source, previous.activity
        allowed = {
            TokenType.AGAIN,
            TokenType.AND,
            TokenType.OR,
            TokenType.COMMA,
            TokenType.ONLY,
            TokenType.VALUE,
            TokenType.ORIGIN,
            TokenType.PERIOD,
        }
        if (
            slots.marks
            - allowed
            - {TokenType.EXCEPT, TokenType.REMOVE, TokenType.INSTEAD, TokenType.EXCEPT_SUFFIX, TokenType.HAVE, *COUNTS}
        ):
            return
        require(slots.conditions or slots.times or slots.has(*COUNTS))
        dates = read_dates(slots, self.today, source.calendar, activity)
        require(dates == Dates(dates.period) and (activity or not dates.period))
        if activity and dates.period:
            require(is_dated(activity.metrics[0], source))
            activity = replace(activity, period=dates.period)
        subject = previous.dimensions[0]
        for filters in self.filter_choices([subject.table_id], subject.name):
            narrowed = [each for each in filters if not each.negated]
            kept = self.kept_filters(previous.filters, filters)
            require(
                not (kept and narrowed)
                or slots.has(TokenType.ONLY)
                or all(is_on(f, previous.filters) for f in narrowed)
            )
            counted = previous.counted or slots.has(*COUNTS)
            yield replace(previous, filters=merged([*kept, *filters]), activity=activity, counted=counted)
