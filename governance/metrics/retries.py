"""Repeats a save whose checks wait on a slow source, so that it does not wait while it holds locks."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar

from catalog.semantic.inspection import Answers

SECONDS_IN_A_SAVE = 10  # that the checks may wait on a source; what is left then is finished in the background
SECONDS_UNDER_LOCKS = 0.5  # after which `without_long_locks` rolls the save back and waits outside it

P = ParamSpec("P")
T = TypeVar("T")

_recorded: ContextVar[list[Callable[[], None]] | None] = ContextVar("recorded", default=None)


@contextmanager
def audited() -> Iterator[None]:
    """Use it outside the transaction. A check has read the source even if its save is then refused or rolled back."""
    token = _recorded.set(restorers := list[Callable[[], None]]())
    try:
        yield
    finally:
        _recorded.reset(token)
        for restore in restorers:
            restore()


def on_audited_exit(restore: Callable[[], None]) -> None:
    """Have `audited` call it at its end, to write again an audit record that a rollback has removed."""
    if (restorers := _recorded.get()) is not None:
        restorers.append(restore)


@dataclass
class Attempts:
    """What the attempts at one save share."""

    seconds_left: float  # to wait between them
    began: float = 0  # the latest
    answers: dict[str, Answers] = field(default_factory=lambda: defaultdict(dict))  # by the source's URL

    @property
    def patience(self) -> float:
        """Seconds to wait under locks. Repeating a long save would hold them for longer than waiting as long again."""
        return min(max(SECONDS_UNDER_LOCKS, time.monotonic() - self.began), SECONDS_IN_A_SAVE)


class SlowSource(Exception):
    """A check raises it to have the save rolled back and repeated."""

    def __init__(self, finish: Callable[[float], None]) -> None:
        self.finish = finish  # runs the rest of the check, given its seconds


current: ContextVar[Attempts | None] = ContextVar("attempts", default=None)


def without_long_locks(save: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call `save`, which must be one transaction that can be repeated, and hold its locks only briefly.

    A save holds the audit trail's lock, which every query needs. So if the source is slow to answer a check, the save
    is rolled back, the check is finished outside it, and the save is repeated with the answers at hand.
    """
    token = current.set(attempts := Attempts(SECONDS_IN_A_SAVE))
    try:
        while True:
            attempts.began = time.monotonic()
            try:
                return save(*args, **kwargs)
            except SlowSource as slow:
                paused = time.monotonic()
                slow.finish(attempts.seconds_left)
                attempts.seconds_left -= max(time.monotonic() - paused, 1)  # at least 1, so that the attempts end
    finally:
        current.reset(token)
