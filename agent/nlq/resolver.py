"""Step 3: turn slots into the queries that the catalog can connect. A question is certified if there is just one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import chain, product

from agent.nlq.connections import Connector, Query, Readings
from agent.nlq.figures import Figures
from agent.nlq.grammar import COUNTS, UnreadableError, Wanted, fill, require
from agent.nlq.language import language_of
from agent.nlq.lists import Lists
from agent.nlq.metrics import (
    AmbiguousError,
    counts_arrivals,
    dimensions_that_are,
    sold,
)
from agent.nlq.segmenter import Scanner
from agent.nlq.targets import with_actual
from agent.nlq.tokens import Token, TokenType
from catalog.semantic.query import (
    MetricQuery,
    RecordQuery,
)
from catalog.text.normalize import plain_forms


def read(scanner: Scanner, today: date, previous: Query | None = None) -> Readings:
    """Return every distinct reading of the simplest segmentations that have any."""
    found, language = Readings(), language_of(scanner.text)
    if re.search(language.unclear, plain_forms(scanner.message), re.IGNORECASE):
        return found
    korean, points = bool(language.script), re.search(language.pointing, scanner.text)
    asks = scanner.message.rstrip().endswith("?")
    elliptical = re.search(language.elliptical, scanner.message.strip(), re.IGNORECASE)
    with suppress(AmbiguousError):
        for tier in scanner.segmentations():
            queries: set[Query] = set()
            weaker: set[Query] = set()
            for segmentation, source in product(tier, scanner.lexicon.sources.values()):
                with suppress(UnreadableError):
                    tokens = with_actual(segmentation, source, previous, elliptical=bool(elliptical))
                    slots = fill(tokens, korean=korean)
                    require(slots.metrics or not slots.date_columns)
                    if segmentation[-1].role is TokenType.AGAIN and not previous and (slots.conditions or slots.times):
                        slots.marks.discard(TokenType.AGAIN)  # "3월 매출 어때?" may begin a conversation
                    # "And Europe" may add to the values. As a question, it asks about Europe.
                    require(
                        asks
                        or slots.has(TokenType.ONLY)
                        or not (segmentation[0].role is TokenType.AND and slots.conditions)
                    )
                    if source in (slots.source or [source]):
                        resolver = _Resolver(slots, source, today, found)
                        require(not (points and slots.metrics) or resolver.keeps_the_rows(previous))
                        # After a top five, "of those, only Asia" asks for no new top five.
                        require(not (points and slots.conditions and _is_cut_off(previous)))
                        meant = list(resolver.continued(previous)) if elliptical else []
                        (weaker if resolver.is_weak else queries).update(meant or list(resolver.queries(previous)))
            if queries or weaker:
                found.queries = queries or weaker
                break
    return found


def _is_cut_off(query: Query | None) -> bool:
    return bool(isinstance(query, MetricQuery) and query.rank and query.rank.limit)


class _Resolver(Connector):
    """Tells what the question is about where it does not say, and whether it asks for figures or a list."""

    @property
    def is_weak(self) -> bool:
        """Whether it is meant only if no metric is: "customers in Seoul" as a list, or a path's name alone."""
        return not (self.slots.metrics or self.slots.verb or self.slots.has(TokenType.LISTING, TokenType.WHO))

    def keeps_the_rows(self, previous: Query | None) -> bool:
        """Whether "orders for those" would be about the rows just shown. Another metric has another top five."""
        return (
            bool(previous) and self.refines(previous) and (not _is_cut_off(previous) or self.slots.has(TokenType.ALSO))
        )

    def continued(self, previous: Query | None) -> Iterator[Query]:
        """After "sales in Asia in 2024", "how many orders?" and "주문 수는?" are about Asia in 2024."""
        slots = self.slots
        bare = slots.metrics and slots.marks <= {TokenType.METRIC, TokenType.HOW_MUCH, *COUNTS}
        if bare and isinstance(previous, MetricQuery) and previous.source is self.source:
            slots = replace(slots, marks=slots.marks | {TokenType.AGAIN}, loose=True)
            yield from Figures(slots, self.source, self.today, self.found).queries(previous)

    def queries(self, previous: Query | None) -> Iterator[Query]:
        slots = self.slots
        parts = slots, self.source, self.today, self.found
        figures, lists = Figures(*parts), Lists(*parts)
        self._name_who()
        self._name_counted()
        self._name_arrivals()
        if isinstance(previous, RecordQuery) and previous.source is self.source and self.refines(None):
            yield from lists.refined(previous)
        if (
            slots.path
            and not slots.metrics
            and not slots.has(TokenType.AGAIN)
            and not (previous and slots.has(TokenType.ONLY))
        ):
            slots.metrics = [Wanted(Token(TokenType.METRIC, self.source.offered_metrics))]
            slots.marks.add(TokenType.DATA)
        if slots.counted and slots.verb == "sell" and not (slots.absence or slots.bounds):
            # "How many tracks did we sell" may count units or different tracks, unless a steward has said.
            metrics = [metric for each in slots.dimensions[-1] for metric in sold(each, self.source)]
            require(metrics and not slots.metrics)
            slots.metrics, slots.subject, slots.counted = [Wanted(Token(TokenType.METRIC, tuple(metrics)))], None, False
        if slots.verb in ("sell", "buy") and len(slots.metrics) == 1 and slots.metrics[0].word.implied:
            # After such a verb, "tracks" are those that were sold, and not those in the catalog.
            (wanted,) = slots.metrics
            tables = {each.table_id for each in wanted.candidates}
            named = [d for d in self.source.dimensions if d.table_id in tables and d.key_column]
            if meant := tuple(metric for each in named for metric in sold(each, self.source)):
                slots.metrics = [wanted._replace(word=wanted.word._replace(meaning=meant))]
        if lists.is_asked():
            # After an answer, "which product?" asks about it, and not for all products.
            bare = slots.marks <= {TokenType.WHICH, TokenType.LISTING, TokenType.DIMENSION, TokenType.METRIC}
            require(not (previous and slots.has(TokenType.WHICH) and bare))
            yield from lists.queries()
        elif not self.refines(previous):
            require(not slots.has(TokenType.ALSO) or len(slots.metrics) > 1)
            yield from figures.queries(None)
        elif isinstance(previous, MetricQuery) and previous.source is self.source:
            yield from figures.queries(previous)

    def _name_who(self) -> None:
        """ "Who spent the most" is about customers, and "who sold the most" about those who sell."""
        slots = self.slots
        if slots.has(TokenType.WHO) and not slots.subject and (slots.verb or slots.rank or slots.bounds):
            concepts = {"sell": ["seller"], "buy": ["buyer"], "spend": ["buyer"]}.get(slots.verb, ["buyer", "seller"])
            meant = [dimensions_that_are(self.source, each) for each in concepts]
            require(all(meant))
            slots.subject = Token(TokenType.DIMENSION, tuple(chain(*meant)), place=99 if slots.korean else -1)

    def _name_arrivals(self) -> None:
        """ "How many owners joined" is the metric that counts the new rows of the owners' table."""
        slots = self.slots
        if slots.has(TokenType.NEW) and slots.counted and slots.subject and not slots.metrics:
            tables = {each.table_id for each in slots.subject.meaning if each.key_column}
            meant = tuple(m for m in self.source.metrics if m.table_id in tables and counts_arrivals(m, self.source))
            slots.metrics, slots.subject, slots.counted = [Wanted(Token(TokenType.METRIC, meant))], None, False

    def _name_counted(self) -> None:
        """ "상위 5개국" names its subject by a counter."""
        slots = self.slots
        if slots.number and (things := slots.number.things) and not slots.dimensions:
            require(slots.rank and slots.metrics and not slots.groupings)
            meant = tuple(
                d for d in self.source.dimensions if any(re.fullmatch(things, name) for name in (d.name, *d.synonyms))
            )
            slots.subject = Token(TokenType.DIMENSION, meant, place=slots.number.place)
