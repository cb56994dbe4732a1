"""What every engine adapter provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from catalog.cancellation import Cancellation
from catalog.kinds import Kind


@dataclass(frozen=True)
class GuardedQuery:
    """SQL that has its asker's policy built in. Only the guard makes one."""

    sql: str


@dataclass(frozen=True)
class Limits:
    max_rows: int
    timeout: float  # seconds


@dataclass(frozen=True)
class ResultColumn:
    name: str
    type: Kind


@dataclass(frozen=True)
class Rows:
    """A result whose cells are already JSON values, so it reads the same live, in history and in a file."""

    columns: list[ResultColumn]
    rows: list[list[Any]]
    truncated: bool


class Engine(ABC):
    label: ClassVar[str]  # "PostgreSQL"
    dialect: ClassVar[str]  # sqlglot's name for it
    prompt_notes: ClassVar[str]  # what a model needs to be told about this dialect

    @abstractmethod
    def __init__(self, url: str) -> None:
        """Raise `Invalid` if the URL cannot be used. Nothing is opened yet."""

    @abstractmethod
    def check(self) -> None:
        """Connect, or raise `Unavailable` with a cause that holds no credentials."""

    @abstractmethod
    def run(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Rows:
        """Raise `QueryFailed`, `TimedOut`, `Cancelled` or `Unavailable`, never a driver's own error."""
