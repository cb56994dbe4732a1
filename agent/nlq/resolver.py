"""Step 3: turn slots into the queries that the catalog can connect. A question is certified if there is just one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from itertools import chain, product
from math import prod

from agent.nlq.grammar import ANY, COMPARISONS, COUNTS, TOTALS, Bound, Slots, UnreadableError, Wanted, fill, require
from agent.nlq.language import is_a, language_of
from agent.nlq.metrics import (
    MAX_COMBINATIONS,
    AmbiguousError,
    aggregation,
    counts,
    counts_rows,
    dimensions_that_are,
    fits,
    is_head_count,
    metric_choices,
    metrics_that_are,
    sold,
)
from agent.nlq.periods import Dates, read_dates
from agent.nlq.segmenter import Scanner
from agent.nlq.tokens import Role, Token
from catalog.errors import Invalid
from catalog.info import DimensionInfo, EntityKindInfo, MetricInfo, SourceInfo
from catalog.semantic import names
from catalog.semantic.calendar import DAY, Grain, Period
from catalog.semantic.definitions import fact_tables, is_dated
from catalog.semantic.expressions import Aggregation
from catalog.semantic.joins import routes_from, routes_to
from catalog.semantic.query import (
    Calculation,
    Filter,
    MetricQuery,
    Op,
    RecordQuery,
    RowFilter,
    Scope,
    TermFilter,
    Threshold,
)
from catalog.semantic.records import is_about, rows_of

Query = MetricQuery | RecordQuery

MAX_DAILY_TREND = 31 * DAY


@dataclass
class Readings:
    queries: set[Query] = field(default_factory=set)
    # Why a question that is well formed has none.
    unjoined: list[tuple[str, str]] = field(default_factory=list)  # a metric's name, and that of what it cannot reach
    undated: list[MetricInfo] = field(default_factory=list)


def read(scanner: Scanner, today: date, previous: Query | None = None) -> Readings:
    """Return every distinct reading of the simplest segmentations that have any."""
    found, korean = Readings(), bool(language_of(scanner.text).script)
    asks = scanner.message.rstrip().endswith("?")
    with suppress(AmbiguousError):
        for tier in scanner.segmentations():
            queries: set[Query] = set()
            weaker: set[Query] = set()
            for segmentation, source in product(tier, scanner.lexicon.sources.values()):
                with suppress(UnreadableError):
                    slots = fill(segmentation, korean=korean)
                    # "And Europe" may add to the values. As a question, it asks about Europe.
                    require(asks or not (segmentation[0].role is Role.AND and slots.conditions))
                    if source in (slots.source or [source]):
                        resolver = _Resolver(slots, source, today, found)
                        (weaker if resolver.is_weak else queries).update(list(resolver.queries(previous)))
            if queries or weaker:
                found.queries = queries or weaker
                break
    return found


@dataclass
class _Resolver:
    slots: Slots
    source: SourceInfo
    today: date
    found: Readings

    @property
    def is_weak(self) -> bool:
        """Whether it is meant only if no metric is: "customers in Seoul" as a list, or a path's name alone."""
        return not (self.slots.metrics or self.slots.verb or self.slots.has(Role.LISTING, Role.WHO))

    def queries(self, previous: Query | None) -> Iterator[Query]:
        slots = self.slots
        self._name_who()
        if isinstance(previous, RecordQuery) and previous.source is self.source and self._refines(None):
            yield from self._refined_records(previous)
        if slots.path and not slots.metrics and not slots.has(Role.AGAIN) and not (previous and slots.has(Role.ONLY)):
            slots.metrics = [Wanted(Token(Role.METRIC, self.source.offered_metrics))]
            slots.marks.add(Role.DATA)
        if slots.counted and slots.verb == "sell" and not (slots.absence or slots.bounds):
            # "How many tracks did we sell" may count units or different tracks, unless a steward has said.
            metrics = [metric for each in slots.dimensions[-1] for metric in sold(each, self.source)]
            require(metrics and not slots.metrics)
            slots.metrics, slots.subject, slots.counted = [Wanted(Token(Role.METRIC, tuple(metrics)))], None, False
        if slots.verb in ("sell", "buy") and len(slots.metrics) == 1 and slots.metrics[0].word.implied:
            # After such a verb, "tracks" are those that were sold, and not those in the catalog.
            (wanted,) = slots.metrics
            tables = {each.table_id for each in wanted.candidates}
            named = [d for d in self.source.dimensions if d.table_id in tables and d.key_column]
            if metrics := tuple(metric for each in named for metric in sold(each, self.source)):
                slots.metrics = [wanted._replace(word=wanted.word._replace(meaning=metrics))]
        if self._lists():
            yield from self._records()
        elif not self._refines(previous):
            require(not slots.has(Role.ALSO) or len(slots.metrics) > 1)
            yield from self._figures(None)
        elif isinstance(previous, MetricQuery) and previous.source is self.source:
            yield from self._figures(previous)

    def _name_who(self) -> None:
        """ "Who spent the most" is about customers, and "who sold the most" about those who sell."""
        slots = self.slots
        if slots.has(Role.WHO) and not slots.subject and (slots.verb or slots.rank or slots.bounds):
            concepts = {"sell": ["seller"], "buy": ["buyer"], "spend": ["buyer"]}.get(slots.verb, ["buyer", "seller"])
            meant = [dimensions_that_are(self.source, each) for each in concepts]
            require(all(meant))
            slots.subject = Token(Role.DIMENSION, tuple(chain(*meant)), place=99 if slots.korean else -1)

    def _refines(self, previous: Query | None) -> bool:
        slots = self.slots
        named = slots.metrics or (slots.verb and slots.verb != "happen") or (slots.has(*COUNTS) and slots.conditions)
        if not named or slots.has(Role.AGAIN) or ((slots.rank or slots.bounds) and not slots.groupings):
            return True
        alone = not (slots.groupings or slots.conditions or slots.times)
        return bool(previous) and alone and slots.has(Role.ONLY, Role.ALSO)

    # Connect names.

    def _reached(self, tables: Sequence[int], meant: Sequence[DimensionInfo], origin: str) -> list[DimensionInfo]:
        """A dimension behind a bridge table is meant only if no namesake is nearer."""
        source = self.source
        own = [each for each in meant if each in names.DATE_PARTS or each.table_id in source.tables]
        found = [each for each in own if not each.table_id or all(routes_to(source, pk, each) for pk in tables)]
        direct = [d for d in found if d.via or all(d.table_id in routes_from(source, pk) for pk in tables)]
        if own and not found and len(tables) > 1:
            with suppress(Invalid):  # each table may have its own dimension of that name
                return [names.find_dimension(source, tables, own[0].name)]
        if own and not found:
            self.found.unjoined.append((origin, own[0].name))
        return direct or found

    def _reached_filters(self, tables: Sequence[int], meant: Sequence[RowFilter], origin: str) -> list[RowFilter]:
        values = [each for each in meant if isinstance(each, Filter)]
        reached = self._reached(tables, [each.dimension for each in values], origin)
        found: list[RowFilter] = [each for each in values if each.dimension in reached]
        found += [replace(values[0], dimension=each) for each in reached if each.stand_ins]
        for each in (each for each in meant if isinstance(each, TermFilter) and each.term.source == self.source.name):
            if all(pk in routes_from(self.source, table) for table in tables for pk in each.term.reads):
                found.append(each)
            else:
                self.found.unjoined.append((origin, each.term.name))
        return found

    def _filter_choices(self, tables: Sequence[int], origin: str) -> Iterator[tuple[RowFilter, ...]]:
        """Yield a filter for each condition, in their order."""
        choices = [self._reached_filters(tables, each.choices, origin) for each in self.slots.conditions]
        if prod(map(len, choices)) > MAX_COMBINATIONS:
            raise AmbiguousError
        for chosen in product(*choices):
            kept = [each.dimension for each in chosen if isinstance(each, Filter) and not each.negated]
            # Two values of one dimension with no "and" are no list: "서울에서 도쿄".
            if len(set(kept)) == len(kept) and all(self._describes(noun, chosen) for noun in self.slots.nouns):
                yield chosen

    def _describes(self, noun: Token, filters: Sequence[RowFilter]) -> bool:
        beside = zip(self.slots.conditions, filters, strict=True)
        return any(
            each.table_id in self.source.tables and is_about(given, self.source, each.table_id)
            for condition, given in beside
            if noun.place in (condition.first - 1, condition.last + 1)
            for each in noun.meaning
        )

    # Figures.

    def _figures(self, previous: MetricQuery | None) -> Iterator[MetricQuery]:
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
            dimensions = [self._reached(tables, name, origin) for name in slots.dimensions]
            if prod(map(len, dimensions)) > MAX_COMBINATIONS:
                raise AmbiguousError
            for groups, filters in product(product(*dimensions), self._filter_choices(tables, origin)):
                with suppress(UnreadableError):
                    query = MetricQuery(self.source, metrics, groups, slots.grain, _merged(filters))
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
            elif unit:  # "orders over $100" tests each order
                require(not counts(metric, source) and metric.format.currency in ("", unit))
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
            require(not slots.has(Role.GRAIN) or slots.korean)
            require(rank.limit)
            dimensions = iter(query.dimensions)
            per = tuple(next(dimensions) if each.role is Role.DIMENSION else each.meaning for each in slots.groups)
            rank = replace(rank, per=per)
        return replace(query, rank=rank)

    def _with_share(self, query: MetricQuery, said: Sequence[RowFilter], previous: MetricQuery | None) -> MetricQuery:
        """Tell the filters that make the part from those that make the whole."""
        slots, word = self.slots, self.slots.share
        if not word or (slots.has(Role.CHANGE, Role.OVER) and not slots.has(Role.SHARE)):  # "growth in percent"
            return query
        require(not any(each.ratio for each in query.metrics))
        query = replace(query, calculations=(Calculation.SHARE,))
        pairs = list(zip(slots.conditions, said, strict=True))
        pointed = [f for each, f in pairs if each.last == word.place - 1 or each.lead is Role.ORIGIN]
        if not query.dimensions:
            if previous and not said:
                return query
            # "US rock share" does not say which is the part.
            apart = all(
                abs(a.first - b.last) != 1 or b.last < word.place - 1 or a.lead is Role.ORIGIN
                for (a, _), (b, _) in product(pairs, pairs)
            )
            part = said if len(said) == 1 else pointed
            require(not said or (len(part) == 1 and apart))
            return replace(query, share_of=tuple(f for f in said if f not in part)) if said else query
        group = min(each.place for each in slots.groupings if each.role is Role.DIMENSION)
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
        if not slots.has(*COMPARISONS) or dates.compare or dates.grain:
            listed = any(isinstance(f, Filter) and len(f.values) > 1 and not f.negated for f in query.filters)
            require(not (slots.has(*COMPARISONS) and listed and slots.sides))
            return query
        grouped = (slots.groupings or slots.every) and not slots.has(Role.VERSUS, Role.AGAINST)
        require(slots.sides or (grouped and not slots.conditions))
        sides = [f.dimension for f in query.filters if isinstance(f, Filter) and len(f.values) > 1 and not f.negated]
        return replace(query, dimensions=tuple(dict.fromkeys([*query.dimensions, *sides])))

    def _with_calculations(self, query: MetricQuery, change: MetricQuery) -> MetricQuery:
        if not self.slots.has(Role.RUNNING):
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
        low = (query.rank and not query.rank.descending) or any(map(passes_zero, query.thresholds))
        adds_up = not query.scope and all(aggregation(m, source) is not Aggregation.OTHER for m in query.metrics)
        # Those who have nothing have the fewest.
        query = replace(query, fill=bool(low and adds_up and query.dimensions))
        heads = [not query.scope and is_head_count(each, source) for each in query.metrics]
        require(not slots.has(Role.NEW) or (all(heads) and query.dated))
        if any(heads) and query.dated and not slots.has(Role.NEW) and (slots.metrics or slots.times):
            whole = slots.has(Role.HAVE, *TOTALS) or (slots.has(Role.RUNNING) and not query.grain)
            if query.grain or query.compare or not all(heads):
                require(not whole)
            elif period and period.start:
                yield replace(query, period=Period(None, period.end))
                if whole:
                    return
        if slots.has(Role.TREND) and not query.grain:
            days = period.end - period.start if period and period.start and period.end else None
            require(days != DAY)
            grains = [Grain.DAY] if days and days <= MAX_DAILY_TREND else [Grain.MONTH, Grain.WEEK, Grain.QUARTER]
            yield from (replace(query, grain=grain) for grain in grains + [Grain.YEAR] * (not days))
        else:
            yield query

    def _refined(self, previous: MetricQuery, change: MetricQuery, dates: Dates) -> MetricQuery:
        """A follow-up changes only the part of the previous question that it names."""
        slots, rank = self.slots, previous.rank
        require(slots.marks - {Role.AGAIN, Role.AND, Role.COMMA, Role.ONLY, Role.ALSO, *_IDLE})
        require(slots.metrics or not slots.has(Role.AVERAGE, Role.MONEY, Role.NEW, Role.WHO, *TOTALS))
        require(slots.metrics or not slots.has(*COUNTS))
        require(not (slots.has(Role.ALSO) and (slots.conditions or slots.times)))  # it may add, or ask again
        narrowed = {f.dimension for f in change.filters if isinstance(f, Filter) and not f.negated}
        kept = tuple(f for f in previous.filters if not (isinstance(f, Filter) and f.dimension in narrowed))
        added = [f for f in change.filters if not f.negated and not _is_on(f, previous.filters)]
        if added and any(not each.negated for each in kept) and not slots.has(Role.ONLY):
            raise AmbiguousError  # after "sales in France", "what about Asia?" may add a filter or replace one
        loose = slots.loose and not (slots.times or slots.conditions or slots.groupings or slots.limit)
        if (kept and slots.has(*TOTALS)) or (loose and rank and rank.limit):
            raise AmbiguousError  # "what about all sales?" may lift the filters, and "ascending" keep the same top five
        if previous.compare and change.period and not (dates.grain or dates.compare):
            raise AmbiguousError  # the new period may be compared too, or stand alone
        if slots.limit and not change.rank:
            require(rank)
            rank = rank and replace(rank, limit=slots.limit)
        if slots.has(Role.ALSO):
            metrics = tuple(dict.fromkeys(previous.metrics + change.metrics))
            change = replace(change, metrics=metrics, dimensions=previous.dimensions + change.dimensions)
        if not (change.rank and change.groupings):
            dimensions, grain = change.dimensions or previous.dimensions, change.grain or previous.grain
            require(not (change.groupings and ((rank and rank.per) or previous.thresholds)))
            change = replace(change, dimensions=dimensions, grain=grain)
            if change.rank and rank:
                change = replace(change, rank=replace(change.rank, per=rank.per))
        thresholds = change.thresholds or previous.thresholds
        require(all(each.metric in change.metrics for each in thresholds))
        require(previous.share_of is None or not added)
        filters = _merged(kept + change.filters)
        return replace(
            change,
            filters=filters,
            period=None if slots.has(Role.ALL_TIME, Role.ALL_YEARS) else change.period or previous.period,
            rank=change.rank or rank,
            thresholds=thresholds,
            compare=change.compare or (None if change.period else previous.compare),
            calculations=tuple(dict.fromkeys(previous.calculations + change.calculations)),
            share_of=self._whole(previous, change, filters),
            counted=change.counted or (previous.counted and not change.groupings),
        )

    def _whole(
        self, previous: MetricQuery, change: MetricQuery, filters: tuple[RowFilter, ...]
    ) -> tuple[RowFilter, ...] | None:
        if change.share_of is not None:
            return _merged([*change.share_of, *(f for f in filters if f not in change.filters)])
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
        require(all(each.stand_ins or self._reached(tables, [each], origin) for each in query.reached))
        require(len(set(query.dimensions)) == len(query.dimensions))
        if query.dated or query.compare or any(each in names.DATE_PARTS for each in query.reached):
            undated = [each for each in query.metrics if not is_dated(each, source)]
            self.found.undated += undated
            require(not undated)
        # "Right now" is for what has no dates. "Sales now" may be today's.
        stands = (not is_dated(m, source) or m.balance or is_head_count(m, source) for m in query.metrics)
        require(not slots.has(Role.NOW) or all(stands) or any(isinstance(f, TermFilter) for f in query.filters))
        require(not (slots.has(Role.ALL_YEARS) and query.grain not in (None, Grain.YEAR)))
        self._check_weekdays(query)
        self._check_subject(query)
        require(query.groupings or not query.thresholds)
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
                require(each.plural or query.dated or query.groupings or self.slots.has(Role.ALL_TIME, *TOTALS))

    def _check_subject(self, query: MetricQuery) -> None:
        slots, subject = self.slots, self.slots.subject
        counting = [wanted for wanted, m in zip(slots.metrics, query.metrics, strict=False) if counts(m, self.source)]
        for wanted in (each for each in counting if each.aggregations == ANY and not each.over):
            # "Top 5 customers by country", "genres by customer" and "list customers" ask for them, not their number.
            after_top = slots.ranking and slots.ranking.role is Role.TOP and not slots.by_metric
            require(not (after_top and not slots.korean and not slots.has(Role.MOST) and not subject))
            require(not (subject and not (slots.rank or slots.bounds or slots.absence) and not slots.share))
            require(not slots.has(Role.LISTING, Role.WHO) or slots.groupings or slots.share)
            # "The largest order" is one order.
            sized = slots.ranking and slots.ranking.unit == "size" and not slots.by_metric
            require(not (sized and (wanted.word.implied or wanted.word.plural)))
            if wanted.word.implied:
                require(wanted.word.plural is not False or slots.bounds)
                require(
                    query.groupings or query.dated or slots.share or len(slots.metrics) > 1 or slots.has(Role.AGAIN)
                )
        verbs = any(each.word.unit == "verb" for each in slots.metrics)
        require(not verbs or (slots.rank and subject) or slots.bounds)
        require(not slots.by_metric or subject or not slots.metrics or self._refines(query))
        if not subject:
            return
        if slots.bounds or slots.absence:
            # "Sales of customers with over 5 orders" asks for one figure.
            describes = all((each.word.place < subject.place) == slots.korean for each in slots.metrics)
            require(describes or (slots.has(Role.AMONG) and len(slots.metrics) == 1))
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
        require(query.groupings == len(rank.per) + 1 and (len(query.metrics) == 1 or slots.has(Role.ALSO)))
        require(not (slots.has(*COMPARISONS) and rank.limit and not slots.sides))
        require(not (rank.limit and Calculation.RUNNING_TOTAL in query.calculations))
        # "Monthly sales, descending" may be sorted by date.
        require(not (slots.has(Role.DIRECTION) and query.grain and not slots.has(Role.SORT_BY)))
        if slots.ranking and slots.ranking.unit == "merit":  # the best of a cost is the lowest
            require(any(is_a(query.metrics[0], each) for each in ("revenue", "units", "orders", "gain")))
        if things := slots.number and slots.number.things:  # "지역별 매출 상위 3개국" counts countries, not regions
            ranked = [each for each in query.dimensions if each not in rank.per]
            require(any(re.search(things, name) for each in ranked for name in (each.name, *each.synonyms)))

    # Entities.

    def _about_entities(self, previous: MetricQuery | None) -> Iterator[MetricQuery]:
        """Yield each choice of metrics that are on one role, with the targets that are named or else were before."""
        slots, source = self.slots, self.source
        beyond = slots.dimensions or slots.conditions or slots.bounds or slots.share or slots.absence or slots.verb
        if beyond or (slots.every and slots.entities) or slots.has(Role.AVERAGE, Role.RUNNING, Role.MONEY):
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

    # Lists of records.

    def _lists(self) -> bool:
        slots = self.slots
        if slots.groups or slots.rank or slots.bounds or slots.share or slots.by_metric or slots.number:
            return False
        if slots.entities or slots.every or slots.path or slots.has(*_FIGURES):
            return False
        if slots.absence and slots.metrics:
            return any(m.table_id in self.source.tables and self._leaves_rows(m) for m in slots.metrics[0].candidates)
        return bool(slots.subject) or (slots.has(Role.LISTING, Role.WHO) and not slots.has(*COUNTS, *TOTALS))

    def _leaves_rows(self, metric: MetricInfo) -> bool:
        """Whether to have any of it is to have a row."""
        events = is_a(metric, "revenue") or is_a(metric, "units")
        return aggregation(metric, self.source) is Aggregation.COUNT or (events and is_dated(metric, self.source))

    def _records(self) -> Iterator[RecordQuery]:
        slots, source = self.slots, self.source
        dates = read_dates(slots, self.today, source.calendar, None)
        require(len(slots.metrics) < 2 and dates == Dates(dates.period) and not slots.has(Role.AGAIN, *TOTALS[::2]))
        require(not any(each.over for each in slots.metrics))
        if not slots.subject:
            yield from self._own_rows(dates.period)
            return
        subject = slots.subject
        require(subject.role is Role.DIMENSION and (slots.counted or not slots.has(*COUNTS)))
        active = slots.metrics or slots.verb not in ("", "happen")
        if slots.metrics and not slots.absence:  # "customers with orders", but not "customer sales"
            if slots.metrics[0].word.unit == "verb":
                require(not slots.counted)  # "how many films were rented" may count each rental
            else:
                require(slots.has(Role.WITH, Role.VERB) or (slots.has(Role.HAVE) and slots.korean) or slots.counted)
        require(
            all((each.word.place < subject.place) == slots.korean or slots.has(Role.AMONG) for each in slots.metrics)
        )
        if not active:
            require(not (slots.absence or dates.period or slots.verb or (slots.counted and subject.counted)))
            asked = slots.counted or slots.has(Role.LISTING, Role.WHO, Role.HAVE)
            require(asked or (slots.conditions and subject.plural is not False and not slots.has(Role.ONLY)))
        for dimension in (each for each in subject.meaning if each.table_id in source.tables):
            listing = RecordQuery(source, (dimension,), absent=bool(slots.absence), counted=slots.counted)
            if active:
                yield from self._with_activity(listing, dates.period)
            else:
                choices = self._filter_choices([dimension.table_id], dimension.name)
                yield from (replace(listing, filters=_merged(filters)) for filters in choices)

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
                elif self._reached(tables, [dimension], metric.name):
                    for filters in self._filter_choices(tables, metric.name):
                        # Of a dimension on the facts' own table, a filter is about the facts.
                        own = [
                            f
                            for f in filters
                            if dimension.table_id not in tables and is_about(f, source, dimension.table_id)
                        ]
                        others = _merged([each for each in filters if each not in own])
                        activity = MetricQuery(source, (metric,), filters=others, period=period)
                        found.append(replace(listing, filters=_merged(own), activity=activity))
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
        for table_id, metric in meant:
            table = source.tables[table_id]
            keyed = tuple(d for d in source.dimensions if d.table_id == table_id and d.key_column and not d.via)
            require(keyed or not slots.has(Role.WHO))
            require(not (metric and period) or (metric and metric.date_column and not is_head_count(metric, source)))
            activity = MetricQuery(source, (metric,), period=period) if metric and (period or metric.filter) else None
            for filters in self._filter_choices([table_id], table.name):
                yield RecordQuery(source, keyed[:1] or rows_of(table), _merged(filters), activity)

    def _refined_records(self, previous: RecordQuery) -> Iterator[RecordQuery]:
        """what about France? in 2024? how many?"""
        slots, source, activity = self.slots, self.source, previous.activity
        allowed = {Role.AGAIN, Role.AND, Role.OR, Role.COMMA, Role.ONLY, Role.VALUE, Role.ORIGIN, Role.PERIOD}
        if slots.marks - allowed - {Role.EXCEPT, Role.EXCEPT_SUFFIX, Role.HAVE, *COUNTS}:
            return
        require(slots.conditions or slots.times or slots.has(*COUNTS))
        dates = read_dates(slots, self.today, source.calendar, activity)
        require(dates == Dates(dates.period) and (activity or not dates.period))
        if activity and dates.period:
            require(is_dated(activity.metrics[0], source))
            activity = replace(activity, period=dates.period)
        subject = previous.dimensions[0]
        for filters in self._filter_choices([subject.table_id], subject.name):
            narrowed = [each for each in filters if not each.negated]
            kept = [each for each in previous.filters if not _is_on(each, narrowed)]
            require(
                not (kept and narrowed) or slots.has(Role.ONLY) or all(_is_on(f, previous.filters) for f in narrowed)
            )
            counted = previous.counted or slots.has(*COUNTS)
            yield replace(previous, filters=_merged([*kept, *filters]), activity=activity, counted=counted)


