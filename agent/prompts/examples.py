"""The examples' part of a prompt. They are evidence for the model, and are never run to answer."""

from collections.abc import Iterator
from dataclasses import replace

from agent.prompts import tokens
from agent.prompts.evidence import Citation, Evidence, Inquiry
from fewshot.retrieval import Candidate, candidates
from fewshot.showing import Shown, Why

MOST = 3
HEADING = "## Approved examples (follow their conventions, but write new SQL for this question's own dates and values)"


def section(inquiry: Inquiry, budget: int) -> Evidence:
    chosen = []
    for candidate in judge(inquiry, budget):
        if isinstance(candidate.outcome, Shown):
            chosen.append(candidate.outcome)
            if len(chosen) == MOST:
                break
    if not chosen:
        return Evidence()
    return Evidence(
        text="\n".join([HEADING, *map(_text, chosen)]),
        tables=[table for example in chosen for table in example.tables],
        citations=list(map(citation, chosen)),
        fingerprint=inquiry.access.fingerprint(table for example in chosen for table in example.needs),
        level=max(example.level for example in chosen),
    )


def judge(inquiry: Inquiry, budget: int) -> Iterator[Candidate]:
    """Each candidate is in the prompt if its outcome is `Shown`."""
    places, budget = MOST, budget - tokens.count(HEADING)
    for candidate in candidates(inquiry.access, inquiry.question, inquiry.source, inquiry.target):
        if isinstance(example := candidate.outcome, Shown):
            if example.level > (inquiry.values_up_to if example.has_values else inquiry.ceiling):
                candidate = replace(candidate, outcome=Why.CEILING)
            elif not places:
                candidate = replace(candidate, outcome=Why.OUTRANKED)
            elif (cost := tokens.count(_text(example))) > budget:
                candidate = replace(candidate, outcome=Why.NO_ROOM)
            else:
                places, budget = places - 1, budget - cost
        yield candidate


def citation(example: Shown) -> Citation:
    return Citation(kind="example", title=example.question, link=example.link)


def _text(example: Shown) -> str:
    roles = ", ".join(f"{table} is {role}" for table, role in example.roles.items())
    lines = {
        "Question": example.question,
        "Note": " ".join(example.note.split()),
        "Roles": roles,
        f"SQL ({example.source})": example.sql,
    }
    return "".join(f"\n{label}: {text}" for label, text in lines.items() if text)
