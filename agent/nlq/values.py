"""Looks up the words of a question among the stored values of dimensions, live and as the asker. Nothing is kept."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import NamedTuple

from agent.nlq.language import LANGUAGES, PLACES, expand
from agent.nlq.lexicon import PARTICLES
from agent.nlq.segmenter import Scanner
from agent.nlq.tokens import TokenType
from catalog.errors import StewardError
from catalog.info import DimensionInfo, SourceInfo
from catalog.semantic.definitions import dimensions_of
from catalog.semantic.dependencies import dimension_reads
from catalog.semantic.query import Filter
from catalog.semantic.scan import Scan, column_of
from catalog.semantic.select import Select, Statement
from catalog.sql.types import Kind
from catalog.text.normalize import compose, decompose, fold
from governance.gateway import run_query
from governance.metrics.queries import MetricRunner, may_see_values

MAX_UNKNOWN_WORDS = 6
MAX_VALUE_WORDS = 7
MAX_BATCHES = 3
DIMENSIONS_PER_QUERY = 25
FIRST_ROWS = 20_000  # a table with more is large
SCAN_SECONDS = 2  # for a search of large tables that may well find nothing
MAX_SCANNED_WORDS = 3
FEW_VALUES = 15
RESEMBLANCE = 0.8

_NEVER = {word for each in LANGUAGES.values() for word in expand(each.never_values)}
_AROUND = "\"'“”‘’,.?!():"


def _key(text: str) -> str:
    """Case, spacing, hyphens and accents make no other value."""
    letters = (each for each in decompose(fold(text)) if not unicodedata.combining(each))
    return compose("".join(letters)).replace(" ", "").replace("-", "").replace("’", "'")


class Stored(NamedTuple):
    dimension: DimensionInfo
    value: str
    bearers: int  # how many of its members are called so

    @property
    def filter(self) -> Filter:
        return Filter(self.dimension, (self.value,))


def stems(typed: str) -> list[str]:
    """Return the word as it may be without its punctuation, particle or possessive, longest first."""
    word = typed.strip(_AROUND)
    cut = [word[:end] for end in range(len(word) - 1, 0, -1) if word[end:] in PARTICLES or word[end:] in ("'s", "’s")]
    return list(filter(None, dict.fromkeys([typed.rstrip(",?"), word, *(each.strip(_AROUND) for each in cut)])))


def phrases(scanner: Scanner, places: Sequence[int]) -> Iterator[str]:
    """Yield each run of words that holds one of these, as a value may have words that mean something alone."""
    words = [typed for typed, _start, _end in scanner.typed]
    for first in range(len(words)):
        for last in range(first, min(first + MAX_VALUE_WORDS, len(words))):
            if any(first <= place <= last for place in places):
                for stem in stems(words[last]):
                    phrase = " ".join([*words[first:last], stem]).lstrip(_AROUND)
                    if _may_be_stored(scanner, phrase, last):
                        yield phrase


def _may_be_stored(scanner: Scanner, phrase: str, place: int) -> bool:
    """A word such as "high" is a value only with a capital, or before a dimension's name: "high priority"."""
    following = scanner.words.get(scanner.after_space(scanner.typed[place][2]), ())
    nouns = (each for word in following if word.token.role is TokenType.DIMENSION for each in word.token.meaning)
    return phrase not in _NEVER or any(each.table_id and not each.key_column for each in nouns)


def exact(scanner: Scanner, places: Sequence[int], stored: Iterable[Stored]) -> dict[str, tuple[Filter, ...]]:
    """Return, by phrase, a filter for each dimension that holds it."""
    by_key = defaultdict(list)
    for each in stored:
        by_key[_key(each.value)].append(each)
    found = {}
    for phrase in phrases(scanner, places):
        spellings = defaultdict(set)
        for key in {_key(phrase), *map(_key, PLACES.get(_key(phrase), ()))}:
            for each in by_key.get(key, ()):
                spellings[each.dimension].add(each.value)
        if spellings:
            found[phrase] = tuple(Filter(each, tuple(sorted(values))) for each, values in spellings.items())
    return found


