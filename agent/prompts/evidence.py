"""The inputs and results of retrieving context for a question, and the prompts that tools send, for the trace."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NotRequired, TypedDict

from agent.models.chat import Citation
from catalog.fields import Level
from catalog.info import EntityInfo, SourceInfo, TableInfo
from governance.access import Access, Fingerprint, On
from governance.access.clearance import may_send

VALUE_CHARS = 80

Place = Literal["opening", "notes"]  # before the thread's first question, or before its newest


class Part(TypedDict):
    """A paragraph of a prompt, and what a reader of its trace must be allowed to see."""

    text: str
    needs: list[str]  # the keys of its dependencies
    level: int
    table: int | None  # the one that it describes
    place: NotRequired[Place]  # in a chat's request. Without one, it is in the system message.


def part_of(text: str, *needs: str, level: int = Level.PUBLIC, table: int | None = None) -> Part:
    return Part(text=text, needs=list(needs), level=level, table=table)


def part_with_rows(text: str, level: int) -> Part:
    """For values that were read as the asker. No reviewer holds the catalog's key, so none reads them."""
    return part_of(text, On.CATALOG.key(), level=level)


def may_quote(ceiling: int, table: TableInfo, columns: Iterable[str]) -> bool:
    """Whether a prompt may hold values of these columns."""
    read = [table.column_named[name] for name in columns]
    levels = (table.level, *(column.level for column in read))
    return may_send(ceiling, *levels, has_values=True) and not any(column.personal_mask for column in read)


def is_label(value: str) -> bool:
    """Longer text would crowd out the rest of a prompt, and a line break would let a row pose as an instruction."""
    return len(value) <= VALUE_CHARS and value.isprintable()


def placed(place: Place, parts: Iterable[Part]) -> list[Part]:
    return [{**part, "place": place} for part in parts]


def text_at(place: Place | None, parts: Iterable[Part]) -> str:
    return "\n\n".join(part["text"] for part in parts if part.get("place") == place)


def preceded(question: str, *texts: str) -> str:
    """Join them into one message, because some chat templates refuse two of the user's in a row."""
    return "\n\n".join([*filter(None, texts), f"Question: {question}"]) if any(texts) else question


def transcript(parts: Sequence[Part], history: Iterable[tuple[str, str]], question: str) -> list[tuple[str, str]]:
    """Return the role and text of each message of a first request."""
    system, opening, notes = text_at(None, parts), text_at("opening", parts), text_at("notes", parts)
    if not (earlier := list(history)):
        return [("system", system), ("user", preceded(question, opening, notes))]
    (role, first), *rest = earlier
    return [("system", system), (role, preceded(first, opening)), *rest, ("user", preceded(question, notes))]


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
    """A tool sends all its parts as one system message, so they have no place."""
    if (sent := _sent.get()) is not None and len(sent) < KEPT:
        parts = [part_of(each["text"], *each["needs"], level=each["level"], table=each["table"]) for each in system]
        sent.append(InnerPrompt(system=parts, question=question))
