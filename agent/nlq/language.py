"""The words that belong to a language rather than to a catalog: one file each, in `languages/`."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from catalog.info import DimensionInfo, EntityInfo, MetricInfo, SourceInfo, TermInfo, derived
from catalog.semantic.calendar import Grain
from catalog.semantic.compiler import Label
from catalog.text.normalize import is_plural, plural, spell, squeeze


@dataclass(frozen=True, eq=False)
class Language:
    script: str  # a pattern that finds its letters; empty for the language of all other text
    counting: str  # a pattern that finds the names of metrics that count things
    counted: Sequence[str]  # patterns that find, in such a name, the noun that is counted
    verb_forms: Mapping[str, str]  # a pattern for such a noun -> its verb
    never_values: Sequence[str]  # words that ask for what no metric gives, even if a record bears that name
    pointing: str  # a pattern that finds the words that point at the answer before
    elliptical: str  # a pattern that finds a question that is cut short, as one that follows another is
    unclear: str  # a pattern that finds phrases that mean more than their words do
    endings: Mapping[str, str]  # what `{name}` stands for in a word
    variants: Mapping[str, str]  # a pattern for a name -> other ways to say that name
    concepts: Mapping[str, str]  # patterns for the names of what verbs are about, such as revenue
    words: Mapping[str, list[str]]
    verbs: Mapping[str, list[str]]
    particles: Mapping[str, list[str]]
    ranks: Mapping[str, Mapping[str, list[str]]]
    bounds: Mapping[str, Mapping[str, list[str]]]
    times: Mapping[str, Mapping[str, list[str]]]
    date_parts: Mapping[str, list[str]]
    weekdays: Mapping[str, list[str]]
    places: Mapping[str, str]  # a place as databases usually spell it -> its other names
    numbers: Mapping[str, Any]
    dates: Mapping[str, Any]
    answer: Mapping[str, str]
    states: Mapping[str, str]
    question: Mapping[str, str]
    gaps: Mapping[str, Any]
    why: Mapping[str, Any]

    def forms(self, patterns: Iterable[str]) -> Iterator[str]:
        """Spell out each choice and each ending."""
        return expand(pattern.format_map(self.endings) for pattern in patterns)

    def names(self, names: Iterable[str]) -> list[str]:
        """Return those that are in this language, or all of them if none is."""
        names = list(names)
        return [name for name in names if language_of(name) is self] or names

    def label(self, thing: MetricInfo | DimensionInfo, source: SourceInfo) -> str:
        """Return what to call it: a name in this language, but no synonym that another on its table shares."""
        if isinstance(thing, MetricInfo) and thing.ratio:
            return " / ".join(self.label(each, source) for each in thing.ratio)
        if isinstance(thing, DimensionInfo) and thing.name in self.date_parts and not thing.table_id:
            return self.answer[thing.name]
        peers: Sequence[MetricInfo | DimensionInfo]
        peers = source.metrics if isinstance(thing, MetricInfo) else source.dimensions
        others = [peer for peer in peers if peer.table_id == thing.table_id and peer.id != thing.id]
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

    def term_label(self, term: TermInfo) -> str:
        return self.names([term.name, *term.synonyms])[0]

    def value_label(self, dimension: DimensionInfo, value: str) -> str:
        names = dimension.values.get(value, ())
        return self.names([value, *names] if sum(map(str.islower, value)) > 2 else [*names, value])[0]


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


@derived(maxsize=16384)
def is_a(thing: MetricInfo | DimensionInfo, concept: str) -> bool:
    """Whether one of its names is what people usually call that concept."""
    names = (thing.name, *thing.synonyms)
    return any(re.fullmatch(language_of(name).concepts[concept], name, re.IGNORECASE) for name in names)


def units_of(metric: MetricInfo) -> set[str]:
    """Return the units that its names, description or format mention, or else its SQL: "minutes" for `wait_minutes`."""
    for text in (" ".join([metric.name, *metric.synonyms, metric.description, metric.format.unit]), metric.aggregate):
        found = {
            unit
            for language in LANGUAGES.values()
            for unit, pattern in language.numbers["measures"].items()
            if re.search(pattern, text.replace("_", " "), re.IGNORECASE)
        }
        if found or re.search(r"[*/]", metric.aggregate):  # arithmetic may convert the column's unit
            return found
    return set()


def counted_nouns(metric: MetricInfo) -> set[str]:
    """Return the spellings of what it would count, singular and plural: "customer" for "number of customers"."""
    nouns = set()
    for name in (metric.name, *metric.synonyms):
        for pattern in language_of(name).counted:
            if found := re.fullmatch(pattern, name, re.IGNORECASE):
                noun = spell(found[1]).text
                nouns |= {plural(noun), re.sub("s$", "", re.sub("ies$", "y", noun)) if is_plural(noun) else noun}
    return nouns


def counted_verbs(nouns: Iterable[str]) -> set[str]:
    """Return the verbs of the events that these nouns name: "rented" for "rentals"."""
    forms = ((noun, *form) for noun in nouns for form in language_of(noun).verb_forms.items())
    return {found.expand(verb) for noun, pattern, verb in forms if (found := re.fullmatch(pattern, noun))}


def _places() -> dict[str, list[str]]:
    places: dict[str, list[str]] = defaultdict(list)
    for language in LANGUAGES.values():
        for place, others in language.places.items():
            places[place] += expand([others])
    return {squeeze(name): [place, *others] for place, others in places.items() for name in (place, *others)}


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


PLACES = _places()  # by each name of a place, all of its names
