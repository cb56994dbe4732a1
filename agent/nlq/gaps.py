"""The few words of a question that the parser does not know, and the question with known names in their place.

Whoever picks the names, the parser reads the result. So a query has no part that the question did not ask for.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import product
from typing import NamedTuple

from agent.nlq import values
from agent.nlq.language import LANGUAGES, Language, expand, language_of
from agent.nlq.lexicon import MEANINGS
from agent.nlq.questions import Certified, Parsed, only_reading
from agent.nlq.segmenter import Scanner
from agent.nlq.tokens import TokenType
from catalog.info import DimensionInfo, MetricInfo, TermInfo
from catalog.semantic.query import MetricQuery
from catalog.text.normalize import is_plural, plural, spell
from catalog.text.words import terms
from governance.access import Access
from governance.metrics.queries import MetricRunner

MAX_GAPS = 4
MAX_WORDS = 8

# A name of the catalog, a stored value, the key of one of a language's `operators`, or None for words that add nothing.
Meaning = MetricInfo | DimensionInfo | TermInfo | values.Stored | str | None

_PUNCTUATION = ",.?!"
_BY = sorted(
    (word for word, tokens in MEANINGS.items() if tokens[0].role is TokenType.BY_SUFFIX), key=len, reverse=True
)
# They only hint at a metric or a person, and so add nothing once it is named.
_HINTS = {TokenType.VERB, TokenType.HOW_MUCH, TokenType.HOW_FAR, TokenType.MONEY, TokenType.HONORIFIC}
_ANY_QUESTION = {TokenType.FILLER, TokenType.WHO, TokenType.HAVE, TokenType.LISTING}  # they show no metric to be meant
_BEYOND_METRICS = {word for each in LANGUAGES.values() for word in expand(each.gaps["beyond_metrics"])}


class Gap(NamedTuple):
    first: int  # the places of its first and last word in `Scanner.typed`
    last: int
    phrase: str
    ending: str  # a particle or punctuation, which stays


def gaps_in(scanner: Scanner) -> list[Gap]:
    """Return none unless the parser knows enough of the question for the rest to be a few names."""
    places, typed = scanner.unknown(), [each[0] for each in scanner.typed]
    if places and not scanner.said(TokenType.METRIC):  # "spend" and "money" stand for a metric, but do not say which
        vague = {w.start for w in scanner.said(TokenType.VERB, TokenType.MONEY) if w.token.meaning in (None, "spend")}
        places = sorted({*places, *(n for n, (_typed, start, _end) in enumerate(scanner.typed) if start in vague)})
    runs: list[list[int]] = []
    for place in places:
        last = runs[-1][-1] if runs else None
        if last is not None and _ending(typed[last]) in ("", "'s") and typed[last + 1 : place] in ([], ["of"]):
            runs[-1].append(place)
        else:
            runs.append([place])
    gaps = []
    for run in runs:
        text, ending = " ".join(typed[run[0] : run[-1] + 1]), _ending(typed[run[-1]])
        gaps.append(Gap(run[0], run[-1], text.removesuffix(ending), ending))
    known = [n for n in range(len(typed)) if n not in places and _roles(scanner, n) - _ANY_QUESTION]
    known += [gap.last for gap in gaps if gap.ending.startswith(tuple(_BY))]
    # A number or a date that the parser cannot read is nobody's name.
    if not known or len(gaps) > MAX_GAPS or len(places) > MAX_WORDS or any(re.search(r"\d", g.phrase) for g in gaps):
        return []
    return gaps


def _ending(typed: str) -> str:
    word = typed.rstrip(_PUNCTUATION)
    # What is left must be two syllables, or 분야 would lose its 야.
    stems = [each for each in values.stems(word) if len(each) > 1 and word.startswith(each)] or [word]
    stem = min(stems, key=len)
    stem = next((stem.removesuffix(by) for by in _BY if stem.endswith(by) and stem != by), stem)
    return typed[len(stem) :]


def _roles(scanner: Scanner, place: int) -> set[TokenType]:
    """Of the tokens that this typed word is, or is a part of."""
    start = scanner.typed[place][1]
    return {word.token.role for word in scanner.said(*TokenType) if word.start <= start < word.end}


class Filled(NamedTuple):
    question: str
    answer: Certified


def filled(
    access: Access,
    parsed: Parsed,
    gaps: Sequence[Gap],
    meanings: Sequence[Meaning],
    today: date,
    runner: MetricRunner | None = None,
) -> Filled | None:
    """Return the question with these meanings, if they can be what its words say and it then has one reading.

    With a `runner`, a value stands for every dimension that holds it, as it would if the user had typed it.
    """
    scanner, language = parsed.scanner, language_of(parsed.scanner.message)
    if not all(_may_mean(scanner, gap, meaning) for gap, meaning in zip(gaps, meanings, strict=True)):
        return None
    stored = [each for each in meanings if isinstance(each, values.Stored)]
    lexicon = scanner.lexicon
    for each in stored:
        alone = Scanner(each.value.title(), lexicon, today)  # without a capital, "high" is not looked up
        places = range(len(alone.typed))
        found = [each, *(values.look_up(runner, alone, places) if runner else ())]
        filters = values.exact(alone, places, found).get(alone.message, (each.filter,))
        lexicon = lexicon.with_values({each.value: filters}, values.shared(found))
    for text in _rewritten(scanner, gaps, meanings, language):
        answer = only_reading(access, Scanner(text, lexicon, today), today, parsed.previous)
        if answer and not (isinstance(answer.query, MetricQuery) and answer.query.scope):
            return Filled(text, answer)
    return None


def with_each_value(meanings: Sequence[Meaning], stored: Sequence[values.Stored]) -> Iterator[list[Meaning]]:
    """Yield them with one of a dimension's values in its place: "bunny" is a species, and the asker knows which."""
    for place, meaning in enumerate(meanings):
        yield from ([*meanings[:place], each, *meanings[place + 1 :]] for each in stored if each.dimension is meaning)


