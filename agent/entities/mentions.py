"""Finds the entities that a sentence names, and unknown names in places where an entity is expected."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from django.utils import timezone

from agent.nlq.dates import DateReader
from agent.nlq.lexicon import WORDS
from catalog.info import EntityInfo, EntityKindInfo, SourceInfo, derived
from catalog.search.names import NameIndex
from catalog.text.normalize import ANY_PARTICLE, PARTICLES, decompose, fold, plain_forms, plural, squeeze
from governance.access import Access

RESEMBLANCE = 0.8
SHORTEST_NEAR_NAME = 5  # in letters, a Hangul syllable being two or three: shorter words resemble too much
MAX_NEAR_CHECKS = 60


@dataclass(frozen=True)
class Target:
    source: SourceInfo  # as the asker knows it
    entity: EntityInfo


class Unmatched(NamedTuple):
    name: str
    near: tuple[EntityInfo, ...] = ()  # to suggest, and never to use


class Found(NamedTuple):
    named: list[Target]
    excluded: list[Target]
    kinds: list[EntityKindInfo]  # of which all are asked for
    misses: tuple[Unmatched, ...]


class Tag(StrEnum):
    """What a word is. Each is one character, so that phrases can be stated as regular expressions."""

    ENTITY = "E"
    KIND = "K"
    METRIC = "M"  # on a role
    KNOWN = "w"
    LONGER = "L"  # an entity's name with more to it, as a sequel's is
    UNKNOWN = "x"
    CAPITALISED = "X"
    EVERY = "a"
    PER = "s"
    AND = "&"
    COMMA = ","
    OF = "f"
    POSSESSIVE = "p"
    ARTICLE = "t"
    EXCEPT = "n"
    ASIDE = "z"


class Word(NamedTuple):
    tag: Tag
    start: int
    end: int
    meanings: tuple[Any, ...] = ()


_LISTS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
_WORDS = {word: Tag.KNOWN for phrase in WORDS for word in phrase.split()} | {
    word: Tag[tag.upper()] for tag, words in reversed(_LISTS["words"].items()) for word in words
}
_PARTICLES = {word: Tag[tag.upper()] for word, tag in PARTICLES.items()}
_VERB_ENDINGS = tuple(_LISTS["endings"]["verb"])
_PIECE = re.compile(r"['’]s\b|\w+(?:[-:./]\w+)*|[,&/.?!]")
_WITH_PARTICLE = re.compile(f"(.+?)({ANY_PARTICLE})")
_SEQUEL = re.compile(rf"(?:[ -]?\d| ii+)(?={ANY_PARTICLE}?(?![\w-]|[./:]\d| (?:day|week|month|year)))")
_SUBTITLE = re.compile(r" ([A-Z][a-z]+)")

_EVERY = re.compile("a[ft]*K|Kt?s")
_EXCLUDED = re.compile("nf?E(?:[&,]+E)*|E(?:[&,]+E)*t?z")
_NAME = "[xX]{1,3}(?:t?K)?"
# Where a name must be a target's. Listed with one: "A and B", "B and A". Or said to be of the kind: "the game B".
_LISTED = [
    re.compile(f"(?<=[EL])(?:[&,]+{_NAME})+(?![xXKE])"),
    re.compile(f"(?<![xX])(?:{_NAME}[&,]+)+(?:(?<=&)(?=[EL])|(?=[EL][&,]))"),
    re.compile("(?<=K)(?<!aK)X{1,3}"),
]
# In a question that names a metric on a role and no entity: "B's AU", "AU for B".
_OWNING = re.compile("(?:[xX][&,]+)*(?:X{0,2}[xX])(?=p)|(?<=f)X{1,3}(?:[&,]+X{1,3})*")


class Finder:
    def __init__(self, sources: list[SourceInfo], terms: list[str]) -> None:
        self.targets = [Target(source, entity) for source in sources for entity in source.entities]
        self._by_name: dict[str, dict[Target, None]] = {}
        named: list[tuple[str, tuple[Tag, Any]]] = [(name, (Tag.KNOWN, None)) for name in terms]
        for target in self.targets:
            for name in target.entity.names:
                self._by_name.setdefault(_letters(name), {})[target] = None
                named.append((name, (Tag.ENTITY, target)))
        kinds = {kind for target in self.targets if (kind := target.entity.kind)}
        self._kind_words = tuple(fold(name) for kind in kinds for name in (kind.name, *kind.synonyms))
        for kind in kinds:
            for name in (kind.name, *kind.synonyms):
                named += [(name, (Tag.KIND, kind)), (plural(name), (Tag.KIND, kind))]
                named += [(word + name, (Tag.EVERY, kind)) for word in _LISTS["words"]["every"] if not word.isascii()]
        named += [(name, (tag, None)) for source in sources for tag, name in _other_names(source)]
        self._index = NameIndex(named)

    def exactly(self, name: str) -> list[Target]:
        return list(self._by_name.get(_letters(name), ()))

    def nearest(self, name: str) -> tuple[EntityInfo, ...]:
        near = get_close_matches(_letters(name), self._by_name, cutoff=RESEMBLANCE)
        return tuple(dict.fromkeys(target.entity for each in near for target in self._by_name[each]))

    def find(self, question: str) -> Found:
        # As `fold` spells it, place for place, but with its capitals.
        spaced = " ".join(plain_forms(question).split())
        text = "".join(letter if len(letter.casefold()) == 1 else letter.casefold() for letter in spaced)
        words = list(self._words(text))
        tags = "".join(word.tag for word in words)

        def meanings(tag: Tag, pattern: re.Pattern[str]) -> list[Any]:
            inside = (word for match in pattern.finditer(tags) for word in words[match.start() : match.end()])
            return [meaning for word in inside if word.tag is tag for meaning in word.meanings]

        names = [text[start:end] for start, end in sorted(self._misses(text, words, tags))]
        return Found(
            named=[target for word in words if word.tag is Tag.ENTITY for target in word.meanings],
            excluded=meanings(Tag.ENTITY, _EXCLUDED),
            kinds=meanings(Tag.KIND, _EVERY),
            misses=tuple(Unmatched(name, self.nearest(name)) for name in dict.fromkeys(names)),
        )

    def _words(self, text: str) -> Iterator[Word]:
        folded, position = text.casefold(), 0
        mentions = self._index.mentions(text)
        for mention, following in zip(mentions, [*(each.start for each in mentions[1:]), len(text)], strict=False):
            tag = min((tag for tag, _ in mention.items), key=list(Tag).index)
            meanings = tuple(meaning for own, meaning in mention.items if own is tag)
            start, end = mention.start, mention.end
            extra = _extra(folded[end:following])
            if start < position or (extra and tag is Tag.KNOWN):
                continue
            yield from _plain_words(text, position, start)
            if tag is Tag.EVERY:  # 전체 게임, with or without its space
                yield Word(tag, start, start)
                tag = Tag.KIND
            if tag is Tag.ENTITY and (sequel := _SEQUEL.match(folded, end)):
                tag, end = Tag.LONGER, sequel.end()
            elif tag is Tag.ENTITY and (more := _SUBTITLE.match(text, end, following)) and not _known(more[1].lower()):
                tag, end = Tag.LONGER, more.end()
            elif tag is Tag.ENTITY and extra:
                tag, end = Tag.LONGER, end + len(extra)
            yield Word(tag, start, end, meanings)
            position = end
        yield from _plain_words(text, position, len(text))

    def _misses(self, text: str, words: list[Word], tags: str) -> Iterator[tuple[int, int]]:
        owned = Tag.METRIC in tags and Tag.ENTITY not in tags and not _EVERY.search(tags)
        places = {i for p in [*_LISTED, *[_OWNING] * owned] for m in p.finditer(tags) for i in range(*m.span())}
        # Where names are written with capitals, an English word without one is no name.
        proper = any(text[word.start].isupper() for word in words[1:] if word.tag is Tag.ENTITY)
        places = {
            i
            for i in places
            if tags[i] in "XtK" or (tags[i] == "x" and not (proper and text[words[i].start].isascii()))
        }
        for match in re.finditer("x(?=p)", tags):  # 없는게임의
            word = words[match.start()]
            if text[word.start : word.end].casefold().endswith(self._kind_words) and Tag.ENTITY not in tags:
                places.add(match.start())
        places |= self._resembling(text, words, tags)
        for _, run in groupby(enumerate(sorted(places)), key=lambda pair: pair[1] - pair[0]):
            own = [words[place] for _, place in run]
            if own[0].tag in (Tag.UNKNOWN, Tag.CAPITALISED):
                yield own[0].start, own[-1].end
        yield from ((word.start, word.end) for word in words if word.tag is Tag.LONGER)

    def _resembling(self, text: str, words: list[Word], tags: str) -> set[int]:
        """Return the places of unknown words that, alone or with the next, are nearly an entity's name."""
        places: set[int] = set()
        for match in list(re.finditer("(?=([xX]{1,3}))", tags))[:MAX_NEAR_CHECKS]:
            for last in range(*match.span(1)):
                name = text[words[match.start()].start : words[last].end]
                if match.start() not in places and len(_letters(name)) >= SHORTEST_NEAR_NAME and self.nearest(name):
                    places.update(range(match.start(), last + 1))
        return places


