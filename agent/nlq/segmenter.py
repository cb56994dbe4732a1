"""Step 1: cut a question into typed tokens, in every way that leaves nothing over."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from agent.nlq.dates import DateReader, Part
from agent.nlq.language import LANGUAGES, is_a
from agent.nlq.lexicon import COUNTERS, MEANINGS, PARTICLES, Lexicon
from agent.nlq.tokens import NAMES, Token, TokenType
from catalog.text.normalize import FULL_STOPS, plain_forms, spell

MAX_LENGTH = 300  # characters; nothing made only of vocabulary is longer
MAX_TOKENS = 32
MAX_SEGMENTATIONS = 100

Segmentation = tuple[Token, ...]

# A segmentation with fewer tokens is tried first, so that a steward's "customer count" is that name.
_COST, _IMPLIED_COST, _SLACK = 10, 11, 13
# What "for", "from" or "to" costs together with a value.
_BEFORE_A_PLACE = {TokenType.FILLER: _COST, TokenType.ORIGIN: 2 * _COST, TokenType.TO: 2 * _COST}
_SCALES = {word: scale for each in LANGUAGES.values() for word, scale in each.numbers["scales"].items()}
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₩": "KRW"}
_DIGITS = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|[1-9]\d{0,14}|0(?!\d))(?:\.\d{1,6})?"
_SCALE = "|".join(sorted(_SCALES, key=len, reverse=True))
_NUMBER = re.compile(rf"([{''.join(_CURRENCIES)}])?({_DIGITS})(?: ?({_SCALE})(?![a-z]))?")
_MYRIAD = 10_000
_LESSER = re.compile(rf" ?([1-9]\d{{0,3}})({_SCALE})(?![a-z])")
_YEAR_OR_COUNT = re.compile(r" ?\d{4}")
_LONGEST_PARTICLE = max(map(len, PARTICLES))
_SLIGHT = {
    TokenType.FILLER,
    TokenType.WITH,
    TokenType.LISTING,
    TokenType.WHICH,
    TokenType.DATA,
    TokenType.TOTAL_OF,
    TokenType.SUM_OF,
    TokenType.SUM,
    TokenType.NEW,
}


class Word(NamedTuple):
    start: int
    end: int
    token: Token


class Edge(NamedTuple):
    """A word, with its particle if it has one."""

    word: Word
    next: int
    tokens: Segmentation
    cost: int


class Scanner:
    """Finds the words of one question."""

    def __init__(self, message: str, lexicon: Lexicon, today: date) -> None:
        self.message = message if len(message) <= MAX_LENGTH else ""
        spelled = spell(self.message)
        self.text = spelled.text.rstrip(FULL_STOPS + "~")
        self.gaps, self.cuts = spelled.gaps, spelled.cuts()
        self.lexicon = lexicon
        self.dates = DateReader(self.text, today, lexicon.calendar)
        self.capitals = set(map(str.lower, re.findall(r"[A-Z]+(?![a-z])", plain_forms(self.message))))
        self.uncapitalised = lexicon.codes - self.capitals

    @cached_property
    def words(self) -> dict[int, list[Word]]:
        starts = (start for start in sorted(self.cuts) if self.text[start : start + 1].strip())
        return {start: self._words_at(start) for start in starts}

    def _words_at(self, start: int) -> list[Word]:
        words = [Word(start, end, token) for end, token in self._candidates(start) if end in self.cuts]
        # "The previous month" counts from the month that is being talked about, if there is one.
        earlier = {word.end for word in words if word.token.role is TokenType.EARLIER}
        return [word for word in words if word.token.role is not TokenType.PERIOD or word.end not in earlier]

    def _candidates(self, start: int) -> Iterator[tuple[int, Token]]:
        text, lexicon = self.text, self.lexicon
        for end in range(start + 1, min(len(text), start + lexicon.longest) + 1):
            piece = text[start:end]
            names = lexicon.names.get(piece, ()) if piece not in self.uncapitalised else ()
            # A syllable that stands alone may be a negation: "안 산" (did not buy) is not the city 안산.
            if names and start + 1 in self.gaps and len(piece) > 1 and piece not in lexicon.split_first:
                names = ()
            yield from ((end, token) for token in names)
            for token in MEANINGS.get(piece, ()):
                # In "top 2000 customers", 2000 is no year.
                if token.role in (TokenType.TOP, TokenType.MOST) and _YEAR_OR_COUNT.match(text, end):
                    continue
                if token.role is TokenType.AND and piece == "+" and text[:start].rstrip()[-1:].isdigit():
                    continue  # "2024+" is no list
                if not any(name.role is token.role or token.role is TokenType.UNITS for name in names):
                    yield end, token
        yield from self._numbers(start)
        for end, when in self.dates.at(start):
            yield end, Token(TokenType.PART if isinstance(when, Part) else TokenType.PERIOD, when)

    def _numbers(self, start: int) -> Iterator[tuple[int, Token]]:
        if not (found := _NUMBER.match(self.text, start)):
            return
        sign, digits, scale = found.groups()
        number = Decimal(digits.replace(",", "")) * _SCALES.get(scale, 1)
        last = number
        while scale and (more := _LESSER.match(self.text, found.end())):  # 1만 5천
            if _SCALES[scale] < _MYRIAD <= _SCALES[more[2]] < 1000 * _MYRIAD:  # in 1천5백만, 만 multiplies both
                number += last * (_MYRIAD - 1)
            elif _SCALES[more[2]] >= _SCALES[scale]:
                break
            found, scale, last = more, more[2], Decimal(more[1]) * _SCALES[more[2]]
            number += last
        if scale and _SCALES[scale] < _MYRIAD and number - last >= _MYRIAD**2:
            return  # 1억 5천 may leave out its 만
        if sign:
            yield found.end(), Token(TokenType.NUMBER, number, unit=_CURRENCIES[sign])
            return
        for counter, token in COUNTERS.items():
            if not counter and self.text.startswith("%", found.end()):
                continue  # "top 5%" is no top 5
            for written in {counter, f" {counter}"} if counter else {""}:
                if self.text.startswith(written, found.end()):
                    yield found.end() + len(written), token._replace(meaning=number)

    @cached_property
    def edges(self) -> dict[int, list[Edge]]:
        edges, name_end, counter_ends = {}, 0, set[int]()
        for start, words in self.words.items():
            own_name_end = max((word.end for word in words if word.token.role in NAMES), default=0)
            edges[start] = [
                edge
                for word in words
                # A steward's "order total" is that name, and not "order" beside a word that adds nothing.
                if not (word.token.role in _SLIGHT and (word.end <= name_end or word.end < own_name_end))
                # In "3곳" and "몇 곳", 곳 says what is counted.
                if not (word.token.role is TokenType.FILLER and word.end in counter_ends)
                # "Make it monthly" is not about making money.
                if not (word.token.role is TokenType.VERB and any(each.token.role is TokenType.AGAIN for each in words))
                # "3개 국가" is not "3개국" with a particle, which would lose the grouping.
                if not (word.token.things and self._cuts_a_name(word))
                for edge in self._endings(word)
            ]
            counter_ends |= {word.end for word in words if word.token.things or word.token.role is TokenType.COUNT}
            if start == 0 or not self._is_attached(start):
                name_end = max(name_end, own_name_end)
        return edges

    def _is_attached(self, start: int) -> bool:
        return start not in self.gaps and self.text[start - 1] != " "

    def _cuts_a_name(self, word: Word) -> bool:
        inner = (each for start in range(word.start + 1, word.end) for each in self.words.get(start, ()))
        return any(each.token.role in NAMES and each.end > word.end for each in inner)

    def _endings(self, word: Word) -> Iterator[Edge]:
        end, token = word.end, word.token
        tokens = () if token.role is TokenType.FILLER else (token,)
        # A filler that is also a name, as IN may be, is no simpler than the name.
        weighs = tokens or any(each.end == end and each.token.role in NAMES for each in self.words[word.start])
        cost = (_IMPLIED_COST if token.implied else _COST) if weighs else 0
        if not weighs and (name := self._value_at_the_end(word)):
            # "Show US sales" names the country, and "sales from us" may: so it costs what its two words would.
            if name in self.capitals:
                return
            if word.start:  # a question may begin with "show us"
                leads = (each.token.role for each in self.words[word.start] if each.end < end)
                cost = max((_BEFORE_A_PLACE.get(role, 0) for role in leads), default=0)
        if token.implied and self.text.endswith("per ", 0, word.start) and is_a(token.meaning[0], "population"):
            cost = _COST  # "sales per customer" is as likely to be one figure as a row for each
        if token.role is TokenType.HAVE:  # "do we have" is also three fillers, which would lose it
            cost = -1
        yield Edge(word, self.after_space(end), tokens, cost)
        if end not in self.gaps:
            for stop in range(end + 1, min(len(self.text), end + _LONGEST_PARTICLE) + 1):
                for particle in PARTICLES.get(self.text[end:stop], ()):
                    more = () if particle.role is TokenType.FILLER else (particle,)
                    yield Edge(word, stop, tokens + more, cost + _COST * len(more))

    def _value_at_the_end(self, word: Word) -> str:
        """Return the last word of a phrase, if by itself it is a value."""
        lead, _, last = self.text[word.start : word.end].rpartition(" ")
        alone = self.words.get(word.end - len(last), ()) if lead else ()
        return last if any(each.token.role is TokenType.VALUE and each.end == word.end for each in alone) else ""

    def after_space(self, position: int) -> int:
        return position + self.text.startswith(" ", position)

    def segmentations(self) -> list[list[Segmentation]]:
        """Return them without their fillers, in tiers from the simplest; none if there are too many to weigh."""
        least = {len(self.text): 0}
        for start, edges in reversed(self.edges.items()):
            if costs := [edge.cost + least[edge.next] for edge in edges if edge.next in least]:
                least[start] = min(costs)
        if not self.text or least.get(0, _COST * MAX_TOKENS) >= _COST * MAX_TOKENS:
            return []
        most = least[0] + _SLACK
        reached: dict[int, dict[Segmentation, int]] = {0: {(): 0}}
        for start, edges in self.edges.items():
            befores = reached.get(start, {})
            if len(befores) > MAX_SEGMENTATIONS:
                return []
            for edge in (edge for edge in edges if befores and edge.next in least):
                attached = edge.word.token.role is TokenType.VALUE and self._is_attached(start)
                for before, cost in befores.items():
                    if attached and before and before[-1].role is TokenType.METRIC:
                        continue  # "매출이란?" does not ask about Iran
                    if cost + edge.cost + least[edge.next] <= most:
                        reached.setdefault(edge.next, {})[before + edge.tokens] = cost + edge.cost
        whole = reached.get(len(self.text), {})
        return [list(tier) for _, tier in groupby(sorted(whole, key=whole.__getitem__), key=whole.__getitem__)]

    @cached_property
    def typed(self) -> list[tuple[str, int, int]]:
        """Each word as it was typed, with its start and end in the text."""
        found, start = [], 0
        for typed in self.message.split():
            end = min(start + len(spell(typed).text), len(self.text))
            found += [(typed, start, end)] * (start < end)
            start = self.after_space(end)
        return found

    def unknown(self) -> list[int]:
        """Return the places in `typed` of the fewest words that keep the question from being cut into tokens."""
        skips = {start: (place, self.after_space(end)) for place, (_, start, end) in enumerate(self.typed)}
        best: dict[int, tuple[int, ...]] = {len(self.text): ()}
        for start, edges in reversed(self.edges.items()):
            ways = [best[edge.next] for edge in edges if edge.next in best]
            if start in skips and skips[start][1] in best:
                ways.append((skips[start][0], *best[skips[start][1]]))
            if ways:
                best[start] = min(ways, key=len)
        return list(best.get(0, range(len(self.typed))))

    def pieced(self) -> list[int]:
        """Return the places in `typed` of those that begin with two words of one syllable, as 대전 and 안산 do."""
        slight = (TokenType.FILLER, TokenType.BY_SUFFIX, TokenType.NUMBER)
        short = {
            start
            for start, words in self.words.items()
            if words and all(word.end == start + 1 and word.token.role not in slight for word in words)
        }
        starts = ((place, start) for place, (typed, start, _) in enumerate(self.typed) if not typed[:2].isascii())
        return [place for place, start in starts if {start, start + 1} <= short and start + 1 not in self.gaps]

    def said(self, *roles: TokenType) -> list[Word]:
        """Return the words of these roles that begin where a typed word does."""
        return [word for _, start, _ in self.typed for word in self.words.get(start, ()) if word.token.role in roles]
