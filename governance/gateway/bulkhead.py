"""Bounds the threads that one source can occupy in a process, so that a slow one leaves some for the others."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from statistics import median_high

from django.conf import settings
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.errors import TooMany
from catalog.info import SourceInfo
from catalog.models import Source
from governance.runtime.db import release_connection

SLOW_SECONDS = 5  # a source is slow while half of its places have been held for this long
LOOK_AGAIN = 0.1  # seconds


class Postponed(Exception):
    """The job's source has no place for it. It goes back to the queue, and gives its thread to another."""


class _Lane:
    """Places on one source, given in the order of asking."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken_at: dict[object, float] = {}
        self._line: list[object] = []

    @contextmanager
    def place(self, cancellation: Cancellation, *, places: int, slow_line: int) -> Iterator[bool]:
        """Yield whether one was had. Waiting takes a thread too, so at a slow source only `slow_line` may wait."""
        ticket = object()
        try:
            yield self._wait(ticket, cancellation, places, slow_line)
        finally:
            with self._changed:
                self._taken_at.pop(ticket, None)
                self._changed.notify_all()

    def _wait(self, ticket: object, cancellation: Cancellation, places: int, slow_line: int) -> bool:
        deadline = time.monotonic() + settings.STEWARD_QUERY_TIMEOUT
        with self._changed:
            self._line.append(ticket)
            try:
                while (ahead := self._line.index(ticket) + len(self._taken_at) - places) >= 0:
                    if time.monotonic() > deadline or (ahead >= slow_line and self._slow()):
                        return False
                    cancellation.check()
                    release_connection()
                    self._changed.wait(LOOK_AGAIN)
                self._taken_at[ticket] = time.monotonic()
                return True
            finally:
                self._line.remove(ticket)

    def _slow(self) -> bool:
        ages = [time.monotonic() - taken_at for taken_at in self._taken_at.values()]
        return median_high(ages or [0.0]) >= SLOW_SECONDS


@dataclass
class _Job:
    pool: str
    places: ExitStack
    sources: set[int] = field(default_factory=set)
    lock: threading.Lock = field(default_factory=threading.Lock)  # a job may query from several threads


_lanes: dict[tuple[int, str], _Lane] = {}
_job: ContextVar[_Job | None] = ContextVar("job", default=None)


@contextmanager
def as_job(pool: str) -> Iterator[None]:
    """A job keeps each place to its end, so it is not postponed between two queries, with its work half done."""
    with ExitStack() as places:
        places.callback(_job.reset, _job.set(_Job(pool, places)))
        yield


@contextmanager
def place_on(source: SourceInfo | Source, cancellation: Cancellation) -> Iterator[None]:
    """Run the block once the source has room. If it has none in time, raise `TooMany`, or in a job `Postponed`."""
    if job := _job.get():
        _keep_place(job, source.id, cancellation)
        yield
        return
    lane, places = _lanes.setdefault((source.id, ""), _Lane()), max(settings.STEWARD_SOURCE_QUERIES, 1)
    with lane.place(cancellation, places=places, slow_line=places // 3) as had:
        if not had:
            message = _("The source %(source)s is busy with slow queries, so this one was not run. Try again shortly.")
            raise TooMany(message % {"source": source.name}, retry_after=SLOW_SECONDS, code="source_busy")
        yield


def _keep_place(job: _Job, source_id: int, cancellation: Cancellation) -> None:
    with job.lock:
        if source_id not in job.sources:
            lane, places = _lanes.setdefault((source_id, job.pool), _Lane()), max(settings.STEWARD_JOB_THREADS - 1, 1)
            if not job.places.enter_context(lane.place(cancellation, places=places, slow_line=0)):
                raise Postponed
            job.sources.add(source_id)