# These ask for figures, and so for no list.
_FIGURES = (
    *(Role.AVERAGE, Role.RUNNING, Role.CHANGE, Role.TREND, Role.NEW, Role.MONEY, Role.HOW_MUCH, Role.HOW_FAR),
    *(Role.OVER, Role.DATA, Role.SORT_BY, *COMPARISONS),
)
# By themselves, these change nothing in the question before.
_IDLE = (Role.LISTING, Role.HAVE, Role.DATA, Role.HOW_MUCH, Role.HOW_FAR, Role.VERB, Role.WITH, Role.NOW, Role.SOURCE)


def _is_on(given: RowFilter, others: Sequence[RowFilter]) -> bool:
    return isinstance(given, Filter) and any(isinstance(f, Filter) and f.dimension is given.dimension for f in others)


def _merged(filters: Sequence[RowFilter]) -> tuple[RowFilter, ...]:
    """Values that are left out of one dimension make one filter."""
    left_out: dict[DimensionInfo, set[str]] = {}
    others = []
    for each in filters:
        if isinstance(each, Filter) and each.negated and each.op is Op.EQ:
            left_out.setdefault(each.dimension, set()).update(each.values)
        else:
            others.append(each)
    return (*others, *(Filter(each, tuple(sorted(values)), negated=True) for each, values in left_out.items()))


def passes_zero(test: Threshold) -> bool:
    outcomes = {Op.LT: test.value > 0, Op.LE: test.value >= 0, Op.EQ: test.value == 0, Op.GE: test.value <= 0}
    return outcomes.get(test.op, False)