@derived(maxsize=128)
def finder_of(access: Access, source: str) -> Finder:
    sources = [info for name, info in access.sources.items() if source in ("", name)]
    if not any(info.entities for info in sources):
        return Finder([], [])
    return Finder(sources, [name for term in access.terms for name in (term.name, *term.synonyms)])


def _other_names(source: SourceInfo) -> Iterator[tuple[Tag, str]]:
    yield from ((Tag.METRIC, name) for metric in source.role_metrics for name in (metric.name, *metric.synonyms))
    names = [source.name, *(name for path in source.paths for name in (path.name, *path.aliases))]
    names += [name for metric in source.metrics for name in (metric.name, *metric.synonyms)]
    for dimension in source.dimensions:
        names += [dimension.name, *dimension.synonyms]
        names += [name for value, others in dimension.values.items() for name in (value, *others)]
    for table in (source.tables[pk] for entity in source.entities for pk in entity.tables.values()):
        names += [table.name, *table.column_named]
    yield from ((Tag.KNOWN, name) for name in names if len(name) > 1 and fold(name) not in _WORDS)


def _letters(name: str) -> str:
    return decompose(squeeze(name))


def _extra(after: str) -> str:
    """Return the Hangul that a name runs on into, unless that is a particle or another word."""
    tail = re.match("[가-힣]*", after)[0]  # type: ignore[index]
    stem, _ = _split(tail)
    rest = re.sub(f"^{ANY_PARTICLE}", "", stem)
    return "" if tail in _PARTICLES or not rest or _known(stem) or _known(rest) else stem


def _split(word: str) -> tuple[str, str]:
    parts = None if _known(word) else _WITH_PARTICLE.fullmatch(word)
    return (parts[1], parts[2]) if parts else (word, "")


def _known(word: str) -> Tag | None:
    if word in _WORDS:
        return _WORDS[word]
    dated = any(end == len(word) for end, _ in DateReader(word, timezone.localdate()).at(0))
    return Tag.KNOWN if dated or not word[:1].isalpha() else None


def _plain_words(text: str, start: int, end: int) -> Iterator[Word]:
    for piece in _PIECE.finditer(text, start, end):
        word = piece[0].casefold()
        if piece.start() == start > 0 and word in _PARTICLES:
            yield Word(_PARTICLES[word], *piece.span())
            continue
        stem, particle = _split(word)
        cut = piece.start() + len(stem)
        unknown = Tag.CAPITALISED if piece[0][0].isupper() else Tag.UNKNOWN
        yield Word(_known(stem) or (Tag.KNOWN if word.endswith(_VERB_ENDINGS) else unknown), piece.start(), cut)
        if particle:
            yield Word(_PARTICLES[particle], cut, piece.end())
