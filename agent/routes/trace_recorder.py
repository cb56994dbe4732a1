"""Notes what a model was sent and what each step cost. It is stored with the turn's own writes, never by itself."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic_ai import ModelMessage

from agent.budgets import TurnTokens
from agent.inbox.inner import gathering
from agent.inbox.retrieved import retrieved
from agent.journal import Journal
from agent.models import ChatModel
from agent.models.traces import Trace
from agent.prompts.builder import Prompt
from agent.scope import plan_scope
from catalog.errors import Invalid, NotFound, QueryFailed, Refused
from governance.gateway import RevealingError
from governance.models.grants import EVERYTHING

MOST_CHARS = 60_000  # of the question with its page, and of the earlier turns together
ROLES = {"user-prompt": "user", "tool-return": "tool"}


class Recorder:
    """A step is `blind` if the model had been sent nothing but the system prompt, the question and plain errors."""

    def __init__(self, journal: Journal, prompt: Prompt, model: ChatModel, *, resumed: bool) -> None:
        self._journal, self._prompt, self._model = journal, prompt, str(model)[:200]
        self._trace = Trace.objects.filter(turn=journal.turn).first() if resumed else None
        self._blind = not resumed and not journal.turn.context
        self._plain = False

    @contextmanager
    def request(self, step: int, messages: Sequence[ModelMessage], tokens: TurnTokens) -> Iterator[None]:
        if not step:
            self._begin(messages)
        began, spent = time.monotonic(), tokens.spent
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
        plain = self._plain and tool == "run_select_query"  # another tool's error may quote a model that saw more
        self._blind &= plain
        self._note(began, call=call, plain=plain, prompts=prompts)

    def told(self, outcome: object) -> None:
        """A plain error is about the SQL's text, and quotes no stored value."""
        about_sql = isinstance(outcome, QueryFailed | Refused | Invalid | NotFound)
        self._plain = about_sql and not isinstance(outcome, RevealingError)

    def _begin(self, messages: Sequence[ModelMessage]) -> None:
        turn, prompt, access = self._journal.turn, self._prompt, self._prompt.inquiry.access
        *history, (_role, question) = (_spoken(part) for message in messages[1:] for part in message.parts)
        self._blind &= not history
        plan = plan_scope(access, turn.message, turn.source)
        self._trace = Trace(
            turn=turn,
            model=self._model,
            plan=plan.as_json() | {"tasks": [], "sources": sorted({each.source.id for each in plan.targets})},
            retrieved=retrieved(prompt.inquiry, prompt.evidence, prompt.budget),
            system=prompt.parts,
            history=_latest(history),
            question=_cut(question),
            steps=self._trace.steps if self._trace else [],
            fingerprint={EVERYTHING: access.catalog_fingerprint[EVERYTHING]},
        )
        self._journal.write_along(self._store)

    def _note(self, began: float, **step: Any) -> None:
        if self._trace:
            self._trace.steps.append(step | {"seconds": round(time.monotonic() - began, 3)})
            self._journal.write_along(self._store)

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
