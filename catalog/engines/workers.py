"""Runs queries on DuckDB and SQLite files in child processes, which share a budget of memory and temporary disk.

Neither engine can be bounded from within: DuckDB's `memory_limit` leaves out strings, lists and aggregates' states,
SQLite's heap limit would count Steward's own database, and neither notices an interrupt inside one function call.
"""

import mmap
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from catalog.cancellation import LOOK_AGAIN, Cancellation
from catalog.engines.base import Limits, timed_out
from catalog.engines.servers import source_busy
from catalog.errors import QueryFailed, StewardError, Unavailable

MEMORY, DISK = BUDGETS = ("STEWARD_QUERY_MEMORY_MB", "STEWARD_QUERY_DISK_MB")
CODES = {MEMORY: "memory_limit", DISK: "disk_limit"}
PASSED_SETTINGS = (*BUDGETS, "TIME_ZONE", "LANGUAGE_CODE", "LOCALE_PATHS")
SMALL_MB = 64  # a worker that has grown by more is not used again, which gives its memory back
START_SECONDS = 30  # that a query waits for a worker, however short its own time limit
GRACE_SECONDS = 1  # over a budget, when no query can be run again: one that has its rows is about to end
IDLE_SECONDS = 20  # after which only one worker is kept


class _CrowdedOut(Exception):
    """The query was within the budget, but those that ran at the same time were not."""


