"""Looks up the words of a question among the stored values of dimensions, live and as the asker. Nothing is kept."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from agent.nlq.language import LANGUAGES, PLACES, expand
from agent.nlq.lexicon import PARTICLES
from agent.nlq.segmenter import Scanner
from agent.nlq.tokens import Role
from catalog.errors import StewardError
from catalog.info import DimensionInfo, SourceInfo
from catalog.semantic.definitions import dimensions_of
from catalog.semantic.dependencies import dimension_reads
from catalog.semantic.query import Filter
from catalog.semantic.scan import Scan, column_of
from catalog.semantic.select import Statement
from catalog.sql.types import Kind
from catalog.text.normalize import compose, decompose, fold
from governance.gateway import run_query
from governance.metrics.queries import MetricRunner, may_see_values

MAX_UNKNOWN_WORDS = 6
MAX_VALUE_WORDS = 7
MAX_QUERIES = 3
DIMENSIONS_PER_QUERY = 25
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
                    if phrase not in _NEVER:  # in capitals, it is a name
                        yield phrase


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
    words = [stems(scanner.typed[place][0]) for place in places]
    words = [each for each in words if each and each[-1] not in _NEVER]
    if not words or len(places) > MAX_UNKNOWN_WORDS:
        return []
    patterns = set()
    for forms in words:
        patterns |= {_key(name) for form in forms for name in PLACES.get(_key(form), ()) if name.isascii()}
        key = _key(forms[-1])
        if len(key.encode()) > 3:
            half = max(3 if key.isascii() else 2, len(key) // 2)
            patterns |= {f"%{_pattern(part)}%" for part in ([key[:half], key[-half:]] if loosely else [key])}
        else:  # a short word is in too many values, unless it is nearly all of one
            patterns |= {_pattern(_key(phrase)) for phrase in phrases(scanner, places) if phrase.count(" ") < 3}
    batches = [
        (source, dimensions[start : start + DIMENSIONS_PER_QUERY])
        for source, dimensions in _searched(runner, scanner)
        for start in range(0, len(dimensions), DIMENSIONS_PER_QUERY)
    ]
    found: list[Stored] = []
    for source, dimensions in batches if len(batches) <= MAX_QUERIES else ():
        actor, sql = replace(runner.actor, metered=False), _sql(source, dimensions, sorted(patterns))
        try:
            result = run_query(actor, source.name, sql, cancellation=runner.cancellation)
        except StewardError:
            return []  # the question is then declined, as it would be without the look-up
        if result.truncated:
            return []
        found += (Stored(dimensions[int(str(place))], str(value), int(str(n))) for place, value, n in result.rows)
    return found


def unseen(runner: MetricRunner, scanner: Scanner) -> set[Filter]:
    """Return the question's listed values that are in none of the asker's rows, where those are not all the rows."""
    tokens = (word.token for words in scanner.words.values() for word in words if word.token.role is Role.VALUE)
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
    metrics = {each for word in scanner.said(Role.METRIC) for each in word.token.meaning}
    nouns = {each for word in scanner.said(Role.DIMENSION) for each in word.token.meaning}
    for source in scanner.lexicon.sources.values():
        own = [each for each in source.metrics if each in metrics]
        if (metrics or nouns) and not own and nouns.isdisjoint(source.dimensions):
            continue
        reached = {each for metric in own for each in dimensions_of(source, metric)}
        tables = runner.access.policy(source.name).tables
        yield (
            source,
            [
                each
                for each in source.dimensions
                if (each in reached or not own or scanner.said(Role.VERB)) and column_of(each, source).kind is Kind.TEXT
                if tables[each.table_id].masked.isdisjoint(column.name for column in dimension_reads(each, source))
            ],
        )


def _sql(source: SourceInfo, dimensions: Sequence[DimensionInfo], patterns: Sequence[str]) -> str:
    statement, selects = Statement(source), []
    for place, dimension in enumerate(dimensions):
        scan = Scan(statement, dimension.table_id)
        value = scan.value(dimension, ())
        squeezed = f"REPLACE(REPLACE(LOWER({value}), ' ', ''), '-', '')"
        scan.where.append(" OR ".join(f"{squeezed} LIKE {statement.spelling.string(each)}" for each in patterns))
        bearers = f"COUNT(DISTINCT {scan.column(dimension.key_column, ())})" if dimension.key_column else "1"
        select = scan.select({"place": str(place), "value": value, "bearers": bearers})
        selects.append(replace(select, group_by=[value]))
    return "\nUNION ALL\n".join(map(str, selects))