def _may_mean(scanner: Scanner, gap: Gap, meaning: Meaning) -> bool:
    if meaning is None:  # directly before a noun, it says which ones: "missed visits"
        following = _roles(scanner, gap.last + 1) if gap.last + 1 < len(scanner.typed) else set()
        if not gap.ending and following & {TokenType.METRIC, TokenType.DIMENSION}:
            return False
    return not asks_for_more(gap.phrase, meaning)


def asks_for_more(words: str, meaning: Meaning) -> bool:
    """Whether they name a forecast, a margin or the like, and the meaning does not."""
    own = " ".join([*names_of(meaning), getattr(meaning, "description", "")]).casefold()
    said = words.casefold()
    found = (word for word in _BEYOND_METRICS if re.search(rf"(?<![a-z]){re.escape(word)}(?![a-z])", said))
    return any(word.removesuffix("s") not in own for word in found)


def names_of(meaning: Meaning) -> Sequence[str]:
    if isinstance(meaning, values.Stored):
        return meaning.value, *meaning.dimension.values.get(meaning.value, ())
    if isinstance(meaning, str):
        return (meaning,)
    return (meaning.name, *meaning.synonyms) if meaning else ()


def is_name_of(words: str, meaning: Meaning) -> bool:
    return any(set() < set(terms(name)) == set(terms(words)) for name in names_of(meaning))


def word_for(meaning: Meaning, language: Language) -> str:
    if isinstance(meaning, values.Stored):
        return meaning.value
    if isinstance(meaning, str):
        return language.gaps["operators"][meaning]
    return language.names(names_of(meaning))[0] if meaning else ""


def _rewritten(scanner: Scanner, gaps: Sequence[Gap], meanings: Sequence[Meaning], language: Language) -> Iterator[str]:
    """Yield the message with the meanings in their gaps, and then without the words that those make needless."""
    typed = [each[0] for each in scanner.typed]
    choices = []
    for place, (gap, meaning) in enumerate(zip(gaps, meanings, strict=True)):
        word = word_for(meaning, language)
        if isinstance(meaning, DimensionInfo) and gap.phrase.isascii() and is_plural(spell(gap.phrase).text):
            word = plural(word)
        repeats = isinstance(meaning, MetricInfo | DimensionInfo) and meaning in meanings[:place]
        choices.append([word and word + gap.ending, *[""] * repeats])
    inside = {place for gap in gaps for place in range(gap.first, gap.last + 1)}
    roles = {place: _roles(scanner, place) - {TokenType.FILLER} for place in range(len(typed)) if place not in inside}
    # But "paid" and "used" may say which rows are meant, and "shipped" which date.
    telling = {w.start for w in scanner.said(TokenType.VERB) if w.token.meaning in ("spend", "use") or w.token.columns}
    hints = {n for n, found in roles.items() if found and found <= _HINTS and scanner.typed[n][1] not in telling}
    beside = {n for gap, meaning in zip(gaps, meanings, strict=True) if meaning for n in (gap.first - 1, gap.last + 1)}
    omissions = [set(), beside & hints, hints] if any(meanings) else [set[int]()]
    texts = []
    for omitted, chosen in product(omissions, product(*choices)):
        words = ["" if place in omitted | inside else word for place, word in enumerate(typed)]
        for gap, word in zip(gaps, chosen, strict=True):
            words[gap.first] = word
        texts.append(" ".join(filter(None, words)))
    yield from dict.fromkeys(texts)