class Worker:
    def __init__(self) -> None:
        self.settings = _passed_settings()
        self.folder = Path(tempfile.mkdtemp(prefix="steward-query-")).resolve()
        self.pipe, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "catalog.query_worker", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "SQLITE_TMPDIR": str(self.folder)},
                start_new_session=True,  # Ctrl-C is for the parent
            )
        self.used = dict.fromkeys(BUDGETS, 0.0)  # in MB
        self.used_at = self.measured_at = self._at_start = 0.0
        self.can_restart = False  # whether its query could be run again unnoticed
        self.stopped_for = ""  # the budget
        self.ready = False  # it waits for a query
        self.pipe.send(self.settings | {"QUERY_FOLDER": str(self.folder)})

    def wait_for_start(self, cancellation: Cancellation) -> None:
        while not self.pipe.poll(LOOK_AGAIN):
            cancellation.check()
        self.pipe.recv()
        self.measure()
        self._at_start, self.used[MEMORY] = self.used[MEMORY], 0

    def measure(self) -> None:
        """Only Linux tells. SQLite's temporary files have no name, so they are found among those that are open."""
        self.measured_at, about = time.monotonic(), Path(f"/proc/{self.process.pid}")
        with suppress(OSError):
            _size, resident, shared, *_rest = map(int, (about / "statm").read_bytes().split())
            self.used[MEMORY] = (resident - shared) * mmap.PAGESIZE / 2**20 - self._at_start
            files = [each for each in (about / "fd").iterdir() if each.readlink().is_relative_to(self.folder)]
            self.used[DISK] = sum(each.stat().st_size for each in files) / 2**20

    def end(self) -> None:
        with self.process, self.pipe:
            self.process.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class Pool:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._over_since: dict[str, float] = {}  # by budget
        self._starting = threading.Lock()
        self._precedence = threading.Lock()
        self._retiring = threading.Thread(target=self._retire, name="query workers", daemon=True)

    def results(self, call: tuple[Any, ...], limits: Limits, cancellation: Cancellation) -> Generator[Any, None, None]:
        """Yield what a generator method of an engine does. `call` is the engine's class, URL, method and arguments."""
        try:
            yield from self._attempt(call, limits, cancellation, can_restart=True)
        except _CrowdedOut:
            deadline = time.monotonic() + limits.timeout
            while not self._precedence.acquire(timeout=LOOK_AGAIN):
                cancellation.check()
                if time.monotonic() >= deadline:
                    raise source_busy() from None
            try:
                yield from self._attempt(call, limits, cancellation, can_restart=False)
            finally:
                self._precedence.release()

    def _attempt(
        self, call: tuple[Any, ...], limits: Limits, cancellation: Cancellation, *, can_restart: bool
    ) -> Generator[Any, None, None]:
        with self._worker(limits, cancellation) as worker:
            deadline = time.monotonic() + limits.timeout
            worker.can_restart, worker.ready = can_restart, False
            message: Any = (*call, get_language())
            while (item := self._ask(worker, message, deadline, limits, cancellation)) is not None:
                worker.can_restart, message = False, True
                try:
                    yield item
                except GeneratorExit:
                    with suppress(StewardError):  # the worker is ended instead, which lets go of the file too
                        self._ask(worker, False, deadline, limits, cancellation)
                    raise

    def _ask(self, worker: Worker, message: Any, deadline: float, limits: Limits, cancellation: Cancellation) -> Any:
        try:
            worker.pipe.send(message)
            while True:
                answered = worker.pipe.poll(LOOK_AGAIN)
                cancellation.check()
                if time.monotonic() >= deadline:
                    raise timed_out(limits)
                if time.monotonic() >= worker.measured_at + LOOK_AGAIN / 2:
                    worker.measure()
                    self._keep_to_budgets()
                if answered:
                    break
            answer = worker.pipe.recv()
        except (EOFError, OSError):
            raise _cause_of_death(worker) from None
        if isinstance(answer, MemoryError):
            raise over_budget(MEMORY)
        if isinstance(answer, Exception):
            worker.ready = isinstance(answer, StewardError) and answer.code not in CODES.values()
            raise answer
        worker.ready = answer is None
        return answer

    def _keep_to_budgets(self) -> None:
        """Stop the largest query, or rather a large one that can be run again."""
        with self._changed:
            for budget in BUDGETS:
                most = getattr(settings, budget)
                used = {worker: worker.used[budget] for worker in self._busy if not worker.stopped_for}
                if sum(used.values()) <= most:
                    self._over_since.pop(budget, None)
                    continue
                alone = [worker for worker in used if used[worker] > most]
                patient = [worker for worker in used if worker.can_restart and used[worker] > most / 50]
                since = self._over_since.setdefault(budget, time.monotonic())
                if alone or patient or time.monotonic() > since + GRACE_SECONDS:
                    stopped = max(alone or patient or used, key=used.__getitem__)
                    stopped.stopped_for, stopped.can_restart = budget, stopped.can_restart and not alone
                    stopped.process.kill()
                    del self._over_since[budget]

    @contextmanager
    def _worker(self, limits: Limits, cancellation: Cancellation) -> Iterator[Worker]:
        worker = self._take(limits, cancellation)
        with self._changed:
            self._busy.add(worker)
        try:
            yield worker
        finally:
            with self._changed:
                self._busy.remove(worker)
            if worker.ready and not worker.stopped_for and worker.used[MEMORY] < SMALL_MB:
                self._keep(worker)
            else:
                worker.end()
                threading.Thread(target=self._start_spare, daemon=True).start()

    def _keep(self, worker: Worker) -> None:
        worker.used_at, worker.used[DISK] = time.monotonic(), 0
        with self._changed:
            self._idle.append(worker)
            self._changed.notify()

    def _start_spare(self) -> None:
        """So that the query after a large or stopped one does not wait for a process to start."""
        with self._starting, suppress(Unavailable):
            if not self._idle:
                self._keep(self._start(Cancellation()))

    def _take(self, limits: Limits, cancellation: Cancellation) -> Worker:
        """Most queries end sooner than a process starts, so wait a moment first, and start one at a time."""
        deadline = time.monotonic() + max(limits.timeout, START_SECONDS)
        while True:
            cancellation.check()
            with self._changed:
                if not self._idle and (self._busy or self._starting.locked()):
                    self._changed.wait(LOOK_AGAIN)
                worker = self._idle.pop() if self._idle else None
            if worker:
                if worker.settings == _passed_settings() and worker.process.poll() is None:
                    return worker
                worker.end()
            elif self._starting.acquire(blocking=False):
                try:
                    return self._start(cancellation)
                finally:
                    self._starting.release()
            elif time.monotonic() >= deadline:
                raise source_busy()

    def _start(self, cancellation: Cancellation) -> Worker:
        if not self._retiring.is_alive():
            self._retiring.start()
        try:
            with ExitStack() as failing:
                worker = Worker()
                failing.callback(worker.end)
                worker.wait_for_start(cancellation)
                failing.pop_all()
        except (EOFError, OSError) as error:
            message = _("A process for the query could not be started (%(cause)s). Ask an admin to check the server.")
            raise Unavailable(message % {"cause": getattr(error, "strerror", None) or type(error).__name__}) from None
        return worker

    def _retire(self) -> None:
        while True:
            time.sleep(IDLE_SECONDS / 4)
            with self._changed:
                old = [worker for worker in self._idle[:-1] if time.monotonic() > worker.used_at + IDLE_SECONDS]
                self._idle = [worker for worker in self._idle if worker not in old]
            for worker in old:
                worker.end()


def over_budget(budget: str) -> QueryFailed:
    if budget == MEMORY:
        message = _(
            "The query needs more memory than the limit of %(limit)d MB (%(setting)s). Narrow it with a filter, or"
            " build smaller values."
        )
    else:
        message = _(
            "The query needs more temporary disk space than is free, or than the limit of %(limit)d MB (%(setting)s)."
            " Narrow it with a filter, or sort and join fewer rows."
        )
    return QueryFailed(message % {"limit": getattr(settings, budget), "setting": budget}, code=CODES[budget])


def _cause_of_death(worker: Worker) -> Exception:
    if worker.stopped_for:
        return _CrowdedOut() if worker.can_restart else over_budget(worker.stopped_for)
    # Linux kills a process that the machine has no memory for, and C++ aborts when it is refused some.
    if -(status := worker.process.wait()) in (signal.SIGKILL, signal.SIGABRT):
        return over_budget(MEMORY)
    message = _("The engine crashed on this query (status %(status)d). Write it another way.")
    return QueryFailed(message % {"status": status})


def _passed_settings() -> dict[str, Any]:
    return {name: getattr(settings, name) for name in PASSED_SETTINGS}


pool = Pool()