def shared(stored: Iterable[Stored]) -> frozenset[tuple[DimensionInfo, str]]:
    return frozenset((each.dimension, each.value) for each in stored if each.bearers > 1)


def resemblance(typed: str, name: str) -> float:
    """From 0 to 1. Hangul is compared letter by letter."""
    matcher = SequenceMatcher(None, decompose(_key(typed)), decompose(_key(name)))
    return matcher.ratio() if matcher.real_quick_ratio() >= RESEMBLANCE <= matcher.quick_ratio() else 0


def is_part_of(typed: str, name: str) -> bool:
    return len(typed) > 2 and f" {fold(typed)} " in f" {fold(name)} "


def look_up(runner: MetricRunner, scanner: Scanner, places: Sequence[int], *, loosely: bool = False) -> list[Stored]:
    """Return the values that may hold these words; none if that takes too many queries, or finds too many."""
    patterns = _patterns(scanner, places, loosely=loosely)
    batches = [
        _Search(runner, source, dimensions[start : start + DIMENSIONS_PER_QUERY])
        for source, dimensions in (_searched(runner, scanner) if patterns else ())
        for start in range(0, len(dimensions), DIMENSIONS_PER_QUERY)
    ]
    if len(batches) > MAX_BATCHES:
        return []
    try:
        found = [each for batch in batches for each in batch.in_first_rows(patterns)]
        large = [batch for batch in batches if batch.large and not loosely]
        if not large:
            return found
        matches = [each for filters in exact(scanner, places, found).values() for each in filters]
        spellings = {value for each in matches for value in each.values} | _spellings(scanner, places)
        # A match is certified only if no other dimension holds it, which is worth the time that the answer would take.
        seconds = None if matches else SCAN_SECONDS
        found += [each for batch in large for each in batch.equal_to(sorted(spellings), seconds)]
        missing = [place for place in places if not exact(scanner, [place], found)]
        if missing and missing[-1] - missing[0] < MAX_SCANNED_WORDS:  # more are rarely one name
            found += [each for batch in large for each in batch.in_all_rows(patterns)]
    except (StewardError, _TooManyError):
        return []  # the question is then declined, as it would be without the look-up
    return found


def few_values(runner: MetricRunner, source: SourceInfo, dimensions: Sequence[DimensionInfo]) -> list[Stored]:
    """Return the values of those that have only a few in their first rows, such as a status or a region."""
    search = _Search(
        runner, source, [each for each in dimensions if _is_readable(runner, source, each)][:DIMENSIONS_PER_QUERY]
    )
    try:
        return search.few() if search.dimensions else []
    except (StewardError, _TooManyError):
        return []


def _is_readable(runner: MetricRunner, source: SourceInfo, dimension: DimensionInfo) -> bool:
    masked = runner.access.policy(source.name).tables[dimension.table_id].masked
    read = (column.name for column in dimension_reads(dimension, source))
    return column_of(dimension, source).kind is Kind.TEXT and masked.isdisjoint(read)


def in_columns(
    runner: MetricRunner, scanner: Scanner, places: Sequence[int], source: SourceInfo, columns: Sequence[DimensionInfo]
) -> list[Stored]:
    """As `look_up`, in the first rows of columns that need not be curated, and in one short query."""
    search = _Search(runner, source, columns[:DIMENSIONS_PER_QUERY])
    patterns = _patterns(scanner, places, loosely=False)
    try:
        return search.in_first_rows(patterns, SCAN_SECONDS) if patterns and columns else []
    except (StewardError, _TooManyError):
        return []


