"""Certifies a question: checks that it has exactly one meaning, which the asker may run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, NamedTuple

from django.utils import translation

from agent.nlq import values
from agent.nlq.answers import headlines, how_read
from agent.nlq.connections import Query, Readings
from agent.nlq.language import Language, language_named, language_of
from agent.nlq.lexicon import Lexicon, lexicon_of
from agent.nlq.resolver import read
from agent.nlq.segmenter import Scanner
from agent.nlq.tokens import TokenType
from catalog.errors import StewardError
from catalog.info import PathInfo
from catalog.semantic.compiler import Compiled, Label, own_name
from catalog.semantic.definitions import fact_tables
from catalog.semantic.query import Filter, MetricQuery
from catalog.semantic.records import restore_records, store_records
from catalog.semantic.requests import Vocabulary, restore_query, store_query
from governance.access import Access
from governance.gateway import QueryResult
from governance.metrics.queries import MetricRunner, check_runnable

_ALSO_NAMES = (TokenType.CHANGE, TokenType.RUNNING, TokenType.TREND, TokenType.NEW, TokenType.DATA, TokenType.MONEY)


@dataclass(frozen=True)
class Certified:
    query: Query
    language: Language  # the question's, in which the result's columns are named
    lexicon: Lexicon  # with the stored values that the question named
    default_path: PathInfo | None = None  # if that chose among several readings
    compiled: Compiled | None = field(default=None, compare=False)  # with `label`, in the active language

    @property
    def source(self) -> str:
        return self.query.source.name

    @property
    def reading(self) -> dict[str, Any]:
        """JSON, with its dates resolved. Pass it as `previous` with the thread's next message."""
        return store_query(self.query) if isinstance(self.query, MetricQuery) else store_records(self.query)

    @property
    def label(self) -> Label:
        return self.language.labels(self.query.source)

    def text(self, result: QueryResult, language: str, *, tied: bool = False) -> str:
        """Return the answer as Markdown, given the query's result."""
        words = language_named(language)
        with translation.override(language):
            sentences = headlines(self.query, result, words, tied=tied)
            return "\n\n".join([*sentences, how_read(self.query, words, self.default_path)])


class Parsed(NamedTuple):
    scanner: Scanner  # its lexicon has the stored values that were found
    readings: Readings
    previous: Query | None
    stored: Sequence[values.Stored] = ()  # all that the look-up returned


def parse(
    access: Access,
    message: str,
    lexicon: Lexicon,
    today: date,
    previous: Mapping[str, Any] | None,
    runner: MetricRunner | None,
) -> Parsed:
    """With a `runner`, words that the catalog does not know are looked up among the stored values."""
    before, vocabulary = None, Vocabulary(list(lexicon.sources.values()), tuple(access.terms))
    if previous:
        before = (restore_records if "list" in previous else restore_query)(previous, vocabulary, today)
    scanner = Scanner(message, lexicon, today)
    if runner and (hidden := values.unseen(runner, scanner)):  # so that they look like values that do not exist
        scanner = Scanner(message, lexicon := lexicon.without(hidden), today)
    readings = read(scanner, today, before)
    if not runner:
        return Parsed(scanner, readings, before)
    # "Growth" may be the name of a plan. If the question can be read without that, only a capital suggests it.
    starts = {word.start for word in scanner.said(*_ALSO_NAMES)}
    alike = [n for n, (typed, start, _) in enumerate(scanner.typed) if start in starts]
    places = [n for n in alike if scanner.typed[n][0].istitle()] if readings.queries else scanner.unknown()
    # A value that a steward named on one dimension may be stored in another: "German suppliers".
    if not (places or readings.queries) and (readings.unjoined or _describes_a_noun(scanner)):
        spans = [range(word.start, word.end) for word in scanner.said(TokenType.VALUE)]
        places = [place for place, (_, start, _) in enumerate(scanner.typed) if any(start in span for span in spans)]
    places = sorted({*places, *scanner.pieced(), *(() if readings.queries else alike)})
    if not (places and (before or scanner.said(TokenType.METRIC, TokenType.DIMENSION, TokenType.VERB))):
        return Parsed(scanner, readings, before)
    stored = values.look_up(runner, scanner, places)
    if found := values.exact(scanner, places, stored):
        scanner = Scanner(message, lexicon.with_values(found, values.shared(stored)), today)
        again = read(scanner, today, before)
        readings = replace(again, unjoined=again.unjoined or readings.unjoined)
    return Parsed(scanner, readings, before, stored)


def _describes_a_noun(scanner: Scanner) -> bool:
    nouns = {
        each.table_id for word in scanner.said(TokenType.DIMENSION) for each in word.token.meaning if each.key_column
    }
    filters = (
        each for word in scanner.said(TokenType.VALUE) for each in word.token.meaning if isinstance(each, Filter)
    )
    return any(nouns - {each.dimension.table_id} for each in filters)


def certify(
    access: Access,
    message: str,
    *,
    today: date,
    source: str = "",
    previous: Mapping[str, Any] | None = None,
    runner: MetricRunner | None = None,
) -> Certified | None:
    """Return nothing unless every word is understood and the whole has one reading that this user may run."""
    parsed = parse(access, message, lexicon_of(access, source), today, previous, runner)
    return certified(access, parsed.scanner, parsed.readings.queries, today)


def only_reading(access: Access, scanner: Scanner, today: date, previous: Query | None = None) -> Certified | None:
    """As `certify`, with no look-up."""
    return certified(access, scanner, read(scanner, today, previous).queries, today)


def certified(access: Access, scanner: Scanner, readings: set[Query], today: date) -> Certified | None:
    path = None
    if len(readings) > 1 and access.default_path:
        home, path = access.default_path
        figures = [each for each in readings if each.source is home and isinstance(each, MetricQuery)]
        on_its_table: set[Query] = {each for each in figures if fact_tables(each.metrics, home) == [path.table_id]}
        readings = on_its_table or {each for each in readings if each.source is home}
    if len(readings) != 1:
        return None
    (query,) = readings
    if namesakes(query, scanner.lexicon):
        return None
    language = language_of(scanner.message)
    try:
        compiled = _checked(access, query, today, language.labels(query.source))
    except StewardError:
        return None
    return Certified(query, language, scanner.lexicon, path, compiled)


def namesakes(query: Query, lexicon: Lexicon) -> list[Filter]:
    """Return the filters that would add up several members of one name, such as two customers called Smith."""
    filters = query.dimension_filters if isinstance(query, MetricQuery) else ()
    merged = (each for each in filters if each.dimension not in query.dimensions and not each.negated)
    return [each for each in merged if any((each.dimension, value) in lexicon.shared for value in each.values)]


def why_not_run(access: Access, query: Query, today: date) -> str:
    try:
        _checked(access, query, today)
    except StewardError as error:
        return str(error)
    return ""


def _checked(access: Access, query: Query, today: date, label: Label = own_name) -> Compiled | None:
    if isinstance(query, MetricQuery) and query.scope:  # each target has a state of its own
        return None
    return check_runnable(access, query, today, label)
