"""Keeps a call to a database server to its limits, whatever the server does.

A driver waits without end for a server that has frozen, and even its request to cancel waits. So each call runs on a
thread of its own, which the caller can leave behind.
"""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import wraps
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from catalog.cancellation import LOOK_AGAIN, Cancellation
from catalog.engines.base import Engine, GuardedQuery, Limits, PlanStep, Rows, timed_out
from catalog.engines.servers import CATALOG_LIMITS, CHECK_LIMITS, CONNECT_SECONDS, MAX_QUERIES, ServerFull, source_busy
from catalog.errors import StewardError, TimedOut, Unavailable

GRACE_SECONDS = 1  # for a server to confirm that it has stopped
LONGEST_PAUSE = 1  # seconds between two tries to connect to a server that is full

Result = TypeVar("Result")
Server = TypeVar("Server", bound="ServerEngine")


class ServerEngine(Engine):
    def __init__(self) -> None:
        self._slots = threading.BoundedSemaphore(MAX_QUERIES)
        self._freed = threading.Condition()

    def run(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Rows:
        run = super().run
        return self._call(lambda stop: run(query, limits, stop), limits, cancellation)

    def stream(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> Generator[Rows, None, None]:
        stream = super().stream

        def begin(stop: Cancellation) -> tuple[Generator[Rows, None, None], Rows | None]:
            batches = stream(query, limits, stop)
            return batches, next(batches)

        with self._begun(begin, limits, cancellation) as (call, (batches, batch)):
            try:
                while batch is not None:
                    yield batch
                    batch = call.step(lambda: next(batches, None))
            finally:
                call.finish(batches.close)

    def _call(self, work: Callable[[Cancellation], Result], limits: Limits, cancellation: Cancellation) -> Result:
        with self._begun(work, limits, cancellation) as (_call, result):
            return result

    @contextmanager
    def _begun(
        self, work: Callable[[Cancellation], Result], limits: Limits, cancellation: Cancellation
    ) -> Iterator[tuple["_Call", Result]]:
        """Wait for a slot here and a connection there, for as long as the work itself may take."""
        deadline = time.monotonic() + limits.timeout
        cancellation.check()
        while not self._slots.acquire(timeout=LOOK_AGAIN):
            cancellation.check()
            if time.monotonic() > deadline:
                raise source_busy()
        try:
            pause = LOOK_AGAIN
            while True:
                call = _Call(limits, cancellation)
                try:
                    result = call.step(work, call.stop)
                    break
                except ServerFull as full:
                    self._pause(min(deadline, time.monotonic() + pause), cancellation)
                    if time.monotonic() >= deadline:
                        raise _still_full(full, limits) from None
                    pause = min(2 * pause, LONGEST_PAUSE)
            yield call, result
        finally:
            self._slots.release()
            with self._freed:
                self._freed.notify()

    def _pause(self, until: float, cancellation: Cancellation) -> None:
        with self._freed:
            while time.monotonic() < until and not self._freed.wait(LOOK_AGAIN):
                cancellation.check()


def catalog_call(method: Callable[[Server, Cancellation], Result]) -> Callable[[Server], Result]:
    """Supervise `inspect` or `builtins`."""
    return wraps(method)(lambda self: self._call(lambda stop: method(self, stop), CATALOG_LIMITS, Cancellation()))


def check_call(method: Callable[[Server, Cancellation], Result]) -> Callable[[Server], Result]:
    """Supervise `check`, to which silence is an outage."""

    @wraps(method)
    def check(self: Server) -> Result:
        try:
            return self._call(lambda stop: method(self, stop), CHECK_LIMITS, Cancellation())
        except TimedOut:
            raise Unavailable(_silent(CHECK_LIMITS).message) from None

    return check


Explain = Callable[[Server, GuardedQuery, Limits, Cancellation], list[PlanStep]]


def explain_call(method: Explain[Server]) -> Explain[Server]:
    """Supervise `explain`."""

    @wraps(method)
    def explain(self: Server, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> list[PlanStep]:
        return self._call(lambda stop: method(self, query, limits, stop), limits, cancellation)

    return explain


class _Call:
    """The adapter gets `stop` in place of the caller's cancellation, so that whoever presses Stop never waits."""

    def __init__(self, limits: Limits, cancellation: Cancellation) -> None:
        self.stop = Cancellation()
        self._limits, self._cancellation = limits, cancellation
        self._deadline = time.monotonic() + limits.timeout
        self._outcome: Future[Any] = Future()

    def step(self, work: Callable[..., Result], *arguments: Any) -> Result:
        self._cancellation.check()
        self._await(work, *arguments)
        self._cancellation.check()
        result: Result = self._outcome.result()
        return result

    def finish(self, close: Callable[[], None]) -> None:
        """A step that was left behind closes what it holds by itself."""
        if self._outcome.done():
            self._deadline = time.monotonic() + CONNECT_SECONDS
            with suppress(StewardError):
                self._await(close)

    def _await(self, work: Callable[..., Any], *arguments: Any) -> None:
        outcome = self._outcome = Future()
        threading.Thread(target=copy_context().run, args=(_settle, outcome, work, *arguments), daemon=True).start()
        while not wait([outcome], LOOK_AGAIN).done:
            if self._cancellation.requested or time.monotonic() >= self._deadline:
                threading.Thread(target=self._insist, args=(outcome,), daemon=True).start()
                stopped = wait([outcome], GRACE_SECONDS).done
                self._cancellation.check()
                raise timed_out(self._limits) if stopped else _silent(self._limits)

    def _insist(self, outcome: Future[Any]) -> None:
        pause = 4 * LOOK_AGAIN
        while not outcome.done():
            self.stop.request()
            wait([outcome], pause)
            pause *= 2


def _settle(outcome: Future[Any], work: Callable[..., Any], *arguments: Any) -> None:
    try:
        outcome.set_result(work(*arguments))
    except BaseException as error:
        outcome.set_exception(error)


def _silent(limits: Limits) -> TimedOut:
    message = _(
        "The source did not answer within %(seconds)g seconds, even when told to stop. It may be frozen or overloaded."
        " Try again later."
    )
    return TimedOut(message % {"seconds": limits.timeout})


def _still_full(full: ServerFull, limits: Limits) -> Unavailable:
    message = _("No connection to the source came free in %(seconds)g seconds: %(cause)s. Try again in a moment.")
    return Unavailable(message % {"seconds": limits.timeout, "cause": full.message.rstrip(".")})
