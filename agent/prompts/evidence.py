"""The inputs and results of retrieving context for a question, and the prompts that tools send, for the trace."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import date
from typing import TypedDict

from agent.models.chat import Citation
from catalog.fields import Level
from catalog.info import EntityInfo, SourceInfo
from governance.access import Access, Fingerprint, On


class Part(TypedDict):
    """A paragraph of the system prompt, and what a reader of its trace must be allowed to see."""

    text: str
    needs: list[str]  # the keys of its dependencies
    level: int
    table: int | None  # the one that it describes


def part_of(text: str, *needs: str, level: int = Level.PUBLIC, table: int | None = None) -> Part:
    return Part(text=text, needs=list(needs), level=level, table=table)


@dataclass(frozen=True)
class Inquiry:
    access: Access
    question: str  # with placeholders for personal values
    today: date
    ceiling: int  # of the model that will read the prompt
    source: str = ""  # the one that the user chose, if any
    recent: Sequence[int] = ()  # tables that the thread has used, which a follow-up will not name again
    target: EntityInfo | None = None  # the one entity that the SQL is to be about

    @property
    def sources(self) -> list[SourceInfo]:
        known = self.access.sources
        return [known[self.source]] if self.source in known else list(known.values())

    @property
    def source_needs(self) -> list[str]:
        """For a `Part` that can name anything in the sources."""
        return [On.SOURCE.key(source.id) for source in self.sources]


@dataclass(frozen=True)
class Evidence:
    """A part of the prompt, and what an answer that draws on it owes to it."""

    text: str = ""
    tables: Sequence[int] = ()  # to be described first
    citations: Sequence[Citation] = ()
    examples: Sequence[int] = ()  # the ids of those that it quotes
    fingerprint: Fingerprint = field(default_factory=dict)
    level: int = Level.PUBLIC
    quotable: str = ""  # the part of the text whose figures an answer may repeat
    spare: int | None = None  # a table to be described after those that fit the question best
    parts: Sequence[Part] = ()  # of the whole grounding, whose text is these joined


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
