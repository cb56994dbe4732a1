"""Lets a job that runs the same queries for many readers put each to its source once for each policy."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, field, replace
from threading import Lock

from catalog.engines import Rows
from catalog.errors import StewardError
from governance.gateway.permits import Permit

MOST_KEPT = 500  # results; if every reader has a policy of their own, none would be used again


@dataclass
class _Kept:
    outcome: Rows | StewardError | None = None
    lock: Lock = field(default_factory=Lock)  # a board's tiles run side by side, and can ask the same thing


_kept: ContextVar[dict[Hashable, _Kept] | None] = ContextVar("kept_results", default=None)


@contextmanager
def reusing_results() -> Iterator[None]:
    """Each reader's query is still guarded, audited and checked afterwards. Only the source's answer is shared."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def once(permit: Permit, run: Callable[[], Rows]) -> Rows:
    """A failure is kept too, so that a query which times out does not do so again for every reader."""
    results = _kept.get()
    if results is None:
        return run()
    key = (permit.policy.source.id, permit.guarded.query, frozenset(permit.fingerprint.items()))
    kept = results.setdefault(key, _Kept()) if len(results) < MOST_KEPT else results.get(key, _Kept())
    with kept.lock:
        if kept.outcome is None:
            try:
                kept.outcome = run()
            except StewardError as error:
                kept.outcome = error
    if isinstance(kept.outcome, StewardError):
        raise kept.outcome
    return replace(kept.outcome, rows=list(map(copy, kept.outcome.rows)))