def _patterns(scanner: Scanner, places: Sequence[int], *, loosely: bool) -> list[str]:
    words = {place: stems(scanner.typed[place][0]) for place in places} if len(places) <= MAX_UNKNOWN_WORDS else {}
    patterns = set()
    for forms in (each for place, each in words.items() if each and _may_be_stored(scanner, each[-1], place)):
        patterns |= {_key(name) for form in forms for name in PLACES.get(_key(form), ()) if name.isascii()}
        key = _key(forms[-1])
        if len(key.encode()) > 3:
            half = max(3 if key.isascii() else 2, len(key) // 2)
            patterns |= {f"%{_pattern(part)}%" for part in ([key[:half], key[-half:]] if loosely else [key])}
        else:  # a short word is in too many values, unless it is nearly all of one
            patterns |= {_pattern(_key(phrase)) for phrase in phrases(scanner, places) if phrase.count(" ") < 3}
    return sorted(patterns)


def _spellings(scanner: Scanner, places: Sequence[int]) -> set[str]:
    """The usual ways to store what was typed."""
    names = (name for phrase in phrases(scanner, places) for name in (phrase, *PLACES.get(_key(phrase), ())))
    return {form for name in names for form in (name, name.lower(), name.upper(), name.title())}


def unseen(runner: MetricRunner, scanner: Scanner) -> set[Filter]:
    """Return the question's listed values that are in none of the asker's rows, where those are not all the rows."""
    tokens = (word.token for words in scanner.words.values() for word in words if word.token.role is TokenType.VALUE)
    named = {each for token in tokens for each in token.meaning if isinstance(each, Filter)}
    return {
        each
        for source in scanner.lexicon.sources.values()
        for each in named
        if each.dimension.table_id in source.tables and not may_see_values(runner.access, source, each.dimension)
        if not _has_row(runner, source, each)
    }


def _has_row(runner: MetricRunner, source: SourceInfo, given: Filter) -> bool:
    statement, own = Statement(source), replace(given.dimension, via=(), stand_ins={})
    scan = Scan(statement, own.table_id)
    try:
        scan.where.append(scan.condition(replace(given, dimension=own)))
        select = replace(scan.select({"found": "1"}), limit=statement.spelling.limit(1))
        actor = replace(runner.actor, metered=False)
        return bool(run_query(actor, source.name, statement.sql(select), cancellation=runner.cancellation).rows)
    except StewardError:
        return False


def _pattern(key: str) -> str:
    """For LIKE. Engines do not agree on the case of accented letters, so a letter that may have one is left open."""
    letters = re.sub(r"[^a-z0-9가-힣]", "_", key)
    return re.sub("[aeiou]", "_", letters) if len(re.findall("[^aeiou_]", letters)) > 1 else letters


def _searched(runner: MetricRunner, scanner: Scanner) -> Iterator[tuple[SourceInfo, list[DimensionInfo]]]:
    """Yield the text dimensions that the named metrics reach; with no metric, all of the sources that are meant."""
    metrics = {each for word in scanner.said(TokenType.METRIC) for each in word.token.meaning}
    nouns = {each for word in scanner.said(TokenType.DIMENSION) for each in word.token.meaning}
    for source in scanner.lexicon.sources.values():
        own = [each for each in source.metrics if each in metrics]
        if (metrics or nouns) and not own and nouns.isdisjoint(source.dimensions):
            continue
        reached = {each for metric in own for each in dimensions_of(source, metric)}
        meant = (each for each in source.dimensions if each in reached or not own or scanner.said(TokenType.VERB))
        yield source, [each for each in meant if _is_readable(runner, source, each)]


class _TooManyError(Exception):
    """The result was cut off, so a match may have a rival that is not in it."""


@dataclass
class _Search:
    """One query at a time, over some dimensions of one source."""

    runner: MetricRunner
    source: SourceInfo
    dimensions: Sequence[DimensionInfo]
    large: set[int] = field(default_factory=set)  # the ids of the tables that `in_first_rows` did not finish

    def in_first_rows(self, patterns: Sequence[str], seconds: float | None = None) -> list[Stored]:
        """These are all the rows of a small table, and hold the common values of a large one."""
        statement, selects, sizes = Statement(self.source), [], {}
        for place, dimension in enumerate(self.dimensions):
            rows = replace(_column(statement, dimension), limit=statement.spelling.limit(FIRST_ROWS + 1))
            first = statement.add("first_rows", rows)
            rows = Select(first.columns(rows.columns), first.name)
            selects.append(_matching(place, rows, _like(statement, first["value"], patterns)))
            size = {"place": str(place), "value": "NULL", "bearers": "COUNT(*)"}
            sizes[dimension.table_id] = Select(size, first.name)
        found = self._run(statement, [*selects, *sizes.values()], seconds)
        self.large = {each.dimension.table_id for each in found if not each.value and each.bearers > FIRST_ROWS}
        return [each for each in found if each.value]

    def few(self) -> list[Stored]:
        statement, selects = Statement(self.source), []
        for place, dimension in enumerate(self.dimensions):
            rows = replace(_column(statement, dimension), limit=statement.spelling.limit(FIRST_ROWS))
            first = statement.add("first_rows", rows)
            listed = _matching(place, Select(first.columns(rows.columns), first.name), f"{first['value']} IS NOT NULL")
            some = statement.add("listed", replace(listed, limit=statement.spelling.limit(FEW_VALUES + 1)))
            selects.append(Select(some.columns(listed.columns), some.name))
        found = self._run(statement, selects, SCAN_SECONDS)
        sizes = Counter(each.dimension for each in found)
        few = (each for each in found if each.value.strip() and sizes[each.dimension] <= FEW_VALUES)
        return sorted(few, key=lambda each: each.value)

    def equal_to(self, spellings: Sequence[str], seconds: float | None) -> list[Stored]:
        """The column is compared as it is stored, so that an index or a warehouse's statistics serve."""
        statement = Statement(self.source)
        listed = ", ".join(statement.spelling.literal(each, Kind.TEXT) for each in spellings)
        return self._in_large(statement, lambda value: f"{value} IN ({listed})", seconds)

    def in_all_rows(self, patterns: Sequence[str]) -> list[Stored]:
        statement = Statement(self.source)
        return self._in_large(statement, lambda value: _like(statement, value, patterns), SCAN_SECONDS)

    def _in_large(self, statement: Statement, test: Callable[[str], str], seconds: float | None) -> list[Stored]:
        columns = {n: _column(statement, each) for n, each in enumerate(self.dimensions) if each.table_id in self.large}
        selects = [_matching(place, rows, test(rows.columns["value"])) for place, rows in columns.items()]
        return self._run(statement, selects, seconds)

    def _run(self, statement: Statement, selects: Sequence[Select], seconds: float | None) -> list[Stored]:
        found = statement.add("found", *selects)
        sql = statement.sql(Select(found.columns(selects[0].columns), found.name))
        actor = replace(self.runner.actor, metered=False)
        result = run_query(actor, self.source.name, sql, cancellation=self.runner.cancellation, timeout=seconds)
        if result.truncated:
            raise _TooManyError
        return [Stored(self.dimensions[int(str(at))], str(value or ""), int(str(n))) for at, value, n in result.rows]


def _column(statement: Statement, dimension: DimensionInfo) -> Select:
    scan = Scan(statement, dimension.table_id)
    key = {"member": scan.column(dimension.key_column)} if dimension.key_column else {}
    return scan.select({"value": scan.value(dimension), **key})


def _matching(place: int, rows: Select, test: str) -> Select:
    value, member = rows.columns["value"], rows.columns.get("member")
    columns = {"place": str(place), "value": value, "bearers": f"COUNT(DISTINCT {member})" if member else "1"}
    return Select(columns, rows.source, [test], [value])


def _like(statement: Statement, value: str, patterns: Sequence[str]) -> str:
    squeezed = f"REPLACE(REPLACE(LOWER({value}), ' ', ''), '-', '')"
    return " OR ".join(f"{squeezed} LIKE {statement.spelling.string(each)}" for each in patterns)
