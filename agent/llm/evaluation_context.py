"""What is different about a turn that is being evaluated. It follows the turn's context into its tools."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from agent.models import ChatModel, ModelUse
from catalog.errors import StewardError


@dataclass(frozen=True)
class Trial:
    model: ChatModel | None
    uses: list[ModelUse] = field(default_factory=list)
    errors: list[StewardError] = field(default_factory=list)  # those that a tool outlived


current: ContextVar[Trial | None] = ContextVar("trial", default=None)


def note_use(instance: ModelUse, **signal: Any) -> None:
    if trial := current.get():
        trial.uses.append(instance)


def note_error(error: StewardError) -> None:
    if trial := current.get():
        trial.errors.append(error)
