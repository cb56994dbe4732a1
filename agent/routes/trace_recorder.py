"""Records a turn's trace: what the searches found, what a model was sent, and what each step cost.

The trace is stored with the turn's own writes, never by itself.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypedDict

from agent.entities import plan_scope
from agent.journal.writer import Journal
from agent.llm.budgets import TurnTokens
from agent.models import ChatModel
from agent.models.traces import Trace
from agent.prompts import sections
from agent.prompts.builder import Prompt
from agent.prompts.evidence import Evidence, Inquiry, gathering
from agent.prompts.grounding import SECTION_SHARE
from agent.tool_registry import SQL_TOOL
from catalog.errors import Invalid, NotFound, QueryFailed, Refused
from catalog.search import Hit
from catalog.search.tables import table_search
from catalog.search.terms import term_search
from fewshot.examples.selectors import ExclusionReason, VisibleExample, examples_of, show
from governance.access import On
from governance.gateway import RevealingError

TABLES, TERMS, EXAMPLES = 20, 20, 8


class Found(TypedDict):
    kind: str  # table, term or example
    need: str  # as in a `Part`
    name: str
    similarity: float | None
    keywords: float | None  # BM25
    left_out: str  # a `ExclusionReason`, or empty if it is in the prompt


def retrieved(inquiry: Inquiry, evidence: Evidence, budget: int) -> list[Found]:
    used = {need for part in evidence.parts for need in part["needs"]}
    return [
        *islice(_tables(inquiry, [part["table"] for part in evidence.parts if part["table"]]), TABLES),
        *islice(_terms(inquiry, used), TERMS),
        *islice(_examples(inquiry, int(budget * SECTION_SHARE)), EXAMPLES),
    ]


def _tables(inquiry: Inquiry, described: list[int]) -> Iterator[Found]:
    search = table_search(tuple(inquiry.sources), inquiry.access.terms)
    hits = {hit.item: hit for hit in search.search(inquiry.question)}
    for pk in dict.fromkeys([*(pk for pk, hit in hits.items() if hit.related), *described]):
        source, table = search.tables[pk]
        name = f"{source.name}: {source.short_name(table)}"
        yield _found(
            "table", On.TABLE.key(pk), name, hits.get(pk), "" if pk in described else ExclusionReason.NO_ROOM.value
        )


def _terms(inquiry: Inquiry, used: set[str]) -> Iterator[Found]:
    if terms := [term for term in inquiry.access.terms if On.TERM.key(term.id) in used]:
        hits = {hit.item.id: hit for hit in term_search(inquiry.access.terms).index.search(inquiry.question)}
        for term in terms:
            yield _found("term", On.TERM.key(term.id), term.name, hits.get(term.id), "")


def _examples(inquiry: Inquiry, budget: int) -> Iterator[Found]:
    sources = [policy.source for policy in inquiry.access.policies.values()]
    for candidate in sections.judge(inquiry, budget):
        example = next(filter(None, (examples_of(source).get(candidate.id) for source in sources)))
        if isinstance(shown := show(inquiry.access, example, []), VisibleExample):
            why = "" if isinstance(candidate.outcome, VisibleExample) else candidate.outcome.value
            found = _found("example", On.EXAMPLE.key(candidate.id), shown.question, None, why)
            found["similarity"] = round(candidate.similarity, 3)
            yield found


def _found(kind: str, need: str, name: str, hit: Hit[Any] | None, left_out: str) -> Found:
    similarity = None if hit is None or hit.similarity is None else round(hit.similarity, 3)
    keywords = round(hit.bm25, 3) if hit else None
    return Found(kind=kind, need=need, name=name, similarity=similarity, keywords=keywords, left_out=left_out)


MOST_CHARS = 60_000  # of the question with its page, and of the earlier turns together
ROLES = {"user-prompt": "user", "tool-return": "tool"}


class Recorder:
    """A step is `blind` if the model had been sent no stored value: only the catalog, the question and plain errors."""

    def __init__(self, journal: Journal, prompt: Prompt, model: ChatModel, *, resumed: bool) -> None:
        self._journal, self._prompt, self._model = journal, prompt, str(model)[:200]
        self._trace = Trace.objects.filter(turn=journal.turn).first() if resumed else None
        self._blind = not (resumed or journal.turn.context or prompt.stored.text)
        self._plain = False

    @contextmanager
    def request(self, step: int, tokens: TurnTokens) -> Iterator[None]:
        if not step:
            self._begin()
        # The first step also counts a call that tried to answer from metrics, so that the steps add up to the turn.
        began, spent = time.monotonic(), tokens.spent if step else 0
        try:
            yield
            if self._trace:  # after a failover, it began with another
                self._trace.model = self._model
        finally:
            self._note(began, step=step, model=self._model, tokens=tokens.spent - spent, blind=self._blind)

    @contextmanager
    def call(self, call: str, tool: str) -> Iterator[None]:
        began, self._plain = time.monotonic(), False
        with gathering() as prompts:
            yield
        plain = self._plain and tool == SQL_TOOL  # another tool's error may quote a model that saw more
        self._blind &= plain
        self._note(began, call=call, plain=plain, prompts=prompts)

    def told(self, outcome: object) -> None:
        """A plain error is about the SQL's text, and quotes no stored value."""
        about_sql = isinstance(outcome, QueryFailed | Refused | Invalid | NotFound)
        self._plain = about_sql and not isinstance(outcome, RevealingError)

    def _begin(self) -> None:
        turn, prompt, access = self._journal.turn, self._prompt, self._prompt.inquiry.access
        history = [_spoken(part) for message in prompt.history([]) for part in message.parts]
        self._blind &= not history
        plan = plan_scope(access, turn.message, turn.source)
        self._trace = Trace(
            turn=turn,
            model=self._model,
            plan=plan.as_json() | {"tasks": [], "sources": sorted({each.source.id for each in plan.targets})},
            retrieved=retrieved(prompt.inquiry, prompt.evidence, prompt.budget),
            system=prompt.parts,
            history=_latest(history),
            question=_cut(prompt.question),
            steps=self._trace.steps if self._trace else [],
            fingerprint={On.CATALOG.key(): access.catalog_fingerprint[On.CATALOG.key()]},
        )
        self._journal.defer_write(self._store)

    def _note(self, began: float, **step: Any) -> None:
        if self._trace:
            self._trace.steps.append(step | {"seconds": round(time.monotonic() - began, 3)})
            self._journal.defer_write(self._store)

    def _store(self) -> None:
        assert self._trace
        self._trace.save(update_fields=None if self._trace._state.adding else ["model", "steps"])


def _spoken(part: Any) -> tuple[str, str]:
    text = f"{part.tool_name} {part.args_as_json_str()}" if part.part_kind == "tool-call" else str(part.content)
    return ROLES.get(part.part_kind, "assistant"), text


def _latest(history: list[tuple[str, str]]) -> list[tuple[str, str]]:
    kept: list[tuple[str, str]] = []
    room = MOST_CHARS
    for role, text in reversed(history):
        if (room := room - len(text)) < 0:
            return [(role, "…"), *kept]
        kept.insert(0, (role, text))
    return kept


def _cut(text: str) -> str:
    return text if len(text) <= MOST_CHARS else f"{text[:MOST_CHARS]}…"
