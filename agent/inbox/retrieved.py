"""What the searches found for a prompt, with their scores."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, TypedDict

from agent.prompts import examples
from agent.prompts.evidence import Evidence, Inquiry
from agent.prompts.grounding import SECTION_SHARE
from catalog.search import Hit
from catalog.search.tables import RANKED, table_search
from catalog.search.terms import term_search
from fewshot.library import examples_of
from fewshot.showing import Shown, Why, show

TABLES, TERMS, EXAMPLES = 20, 20, 8


class Found(TypedDict):
    kind: str  # table, term or example
    need: str  # as in a `Part`
    name: str
    similarity: float | None
    keywords: float | None  # BM25
    left_out: str  # a `Why`, or empty if it is in the prompt


def retrieved(inquiry: Inquiry, evidence: Evidence, budget: int) -> list[Found]:
    used = {need for part in evidence.parts for need in part["needs"]}
    return [
        *islice(_tables(inquiry, [part["table"] for part in evidence.parts if part["table"]]), TABLES),
        *islice(_terms(inquiry, used), TERMS),
        *islice(_examples(inquiry, int(budget * SECTION_SHARE)), EXAMPLES),
    ]


def _tables(inquiry: Inquiry, described: list[int]) -> Iterator[Found]:
    search = table_search(tuple(inquiry.sources), inquiry.access.terms)
    hits = {hit.item: hit for hit in search.index.search(inquiry.question, RANKED)}
    for pk in dict.fromkeys([*(pk for pk, hit in hits.items() if hit.related), *described]):
        source, table = search.tables[pk]
        name = f"{source.name}: {source.short_name(table)}"
        yield _found("table", str(pk), name, hits.get(pk), "" if pk in described else Why.NO_ROOM.value)


def _terms(inquiry: Inquiry, used: set[str]) -> Iterator[Found]:
    if terms := [term for term in inquiry.access.terms if f"term:{term.id}" in used]:
        hits = {hit.item.id: hit for hit in term_search(inquiry.access.terms).index.search(inquiry.question)}
        for term in terms:
            yield _found("term", f"term:{term.id}", term.name, hits.get(term.id), "")


def _examples(inquiry: Inquiry, budget: int) -> Iterator[Found]:
    sources = [policy.source for policy in inquiry.access.policies.values()]
    for candidate in examples.judge(inquiry, budget):
        example = next(filter(None, (examples_of(source).get(candidate.id) for source in sources)))
        if isinstance(shown := show(inquiry.access, example, []), Shown):
            why = "" if isinstance(candidate.outcome, Shown) else candidate.outcome.value
            found = _found("example", f"example:{candidate.id}", shown.question, None, why)
            found["similarity"] = round(candidate.similarity, 3)
            yield found


def _found(kind: str, need: str, name: str, hit: Hit[Any] | None, left_out: str) -> Found:
    similarity = None if hit is None or hit.similarity is None else round(hit.similarity, 3)
    keywords = round(hit.bm25, 3) if hit else None
    return Found(kind=kind, need=need, name=name, similarity=similarity, keywords=keywords, left_out=left_out)
