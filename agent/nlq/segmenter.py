"""Step 1: cut a question into typed tokens, in every way that leaves nothing over."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from agent.nlq.dates import DateReader
from agent.nlq.grammar import FITS
from agent.nlq.lexicon import COUNTERS, PARTICLES, WORDS, Lexicon, Role, Token
from catalog.semantic.query import MAX_RANK
from catalog.text.normalize import FULL_STOPS, plain_forms, spell

MAX_LENGTH = 300  # characters; nothing made only of vocabulary is longer
MAX_SEGMENTATIONS = 200

_NUMBER = re.compile(r"[1-9]\d{0,3}")
_YEAR_OR_COUNT = re.compile(r" ?\d{4}")
_LONGEST_PARTICLE = max(map(len, PARTICLES))
_NAMES = {Role.METRIC, Role.DIMENSION, Role.VALUE, Role.SOURCE, Role.PATH, Role.ENTITY, Role.KIND}
_SLIGHT = {Role.FILLER, Role.WITH, Role.LISTING, Role.DATA, *FITS}


class Word(NamedTuple):
    start: int
    end: int
    token: Token


class Scanner:
    """Finds the words of one question."""

    def __init__(self, message: str, lexicon: Lexicon, today: date) -> None:
        spelled = spell(message)
        self.text = spelled.text.rstrip(FULL_STOPS + "~")
        self.gaps, self.cuts = spelled.gaps, spelled.cuts()
        self.lexicon = lexicon
        self.dates = DateReader(self.text, today, next((each.calendar for each in lexicon.sources.values()), None))
        capitals = re.findall(r"[A-Z]+(?![a-z])", plain_forms(message))
        self.uncapitalised = lexicon.codes - set(map(str.lower, capitals))

    def words_at(self, start: int) -> list[Word]:
        return [Word(start, end, token) for end, token in self._candidates(start) if end in self.cuts]

    def is_attached(self, start: int) -> bool:
        return start not in self.gaps and self.text[start - 1] != " "

    def cuts_a_name(self, word: Word) -> bool:
        inner = (each for start in range(word.start + 1, word.end) for each in self.words_at(start))
        return any(each.token.role in _NAMES and each.end > word.end for each in inner)

    def _candidates(self, start: int) -> Iterator[tuple[int, Token]]:
        text, lexicon = self.text, self.lexicon
        for end in range(start + 1, min(len(text), start + lexicon.longest) + 1):
            piece = text[start:end]
            for token in WORDS.get(piece, ()):
                # In "top 2000 customers", 2000 is no year.
                if not (token.role in (Role.TOP, Role.MOST) and _YEAR_OR_COUNT.match(text, end)):
                    yield end, token
            if piece in lexicon.names and piece not in self.uncapitalised:
                # A syllable that stands alone may be a negation: "안 산" (did not buy) is not the city 안산.
                detached = start + 1 in self.gaps and len(piece) > 1 and piece not in lexicon.split_first
                yield from ((end, token) for token in lexicon.names[piece] if not detached)
        if (number := _NUMBER.match(text, start)) and int(number[0]) <= MAX_RANK:
            for counter, token in COUNTERS.items():
                if text.startswith(counter, number.end()):
                    yield number.end() + len(counter), token._replace(meaning=int(number[0]))
        for end, period in self.dates.at(start):
            yield end, Token(Role.PERIOD, period)

    def endings(self, word: Word) -> Iterator[tuple[int, tuple[Token, ...]]]:
        """Yield where the next word may start, with the tokens up to there: this word, alone or with a particle."""
        end = word.end
        tokens = () if word.token.role is Role.FILLER else (word.token,)
        yield end + self.text.startswith(" ", end), tokens
        if end not in self.gaps and word.token.role is not Role.NUMBER:  # 5만 is 50,000
            for stop in range(end + 1, min(len(self.text), end + _LONGEST_PARTICLE) + 1):
                for particle in PARTICLES.get(self.text[end:stop], ()):
                    yield stop, tokens if particle.role is Role.FILLER else (*tokens, particle)


def segment(message: str, lexicon: Lexicon, today: date) -> set[tuple[Token, ...]]:
    """Return every segmentation, without its fillers; none if there are too many to weigh."""
    if len(message) > MAX_LENGTH:
        return set()
    scanner = Scanner(message, lexicon, today)
    reached: dict[int, set[tuple[Token, ...]]] = defaultdict(set, {0: {()}})
    name_end = 0
    for start in range(len(scanner.text)):
        if start not in reached:
            continue
        if len(reached[start]) > MAX_SEGMENTATIONS:
            return set()
        words = scanner.words_at(start)
        own_name_end = max((word.end for word in words if word.token.role in _NAMES), default=0)
        for word in words:
            # A steward's "order total" is that name, and not "order" beside a word that adds nothing.
            if word.token.role in _SLIGHT and (word.end <= name_end or word.end < own_name_end):
                continue
            # "3개 국가" is not "3개국" with a particle, which would lose the grouping.
            if word.token.role is Role.COUNTED_THINGS and scanner.cuts_a_name(word):
                continue
            befores = reached[start]
            if word.token.role is Role.VALUE and scanner.is_attached(start):  # "매출이란?" does not ask about Iran
                befores = {before for before in befores if not before or before[-1].role is not Role.METRIC}
            for end, tokens in scanner.endings(word):
                reached[end].update(before + tokens for before in befores)
        name_end = max(name_end, own_name_end)
    return reached[len(scanner.text)]
