"""Finds the approved examples that are like a question, among those that the asker may see."""

import math
import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice

from django.utils.translation import gettext as _

from catalog.errors import NotFound
from catalog.info import EntityInfo, derived
from catalog.search import Index
from catalog.text.normalize import fold
from catalog.text.words import terms
from fewshot.examples.selectors import ExampleInfo, ExclusionReason, VisibleExample, entity_names, examples_of, show
from fewshot.models import EvaluationCase, Example, ExampleSettings
from fewshot.question_key import normalise
from governance.access import Access


@dataclass(frozen=True)
class Match(VisibleExample):
    similarity: float


@dataclass(frozen=True)
class Candidate:
    id: int
    similarity: float
    outcome: VisibleExample | ExclusionReason


@dataclass(frozen=True)
class Withheld:
    """What is kept from a question that is being evaluated: each example with its words or its key's SQL."""

    case: EvaluationCase
    everything: bool = False

    def covers(self, access: Access, example: ExampleInfo, shown: VisibleExample | ExclusionReason) -> bool:
        forms = [(example.question, example.analysis.text)]
        if isinstance(shown, VisibleExample):  # as it reads once it is applied to another entity
            forms.append((shown.question, shown.sql))
        asked = {normalise(text, access.terms) for text in (self.case.question, self.case.message)}
        keys = list(map(_spelling, self.case.gold_sql))
        return self.everything or any(
            normalise(question, access.terms) in asked or _spelling(sql) in keys for question, sql in forms
        )


withheld: ContextVar[Withheld | None] = ContextVar("withheld", default=None)


@dataclass(frozen=True)
class _Shelf:
    texts: dict[ExampleInfo, str]
    index: Index[ExampleInfo]
    threshold: float


def nearest_examples(access: Access, question: str, source: str = "", limit: int = 3) -> list[Match]:
    """Return those above the threshold, best first, each applied to the entity that the question names."""
    matches = (
        Match(**vars(each.outcome), similarity=each.similarity)
        for each in candidates(access, question, source)
        if isinstance(each.outcome, VisibleExample)
    )
    return list(islice(matches, limit))


def candidates(
    access: Access, question: str, source: str = "", target: EntityInfo | None = None
) -> Iterator[Candidate]:
    """Judge each that the search finds, best first."""
    shelf = _shelf(access)
    if not shelf.texts:
        return
    query = _without_entities(access, question)
    named = {
        name: [target] if target else [e for found in entity_names(known).mentions(question) for e in found.items]
        for name, known in access.sources.items()
    }
    for hit in shelf.index.search(query):
        example = hit.item
        similarity = _shared_words(query, shelf.texts[example]) if hit.similarity is None else hit.similarity
        if source and example.source.name != source:
            yield Candidate(example.id, similarity, ExclusionReason.OTHER_SOURCE)
        elif round(similarity, 4) < shelf.threshold:
            yield Candidate(example.id, similarity, ExclusionReason.UNLIKE)
        else:
            shown = show(access, example, named[example.source.name])
            if not ((kept := withheld.get()) and kept.covers(access, example, shown)):
                yield Candidate(example.id, similarity, shown)


def open_example(access: Access, pk: int, entity: str = "") -> VisibleExample:
    for name, policy in access.policies.items():
        example = examples_of(policy.source).get(pk)
        wanted = [each for each in access.sources[name].entities if each.key == entity]
        usable = example and example.state == Example.State.APPROVED and (wanted or not entity)
        if example and usable and isinstance(shown := show(access, example, wanted), VisibleExample):
            return shown
    raise NotFound(_("This example is no longer in use, or is not available to you."), code="unknown_example")


@derived(maxsize=128)
def _shelf(access: Access) -> _Shelf:
    texts = {
        example: _without_entities(access, shown.question)
        for policy in access.policies.values()
        for example in examples_of(policy.source).values()
        if example.state == Example.State.APPROVED and isinstance(shown := show(access, example, []), VisibleExample)
    }
    return _Shelf(texts, Index(texts), ExampleSettings.current().threshold if texts else 1)


def _without_entities(access: Access, text: str) -> str:
    """Two questions are alike by what they ask, not by which entity they ask it of."""
    for source in access.sources.values():
        for mention in reversed(entity_names(source).mentions(text)):
            text = fold(text)
            text = f"{text[: mention.start]}_{text[mention.end :]}"
    return text


def _spelling(sql: str) -> list[str]:
    """SQL without what may differ between two copies of it: case, spacing, quotes, comments and AS."""
    parts = re.findall(r"(?s)--[^\n]*|/\*.*?\*/|('[^']*'|\w+|[^\s\"`;])", sql.casefold())
    return [part for part in parts if part not in ("", "as")]


def _shared_words(first: str, second: str) -> float:
    """The cosine of two sets of words, numbers aside, so that one threshold serves with and without embeddings."""
    one, other = ({term for term in terms(text) if not term.isdigit()} for text in (first, second))
    return len(one & other) / math.sqrt(len(one) * len(other)) if one and other else 0
