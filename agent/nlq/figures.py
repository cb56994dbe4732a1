"""Reads a question as a metric query, by itself or as a change to the one before."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import chain, product
from math import prod

from agent.nlq.connections import Connector, is_on, merged
from agent.nlq.grammar import ANY, COMPARISONS, COUNTS, TOTALS, Bound, UnreadableError, require
from agent.nlq.language import is_a, units_of
from agent.nlq.metrics import (
    MAX_COMBINATIONS,
    AmbiguousError,
    aggregation,
    counts,
    counts_arrivals,
    fits,
    is_head_count,
    metric_choices,
)
from agent.nlq.periods import Dates, read_dates
from agent.nlq.tokens import TokenType
from catalog.info import EntityKindInfo, MetricInfo
from catalog.semantic import names
from catalog.semantic.calendar import DAY, Grain, Period
from catalog.semantic.definitions import fact_tables, is_dated
from catalog.semantic.expressions import Aggregation
from catalog.semantic.query import (
    Calculation,
    Filter,
    MetricQuery,
    Op,
    RowFilter,
    Scope,
    TermFilter,
    Threshold,
)
from catalog.semantic.sheets import span_of_sheets

MAX_DAILY_TREND = 31 * DAY
# By themselves, these change nothing in the question before.
_IDLE = (
    TokenType.LISTING,
    TokenType.HAVE,
    TokenType.DATA,
    TokenType.HOW_MUCH,
    TokenType.HOW_FAR,
    TokenType.VERB,
    TokenType.WITH,
    TokenType.NOW,
    TokenType.SOURCE,
)


class Figures(Connector):
    def queries(self, previous: MetricQuery | None) -> Iterator[MetricQuery]:
        slots = self.slots
        require(not slots.absence or (slots.subject and len(slots.metrics) == 1 and not slots.rank))
        dates = read_dates(slots, self.today, self.source.calendar, previous)
        for change in chain(self._about_entities(previous), self._combinations(previous)):
            with suppress(UnreadableError):
                query = self._with_dates(change, dates)
                query = self._refined(previous, query, dates) if previous else query
                if not query.grain and dates.grain:
                    query = replace(query, grain=dates.grain)
                for finished in self._unsaid(self._with_calculations(self._with_sides(query, dates), change)):
                    self._check(finished, dates)
                    yield finished

    def _combinations(self, previous: MetricQuery | None) -> Iterator[MetricQuery]:
        """Yield each choice of meanings in which every dimension is reached from the tables of all the metrics."""
        slots = self.slots
        keeps = previous and not slots.metrics and slots.verb in ("", "happen")
        if previous and previous.scope:
            return
        for metrics in [previous.metrics] if previous and keeps else metric_choices(slots, self.source):
            tables, origin = fact_tables(metrics, self.source), ", ".join(each.name for each in metrics)
            dimensions = [self.reached(tables, name, origin) for name in slots.dimensions]
            if prod(map(len, dimensions)) > MAX_COMBINATIONS:
                raise AmbiguousError
            for groups, filters in product(product(*dimensions), self.filter_choices(tables, origin)):
                with suppress(UnreadableError):
                    query = MetricQuery(self.source, metrics, groups, slots.grain, merged(filters))
                    query = replace(query, thresholds=tuple(self._thresholds(metrics)), counted=slots.counted)
                    yield self._with_share(self._with_rank(query), filters, previous)

    def _with_dates(self, query: MetricQuery, dates: Dates) -> MetricQuery:
        filters = query.filters + ((dates.month,) if dates.month else ())
        return replace(query, period=dates.period, compare=dates.compare, filters=filters)

    def _thresholds(self, metrics: Sequence[MetricInfo]) -> Iterator[Threshold]:
        slots, source = self.slots, self.source
        if slots.absence:  # a sum may be nothing even where there are rows, as of discounts
            require(not slots.bounds and aggregation(metrics[0], source) is Aggregation.SUM)
            yield Threshold(metrics[0], Op.EQ, Decimal(0))
        tested = [self._tested(bound, metrics) for bound in slots.bounds]
        # "국가별 매출 10만 넘는 고객 수" tests customers, not countries.
        require(not tested or set(tested) == set(metrics) or not slots.metrics)
        for metric, bound in zip(tested, slots.bounds, strict=True):
            unit, value = bound.number.unit, Decimal(bound.number.meaning)
            if unit == "%" or metric.format.style == "percent":
                require(unit == "%" and metric.format.style == "percent")
                value /= 100
            elif unit == "count":
                require(counts(metric, source) or metric.ratio or is_a(metric, "stock"))
            elif unit.islower():  # "over 2 hours" says nothing of a figure in minutes
                require(units_of(metric) == {unit})
            elif unit:  # "orders over $100" tests each order
                require(not counts(metric, source) and metric.format.currency in ("", unit))
            # "Sales by month over 2024" is about that year.
            require(unit or not (slots.groups and bound.op is Op.GT and 1970 <= value <= self.today.year + 1))
            yield Threshold(metric, bound.op, value)

    def _tested(self, bound: Bound, metrics: Sequence[MetricInfo]) -> MetricInfo:
        if len(metrics) == 1:
            return metrics[0]
        require(len(metrics) == len(self.slots.metrics))
        places = {wanted.word.place: metric for wanted, metric in zip(self.slots.metrics, metrics, strict=True)}
        beside = [bound.first - 1] if self.slots.korean else [bound.last + 1, bound.first - 1]
        require(any(place in places for place in beside))
        return next(places[place] for place in beside if place in places)

    def _with_rank(self, query: MetricQuery) -> MetricQuery:
        """With a subject and groups, the subject is ranked within each group."""
        slots, rank = self.slots, self.slots.rank
        if rank and slots.subject and slots.groups:
            # "Top 5 countries by monthly sales" may rank by an average month.
            require(not slots.has(TokenType.GRAIN) or slots.korean)
            require(rank.limit)
            dimensions = iter(query.dimensions)
            per = tuple(next(dimensions) if each.role is TokenType.DIMENSION else each.meaning for each in slots.groups)
            rank = replace(rank, per=per)
        return replace(query, rank=rank)

    def _with_share(self, query: MetricQuery, said: Sequence[RowFilter], previous: MetricQuery | None) -> MetricQuery:
        """Tell the filters that make the part from those that make the whole."""
        slots, word = self.slots, self.slots.share
        if not word or (
            slots.has(TokenType.CHANGE, TokenType.OVER) and not slots.has(TokenType.SHARE)
        ):  # "growth in percent"
            return query
        require(not any(each.ratio for each in query.metrics))
        query = replace(query, calculations=(Calculation.SHARE,))
        pairs = list(zip(slots.conditions, said, strict=True))
        pointed = [f for each, f in pairs if each.last == word.place - 1 or each.lead is TokenType.ORIGIN]
        if not query.dimensions:
            if previous and not said:
                return query
            # "US rock share" does not say which is the part.
            apart = all(
                abs(a.first - b.last) != 1 or b.last < word.place - 1 or a.lead is TokenType.ORIGIN
                for (a, _), (b, _) in product(pairs, pairs)
            )
            part: list[RowFilter] = list(said) if len(said) == 1 else pointed
            require(not said or (len(part) == 1 and apart))
            return replace(query, share_of=tuple(f for f in said if f not in part)) if said else query
        group = min(each.place for each in slots.groupings if each.role is TokenType.DIMENSION)
        part = [f for f in said if isinstance(f, Filter) and f.dimension in query.dimensions and not f.negated]
        for each, given in pairs:
            is_setting = each.negated or (each.last < group if slots.korean else each.first > group)
            if given not in part and given in pointed and not each.negated:
                require(each.last == word.place - 1 or not is_setting)
                part.append(given)
            else:
                require(is_setting or given in part)
        return replace(query, share_of=tuple(f for f in said if f not in part)) if part else query

    def _with_sides(self, query: MetricQuery, dates: Dates) -> MetricQuery:
        """Values that are compared get a row each. A comparison names all its sides."""
        slots = self.slots
        sides = [f.dimension for f in query.dimension_filters if len(f.values) > 1 and not f.negated]
        if not slots.has(*COMPARISONS) or dates.compare or dates.grain:
            require(not (slots.has(*COMPARISONS) and sides and slots.sides))
            # In "the breakdown by month for Asia and Europe", it is the months that are apart.
            if not slots.has(TokenType.APART) or slots.groups:
                return query
        else:
            grouped = (slots.groupings or slots.every) and not slots.has(TokenType.VERSUS, TokenType.AGAINST)
            require(slots.sides or (grouped and not slots.conditions))
        return replace(query, dimensions=tuple(dict.fromkeys([*query.dimensions, *sides])))

    def _with_calculations(self, query: MetricQuery, change: MetricQuery) -> MetricQuery:
        if not self.slots.has(TokenType.RUNNING):
            return query
        if query.grain:
            return replace(query, calculations=tuple(dict.fromkeys([*query.calculations, Calculation.RUNNING_TOTAL])))
        # "2024년 누적 매출" is the year's total, but March's may count from January.
        start = query.period and query.period.start
        require(self.slots.korean and self.slots.metrics and (not start or (start.month, start.day) == (1, 1)))
        require(all(aggregation(each, self.source) is not Aggregation.OTHER for each in change.metrics))
        return query

    def _unsaid(self, query: MetricQuery) -> Iterator[MetricQuery]:
        """Add what goes without saying. Where that could be several things, yield each."""
        slots, source, period = self.slots, self.source, query.period
        query = replace(query, fill=needs_empty_members(query))
        if not (query.dated or slots.has(TokenType.ALL_TIME)) and all(is_dated(each, source) for each in query.metrics):
            query = replace(query, period=span_of_sheets(query))  # not this year's target beside all years' revenue
        heads = [not query.scope and is_head_count(each, source) for each in query.metrics]
        arrivals = all(head or counts_arrivals(each, source) for head, each in zip(heads, query.metrics, strict=True))
        require(not slots.has(TokenType.NEW) or (arrivals and query.dated))
        if any(heads) and query.dated and not slots.has(TokenType.NEW) and (slots.metrics or slots.times):
            whole = slots.has(TokenType.HAVE, *TOTALS) or (slots.has(TokenType.RUNNING) and not query.grain)
            if query.grain or query.compare or not all(heads):
                require(not whole)
            elif period and period.start:
                yield replace(query, period=Period(None, period.end))
                if whole:
                    return
        if slots.has(TokenType.TREND) and not query.grain:
            days = period.end - period.start if period and period.start and period.end else None
            require(days != DAY)
            grains = [Grain.DAY] if days and days <= MAX_DAILY_TREND else [Grain.MONTH, Grain.WEEK, Grain.QUARTER]
            yield from (replace(query, grain=grain) for grain in grains + [Grain.YEAR] * (not days))
        else:
            yield query

    def _refined(self, previous: MetricQuery, change: MetricQuery, dates: Dates) -> MetricQuery:
        """A follow-up changes only the part of the previous question that it names."""
        slots, rank = self.slots, previous.rank
        require(
            slots.marks
            - {
                TokenType.AGAIN,
                TokenType.AND,
                TokenType.COMMA,
                TokenType.ONLY,
                TokenType.ALSO,
                TokenType.INSTEAD,
                TokenType.WHICH,
                *_IDLE,
            }
        )
        require(
            slots.metrics or not slots.has(TokenType.AVERAGE, TokenType.MONEY, TokenType.NEW, TokenType.WHO, *TOTALS)
        )
        require(slots.metrics or not slots.has(*COUNTS))
        require(not (slots.has(TokenType.ALSO) and (slots.conditions or slots.times)))  # it may add, or ask again
        listed = any(each.values[1:] and not each.negated for each in previous.dimension_filters)
        require(listed or slots.marks - {TokenType.AGAIN, TokenType.APART})
        kept = self.kept_filters(previous.filters, change.filters)
        added = [f for f in change.filters if not f.negated and not is_on(f, previous.filters)]
        if added and any(not each.negated for each in kept) and not slots.has(TokenType.ONLY):
            raise AmbiguousError  # after "sales in France", "what about Asia?" may add a filter or replace one
        loose = slots.loose and not (slots.times or slots.conditions or slots.groupings or slots.limit)
        loose = loose and not slots.has(TokenType.TOP, TokenType.MOST)
        if (kept and slots.has(*TOTALS)) or (loose and rank and rank.limit):
            raise AmbiguousError  # "what about all sales?" may lift the filters, and "ascending" keep the same top five
        if previous.compare and change.period and not (dates.grain or dates.compare):
            raise AmbiguousError  # the new period may be compared too, or stand alone
        if slots.limit and not change.rank:
            require(rank)
            rank = rank and replace(rank, limit=slots.limit)
        if (
            rank
            and change.rank
            and not change.rank.limit
            and slots.has(TokenType.TOP)
            and not slots.has(TokenType.ORDER)
        ):
            change = replace(change, rank=replace(change.rank, limit=rank.limit))  # after a top five, "and the bottom?"
        if slots.has(TokenType.INSTEAD) and change.groupings and previous.groupings == 1:
            previous = replace(previous, dimensions=(), grain=None)
        if slots.has(TokenType.ALSO):
            metrics = tuple(dict.fromkeys(previous.metrics + change.metrics))
            change = replace(change, metrics=metrics, dimensions=previous.dimensions + change.dimensions)
        if not (change.rank and change.groupings):
            dimensions, grain = change.dimensions or previous.dimensions, change.grain or previous.grain
            require(not (change.groupings and ((rank and rank.per) or previous.thresholds)))
            change = replace(change, dimensions=dimensions, grain=grain)
            if change.rank and rank:
                change = replace(change, rank=replace(change.rank, per=rank.per))
        # A name that had a row for each of its bearers may be that of several, who would now be added up.
        ungrouped = {each for each in previous.dimensions if each.key_column} - set(change.dimensions)
        require(not any(isinstance(f, Filter) and not f.negated and f.dimension in ungrouped for f in kept))
        thresholds = self._thresholds_after(previous, change)
        require(all(each.metric in change.metrics for each in thresholds))
        require(previous.share_of is None or not added)
        filters = merged(kept + change.filters)
        return replace(
            change,
            filters=filters,
            period=None if slots.has(TokenType.ALL_TIME, TokenType.ALL_YEARS) else change.period or previous.period,
            rank=change.rank or rank,
            thresholds=thresholds,
            compare=change.compare or (None if change.period else previous.compare),
            calculations=tuple(dict.fromkeys(previous.calculations + change.calculations)),
            share_of=self._whole(previous, change, filters),
            counted=change.counted or (previous.counted and not change.groupings),
        )

    def _thresholds_after(self, previous: MetricQuery, change: MetricQuery) -> tuple[Threshold, ...]:
        """After "over 10", "over 20" moves the limit, and "only those under 50" adds one."""
        said = {(each.metric, passes_zero(each)) for each in change.thresholds}
        kept = tuple(each for each in previous.thresholds if (each.metric, passes_zero(each)) not in said)
        if not (said and kept) or self.slots.has(TokenType.ONLY):
            return kept + change.thresholds
        require(self.slots.has(TokenType.AGAIN) and not self.slots.loose)
        return change.thresholds

    def _whole(
        self, previous: MetricQuery, change: MetricQuery, filters: tuple[RowFilter, ...]
    ) -> tuple[RowFilter, ...] | None:
        if change.share_of is not None:
            return merged([*change.share_of, *(f for f in filters if f not in change.filters)])
        if change.calculations and not change.groupings:  # "as a share?" of one filtered figure
            require(len(filters) == 1)
            return ()
        require(not (previous.share_of is not None and change.filters) or all(not f.negated for f in change.filters))
        require(not previous.share_of or not change.filters)
        # After shares by country, "only France" would be 100% of itself.
        grouped = [f for f in change.filters if isinstance(f, Filter) and f.dimension in change.dimensions]
        require(Calculation.SHARE not in previous.calculations or all(f.negated for f in grouped))
        return previous.share_of

    def _check(self, query: MetricQuery, dates: Dates) -> None:
        """Raise `UnreadableError` if a word of the question has found no place in the query."""
        slots, source, rank = self.slots, self.source, query.rank
        tables = [] if query.scope else fact_tables(query.metrics, source)
        origin = ", ".join(each.name for each in query.metrics)
        require(not slots.path or any([path.table_id] == tables for path in slots.path))
        require(not (query.reached or rank) if query.scope else self._is_about_its_entity(tables))
        require(all(each.stand_ins or self.reached(tables, [each], origin) for each in query.reached))
        require(len(set(query.dimensions)) == len(query.dimensions))
        if query.dated or query.compare or any(each in names.DATE_PARTS for each in query.reached):
            undated = [each for each in query.metrics if not is_dated(each, source)]
            self.found.undated += undated
            require(not undated)
        # "Right now" is for what has no dates. "Sales now" may be today's.
        stands = (not is_dated(m, source) or m.balance or is_head_count(m, source) for m in query.metrics)
        require(not slots.has(TokenType.NOW) or all(stands) or any(isinstance(f, TermFilter) for f in query.filters))
        require(not (slots.has(TokenType.ALL_YEARS) and query.grain not in (None, Grain.YEAR)))
        # "Sales and freight combined" may be one figure.
        amounts = [each for each in query.metrics if not counts(each, source)]
        require(len(amounts) < 2 or len(slots.metrics) < 2 or not slots.has(TokenType.SUM, TokenType.SUM_OF))
        # In "Asia's freight as a % of total sales", the filter may be on one side only.
        require(
            not (slots.conditions and any(w.percent and w.over and w.over.aggregations != ANY for w in slots.metrics))
        )
        self._check_weekdays(query)
        self._check_subject(query)
        require(query.groupings or not query.thresholds)
        require(not (query.thresholds and Calculation.RUNNING_TOTAL in query.calculations))  # it may test the total
        require(not query.counted or (query.thresholds and query.groupings == 1 and not rank))
        if query.compare:  # "grew the most" ranks by the change, and "grew by over 100" tests it
            require(not (rank or query.thresholds or query.calculations))
        if Calculation.SHARE in query.calculations:
            require(
                len(query.dimensions) < 2
                and not query.thresholds
                and not (dates.grain and not query.filters and not query.dimensions)
            )
        if rank:
            self._check_rank(query)

    def _check_weekdays(self, query: MetricQuery) -> None:
        """ "Sales on Monday" may be about the last one."""
        for each in self.slots.conditions:
            if any(isinstance(f, Filter) and f.dimension is names.WEEKDAY for f in each.choices):
                require(each.plural or query.dated or query.groupings or self.slots.has(TokenType.ALL_TIME, *TOTALS))

    def _check_subject(self, query: MetricQuery) -> None:
        slots, subject = self.slots, self.slots.subject
        counting = [wanted for wanted, m in zip(slots.metrics, query.metrics, strict=False) if counts(m, self.source)]
        for wanted in (each for each in counting if each.aggregations == ANY and not each.over):
            # "Top 5 customers by country", "genres by customer" and "list customers" ask for them, not their number.
            after_top = slots.ranking and slots.ranking.role is TokenType.TOP and not slots.by_metric
            require(not (after_top and not slots.korean and not slots.has(TokenType.MOST) and not subject))
            require(not (subject and not (slots.rank or slots.bounds or slots.absence) and not slots.share))
            require(not slots.has(TokenType.LISTING, TokenType.WHO) or slots.groupings or slots.share)
            # "The largest order" is one order.
            sized = slots.ranking and slots.ranking.unit == "size" and not slots.by_metric
            require(not (sized and (wanted.word.implied or wanted.word.plural)))
            if wanted.word.implied:
                require(wanted.word.plural is not False or slots.bounds)
                require(
                    query.groupings
                    or query.dated
                    or slots.share
                    or len(slots.metrics) > 1
                    or slots.has(TokenType.AGAIN)
                )
        verbs = any(each.word.unit == "verb" for each in slots.metrics)
        require(not verbs or (slots.rank and subject) or slots.bounds)
        require(not slots.by_metric or subject or not slots.metrics or self.refines(query))
        if not subject:
            return
        if slots.bounds or slots.absence:
            # "Sales of customers with over 5 orders" asks for one figure.
            describes = all((each.word.place < subject.place) == slots.korean for each in slots.metrics)
            require(describes or (slots.has(TokenType.AMONG) and len(slots.metrics) == 1))
            require(not slots.groups)
        elif slots.rank:
            leads = any(each.word.place < subject.place for each in slots.metrics) and not slots.korean
            require(not (leads and slots.has(*TOTALS)))  # "total sales of the top 5 customers"
        else:
            # Only "countries by sales" needs no ranking word. "Customer sales" may be one figure or a list.
            require(slots.by_metric and not slots.groups)

    def _check_rank(self, query: MetricQuery) -> None:
        slots, rank = self.slots, query.rank
        assert rank
        # With two groupings and no subject, "top 3" may mean overall or within each.
        require(query.groupings == len(rank.per) + 1 and (len(query.metrics) == 1 or slots.has(TokenType.ALSO)))
        require(not (slots.has(*COMPARISONS) and rank.limit and not slots.sides))
        require(not (rank.limit and Calculation.RUNNING_TOTAL in query.calculations))
        # "Monthly sales, descending" may be sorted by date.
        require(not (slots.has(TokenType.DIRECTION) and query.grain and not slots.has(TokenType.SORT_BY)))
        if slots.ranking and slots.ranking.unit == "merit":  # the best of a cost is the lowest
            require(any(is_a(query.metrics[0], each) for each in ("revenue", "units", "orders", "gain")))
        if slots.ranking and slots.ranking.unit == "length":  # of a sum, the longest may be a single one
            require(is_a(query.metrics[0], "duration"))
            require(aggregation(query.metrics[0], self.source) is Aggregation.OTHER)
        if things := slots.number and slots.number.things:  # "지역별 매출 상위 3개국" counts countries, not regions
            ranked = [each for each in query.dimensions if each not in rank.per]
            require(any(re.search(things, name) for each in ranked for name in (each.name, *each.synonyms)))

    # Entities.

    def _about_entities(self, previous: MetricQuery | None) -> Iterator[MetricQuery]:
        """Yield each choice of metrics that are on one role, with the targets that are named or else were before."""
        slots, source = self.slots, self.source
        beyond = slots.dimensions or slots.conditions or slots.bounds or slots.share or slots.absence or slots.verb
        if (
            beyond
            or (slots.every and slots.entities)
            or slots.has(TokenType.AVERAGE, TokenType.RUNNING, TokenType.MONEY)
        ):
            return
        choices = [
            [m for m in wanted.candidates if m.kind and m in source.role_metrics and fits(m, source, wanted)]
            for wanted in slots.metrics
        ]
        if any(wanted.over for wanted in slots.metrics):
            return
        for metrics in product(*choices) if choices or not previous else [previous.metrics]:
            if len({(metric.kind, metric.role) for metric in metrics}) == 1 and (kind := metrics[0].kind):
                if slots.every or slots.entities:
                    scope = self._scope(kind)
                else:
                    scope = previous.scope if previous and previous.metrics[0].kind is kind else None
                if scope:
                    yield MetricQuery(
                        source, tuple(dict.fromkeys(metrics)), (), slots.grain, rank=slots.rank, scope=scope
                    )

    def _scope(self, kind: EntityKindInfo) -> Scope | None:
        if self.slots.every:
            return Scope(everyone=True) if kind in self.slots.every else None
        meant = [
            next((each for each in name if isinstance(each, str) or each.kind is kind), None)
            for name in self.slots.entities
        ]
        entities = tuple(each for each in dict.fromkeys(meant) if each and not isinstance(each, str))
        if None in meant or not entities:
            return None
        return Scope(entities, tuple(each for each in meant if isinstance(each, str)))

    def _is_about_its_entity(self, tables: Sequence[int]) -> bool:
        """An ordinary metric has one table, so it can be asked only of the one entity that has it."""
        if self.slots.every or len(self.slots.entities) > 1:
            return False
        return all(
            any(not isinstance(e, str) and e.supported and set(tables) <= set(e.tables.values()) for e in name)
            for name in self.slots.entities
        )


def needs_empty_members(query: MetricQuery) -> bool:
    """Those who have nothing have the fewest. An entity with no rows is the exception: its figure is unknown."""
    low = (query.rank and not query.rank.descending) or any(map(passes_zero, query.thresholds))
    adds_up = all(aggregation(each, query.source) is not Aggregation.OTHER for each in query.metrics)
    on_entities = query.scope or any(each.kind for each in query.dimensions)
    return bool(low and adds_up and query.dimensions and not on_entities)


def passes_zero(test: Threshold) -> bool:
    outcomes = {Op.LT: test.value > 0, Op.LE: test.value >= 0, Op.EQ: test.value == 0, Op.GE: test.value <= 0}
    return outcomes.get(test.op, False)
