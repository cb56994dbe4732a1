"""The words that belong to a language rather than to a catalog: one file each, in `languages/`."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from catalog.info import DimensionInfo, EntityInfo, MetricInfo, SourceInfo
from catalog.semantic.calendar import Grain
from catalog.semantic.compiler import Label


@dataclass(frozen=True, eq=False)
class Language:
    script: str  # a pattern that finds its letters; empty for the language of all other text
    counting: str  # a pattern that finds the names of metrics that count things
    variants: Mapping[str, str]  # a pattern for a metric's name -> other ways to say that name
    words: Mapping[str, list[str]]
    particles: Mapping[str, list[str]]
    ranks: Mapping[str, Mapping[str, list[str]]]
    units: Mapping[str, list[str]]
    grains: Mapping[str, list[str]]
    numbers: Mapping[str, Any]
    dates: Mapping[str, Any]
    answer: Mapping[str, str]
    states: Mapping[str, str]
    question: Mapping[str, str]

    def names(self, names: Iterable[str]) -> list[str]:
        """Return those that are in this language, or all of them if none is."""
        names = list(names)
        return [name for name in names if language_of(name) is self] or names

    def label(self, thing: MetricInfo | DimensionInfo, source: SourceInfo) -> str:
        """Return what to call it: a name in this language, but no synonym that another on its table shares."""
        peers: Sequence[MetricInfo | DimensionInfo]
        peers = source.metrics if isinstance(thing, MetricInfo) else source.dimensions
        others = [peer for peer in peers if peer.table_id == thing.table_id and peer is not thing]
        shared = {name for other in others for name in (other.name, *other.synonyms)}
        return self.names([thing.name, *(name for name in thing.synonyms if name not in shared)])[0]

    def labels(self, source: SourceInfo) -> Label:
        """What to call the columns of a result, and the entities in it."""

        def label(thing: MetricInfo | DimensionInfo | EntityInfo | Grain) -> str:
            if isinstance(thing, Grain):
                return self.answer[thing.unit]
            return self.entity_label(thing) if isinstance(thing, EntityInfo) else self.label(thing, source)

        return label

    def entity_label(self, entity: EntityInfo) -> str:
        return self.names([entity.name, *entity.aliases])[0]

    def value_label(self, dimension: DimensionInfo, value: str) -> str:
        return self.names([*dimension.values.get(value, ()), value])[0]


LANGUAGES = {
    path.stem: Language(**tomllib.loads(path.read_text(encoding="utf-8")))
    for path in sorted(Path(__file__).with_name("languages").glob("*.toml"))
}


def language_named(code: str) -> Language:
    return LANGUAGES.get(code.partition("-")[0], LANGUAGES["en"])


def language_of(text: str) -> Language:
    found = (language for language in LANGUAGES.values() if language.script and re.search(language.script, text))
    return next(found, LANGUAGES["en"])


def is_named_as_count(metric: MetricInfo) -> bool:
    return any(re.search(language_of(name).counting, name, re.IGNORECASE) for name in (metric.name, *metric.synonyms))


def variants(name: str) -> Iterator[str]:
    yield name
    for pattern, templates in language_of(name).variants.items():
        if match := re.fullmatch(pattern, name, re.IGNORECASE):
            yield from map(match.expand, expand([templates]))


def expand(patterns: Iterable[str]) -> Iterator[str]:
    """Spell out each choice: `show( me|)` stands for `show me` and `show`."""
    for pattern in patterns:
        parts = re.split(r"\(([^()]*\|[^()]*)\)", pattern)
        choices = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
        yield from map("".join, product(*choices))
