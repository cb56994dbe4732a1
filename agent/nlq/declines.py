"""Says why a question is not certified, and offers the whole questions that it may have meant."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby, islice, product
from typing import Any

from django.utils.translation import gettext as _

from agent.markdown import as_text
from agent.nlq import values
from agent.nlq.connections import Query
from agent.nlq.language import Language, language_named
from agent.nlq.lexicon import MEANINGS, lexicon_of
from agent.nlq.metrics import metrics_that_are
from agent.nlq.questions import Parsed, namesakes, only_reading, parse, why_not_run
from agent.nlq.resolver import read
from agent.nlq.segmenter import Scanner, Word
from agent.nlq.suggestions import offer
from agent.nlq.tokens import TokenType
from catalog.semantic.definitions import dimensions_of
from catalog.semantic.joins import not_in_sheet
from catalog.semantic.query import Filter, MetricQuery
from catalog.text.normalize import plural, spell
from governance.access import Access
from governance.metrics.queries import MetricRunner, may_see_values

MAX_CHOICES = 4
_MAX_TRIED = 24
_NEGATIONS = {"un", "non", "non ", "in", "im", "dis", "de", "no ", "미", "비", "불", "무"}
_ENDING = re.compile(r"(?:별로?)?[,.?!]*$")


@dataclass(frozen=True)
class Declined:
    unknown: list[str]  # the words that were not understood, as they were typed
    reasons: list[str]  # Markdown
    choices: list[str]  # each is certified, and keeps every part of the question
    tables: list[int]  # the ids of those whose stored values the choices may show
    others: list[str]  # if there is no choice: the question with another metric or dimension for its unknown word


def explain(
    access: Access,
    message: str,
    language: str,
    *,
    today: date,
    source: str = "",
    previous: Mapping[str, Any] | None = None,
    runner: MetricRunner | None = None,
) -> Declined:
    parsed = parse(access, message, lexicon_of(access, source), today, previous, runner)
    scanner, words = parsed.scanner, language_named(language)
    places = scanner.unknown()
    runs = [[place for _n, place in run] for _gap, run in groupby(enumerate(places), key=lambda p: p[1] - p[0])]
    unknown = [" ".join(scanner.typed[place][0] for place in run).strip(",.?!") for run in runs]
    stored = list(parsed.stored)
    if (
        runner
        and stored == []
        and places
        and (parsed.previous or scanner.said(TokenType.METRIC, TokenType.DIMENSION, TokenType.VERB))
    ):
        stored = values.look_up(runner, scanner, places, loosely=True)
    rewritten = _corrected(access, scanner, runs, stored) if runs else _specified(parsed, words, today)
    choices = _choices(access, parsed, rewritten, stored, language, today)
    if len(unknown) > values.MAX_UNKNOWN_WORDS or len(places) == len(scanner.typed) > 1:
        reasons = []  # to mark nearly every word would say nothing
    elif unknown:
        marked = ", ".join(f"**{as_text(each)}**" for each in unknown)
        reasons = [_("I did not understand %(words)s.") % {"words": marked}]
    else:
        reasons = _reasons(access, parsed, words, today)
    tables = {each.dimension.table_id for each in stored if choices}
    others = []
    if reasons and len(runs) == 1 and not choices:
        others = _choices(access, parsed, _substituted(scanner, runs[0], words), (), language, today)
    return Declined(unknown, reasons, choices, sorted(tables), others)


def _reasons(access: Access, parsed: Parsed, language: Language, today: date) -> list[str]:
    readings = parsed.readings
    if len(readings.queries) > 1:
        return [_("The question can be read in more than one way.")]
    if readings.queries and (shared := namesakes(query := next(iter(readings.queries)), parsed.scanner.lexicon)):
        names = {
            "dimension": as_text(language.label(shared[0].dimension, query.source)),
            "name": as_text(shared[0].values[0]),
        }
        return [_("More than one %(dimension)s is called **%(name)s**.") % names]
    if readings.queries:
        return [as_text(why_not_run(access, next(iter(readings.queries)), today))]
    if readings.undated:
        name = as_text(language.names([readings.undated[0].name, *readings.undated[0].synonyms])[0])
        return [_("**%(metric)s** has no date, so I can give it only as it is now.") % {"metric": name}]
    if readings.not_in_sheet:
        return [as_text(not_in_sheet(*readings.not_in_sheet[0]).message)]
    if unjoined := readings.unjoined or list(_in_other_sources(parsed.scanner, language)):
        origin, target = map(as_text, unjoined[0])
        return [_("No join leads from **%(origin)s** to **%(target)s**.") % {"origin": origin, "target": target}]
    if parsed.scanner.said(TokenType.PART) and not parsed.scanner.said(TokenType.PERIOD):
        return [_("Say which year you mean.")]
    if parsed.scanner.typed and not (parsed.previous or parsed.scanner.said(TokenType.METRIC)):
        return [_("The question names no metric.")]
    return [_("I know each word, but not what they ask for together.")] if parsed.scanner.typed else []


def _in_other_sources(scanner: Scanner, language: Language) -> Iterator[tuple[str, str]]:
    """Yield the names of a metric and a dimension of the message that no one source has."""

    def labels(word: Word) -> dict[str, str]:
        return {
            source.name: language.label(each, source)
            for source in scanner.lexicon.sources.values()
            for each in word.token.meaning
            if each in source.all_metrics or each in source.dimensions
        }

    metrics = (labels(word) for word in scanner.said(TokenType.METRIC) if not word.token.implied)
    for metric, dimension in product(metrics, map(labels, scanner.said(TokenType.DIMENSION))):
        if metric and dimension and not metric.keys() & dimension.keys():
            yield min(metric.values()), min(dimension.values())


def _substituted(scanner: Scanner, run: list[int], language: Language) -> Iterator[str]:
    """Yield the message with each metric or dimension in place of words that stand where one would."""
    typed, first, last = [each[0] for each in scanner.typed], run[0], run[-1]
    ending = "".join(_ENDING.findall(typed[last]))
    before = typed[first - 1].lower() if first else ""
    sources = scanner.lexicon.sources.values()
    if any(not word.token.implied for word in scanner.said(TokenType.METRIC)):
        if before in ("by", "per") or ending.startswith("별"):
            meant = {each for word in scanner.said(TokenType.METRIC) for each in word.token.meaning}
            names = [
                language.label(d, s) for s in sources for m in s.metrics if m in meant for d in dimensions_of(s, m)
            ]
        else:
            names = []
    else:
        # Beside a noun, as in "churned customers", they say which ones, and no metric takes their place.
        beside = [scanner.typed[place] for place in (first - 1, last + 1) if 0 <= place < len(typed)]
        nouns = scanner.said(TokenType.METRIC, TokenType.DIMENSION)
        qualifies = any(w.start <= start < w.end for w in nouns for text, start, _end in beside if "별" not in text)
        names = [] if qualifies else list(_metric_names(scanner, language))
    yield from (" ".join([*typed[:first], name + ending, *typed[last + 1 :]]) for name in dict.fromkeys(names))


def _metric_names(scanner: Scanner, language: Language) -> Iterator[str]:
    """Of each source, those that people usually ask for come first."""
    for source in scanner.lexicon.sources.values():
        usual = (each for concept in ("revenue", "units", "orders") for each in metrics_that_are(source, concept))
        yield from (language.label(metric, source) for metric in dict.fromkeys([*usual, *source.offered_metrics]))


def _corrected(
    access: Access, scanner: Scanner, runs: list[list[int]], stored: Sequence[values.Stored]
) -> Iterator[str]:
    """Yield the message with a name that resembles each run of unknown words in its place."""
    if sum(map(len, runs)) > values.MAX_UNKNOWN_WORDS:
        return
    names = [*_names(access, scanner), *dict.fromkeys(each.value for each in stored)]
    typed = [each[0] for each in scanner.typed]
    for chosen in product(*(_repairs(typed, run, names, stored) for run in runs)):
        words = list(typed)
        for first, last, text in reversed(chosen):
            words[first : last + 1] = [text]
        yield " ".join(words)


def _names(access: Access, scanner: Scanner) -> Iterator[str]:
    for source in scanner.lexicon.sources.values():
        for metric in source.offered_metrics:
            yield from (metric.name, *metric.synonyms)
        for dimension in source.dimensions:
            yield from (form for name in (dimension.name, *dimension.synonyms) for form in {name, plural(name)})
            if dimension.values and may_see_values(access, source, dimension):
                yield from (name for value, names in dimension.values.items() for name in (value, *names))
        yield from (name for term in access.terms if term.source == source.name for name in (term.name, *term.synonyms))
    # A word that negates or compares is never guessed at.
    slight = {
        TokenType.FILLER,
        TokenType.GRAIN,
        TokenType.UNIT,
        TokenType.RUNNING,
        TokenType.PERCENT,
        TokenType.AVERAGE,
        TokenType.COMPARE,
    }
    yield from (
        word for word, tokens in MEANINGS.items() if len(word) > 3 and tokens[0].role in slight and word.isascii()
    )


def _repairs(
    typed: list[str], run: list[int], names: list[str], stored: Sequence[values.Stored]
) -> list[tuple[int, int, str]]:
    """Return the first and last word to replace, and with what. A name may take in a known word beside them."""
    scored = []
    whole_values = {each.value for each in stored}
    for first, last in product({max(run[0] - 1, 0), run[0]}, {run[-1], min(run[-1] + 1, len(typed) - 1)}):
        endings = [*values.stems(typed[last]), typed[last].removesuffix("별").removesuffix("별로")]
        for stem in dict.fromkeys(each for each in endings if typed[last].startswith(each)):
            phrase, rest = " ".join([*typed[first:last], stem]), typed[last][len(stem) :]
            kept = [typed[place] for place in (first, last) if place not in run]
            for name in names:
                score = values.resemblance(phrase, name)
                if name in whole_values and values.is_part_of(phrase, name):
                    score = max(score, values.RESEMBLANCE)
                # "Net sales" is no misspelling of "sales".
                drops = spell(name).text in spell(phrase).text and len(phrase) - len(name) > phrase.isascii()
                # Nor is "shipped" one of "unshipped", or "배송" of "미배송".
                shorter, longer = sorted([spell(name).text, spell(phrase).text], key=len)
                drops |= longer.endswith(shorter) and longer.removesuffix(shorter) in _NEGATIONS
                if (
                    score >= values.RESEMBLANCE
                    and not drops
                    and all(values.is_part_of(w, name) or w in name for w in kept)
                ):
                    scored.append((-score, first, last, name + rest))
    return [(first, last, text) for _score, first, last, text in sorted(set(scored))[:MAX_CHOICES]]


def _specified(parsed: Parsed, language: Language, today: date) -> Iterator[str]:
    """Yield the message with a word made exact, or with what it leaves unsaid."""
    scanner = parsed.scanner
    typed = [each[0] for each in scanner.typed]
    for word in scanner.said(TokenType.VALUE, TokenType.METRIC, TokenType.DIMENSION, TokenType.PART):
        places = [place for place, (_typed, start, _end) in enumerate(scanner.typed) if word.start <= start < word.end]
        first, last = places[0], places[-1]
        cut = max(len(typed[last]) - (scanner.typed[last][2] - word.end), 0)
        stem = typed[last][:cut].rstrip("?.!")
        said, rest = " ".join([*typed[first:last], stem]), typed[last][len(stem) :]
        if word.token.role is TokenType.PART:
            texts = [language.question["part"].format(part=said, year=today.year - back) for back in (0, 1)]
        elif len(word.token.meaning) < 2:
            continue
        elif word.token.role is TokenType.VALUE:
            dimensions = [each.dimension for each in word.token.meaning if isinstance(each, Filter)]
            texts = [f"{said} {language.names([each.name, *each.synonyms])[0]}" for each in dimensions]
        else:
            texts = [language.names([each.name, *each.synonyms])[0] for each in word.token.meaning]
        yield from (" ".join([*typed[:first], text + rest, *typed[last + 1 :]]) for text in texts)
    if all(word.token.implied for word in scanner.said(TokenType.METRIC)) and scanner.said(
        TokenType.TOP, TokenType.MOST
    ):  # "top 5 customers": by what?
        for name in _metric_names(scanner, language):
            yield language.question["ranked_by"].format(question=scanner.message.rstrip("?.! "), metric=name)
    if len(sources := {each.source.name for each in parsed.readings.queries}) > 1:
        for source in sorted(sources):
            parts = [scanner.message.rstrip("?.! "), language.question["source"].format(source)]
            yield " ".join(reversed(parts) if language.script else parts)


def _choices(
    access: Access,
    parsed: Parsed,
    rewritten: Iterator[str],
    stored: Sequence[values.Stored],
    language: str,
    today: date,
) -> list[str]:
    lexicon = parsed.scanner.lexicon
    readings = sorted((each for each in parsed.readings.queries if isinstance(each, MetricQuery)), key=_order)
    readings = [replace(q, dimensions=(*q.dimensions, *(f.dimension for f in namesakes(q, lexicon)))) for q in readings]
    worded = offer(access, readings, language, lexicon, MAX_CHOICES)
    if readings and len(worded) == min(len(parsed.readings.queries), MAX_CHOICES):
        return worded
    found: dict[Query, str] = {}
    refined: list[MetricQuery] = []
    for text in islice(rewritten, _MAX_TRIED):
        scanner = Scanner(text, lexicon, today)
        if named := values.exact(scanner, scanner.unknown(), stored):
            scanner = Scanner(text, lexicon := lexicon.with_values(named, values.shared(stored)), today)
        if certified := only_reading(access, scanner, today):
            found.setdefault(certified.query, text)
        else:  # a choice must stand alone, as the next message follows the decline
            others = read(scanner, today, parsed.previous).queries
            refined += sorted((each for each in others if isinstance(each, MetricQuery)), key=_order)
    choices = list(found.values()) or offer(access, refined, language, lexicon, MAX_CHOICES)
    return (choices or worded)[:MAX_CHOICES]


def _order(query: MetricQuery) -> str:
    return str(
        ([each.name for each in query.metrics], [each.name for each in query.reached], query.grain, query.period)
    )
