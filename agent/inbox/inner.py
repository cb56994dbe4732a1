"""The prompts that a tool sends to the model by itself, gathered for the trace of the turn that called it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypedDict

from agent.prompts.evidence import Part

KEPT = 3  # for one call: a scope plan may have dozens of targets


class InnerPrompt(TypedDict):
    system: list[Part]
    question: str


_sent: ContextVar[list[InnerPrompt] | None] = ContextVar("inner_prompts", default=None)


@contextmanager
def gathering() -> Iterator[list[InnerPrompt]]:
    sent: list[InnerPrompt] = []
    token = _sent.set(sent)
    try:
        yield sent
    finally:
        _sent.reset(token)


def note_prompt(system: Sequence[Part], question: str) -> None:
    if (sent := _sent.get()) is not None and len(sent) < KEPT:
        sent.append(InnerPrompt(system=list(system), question=question))
