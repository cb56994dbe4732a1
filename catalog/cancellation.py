"""Lets one thread stop work that another thread is blocked in."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.utils.translation import gettext as _

from catalog.errors import Cancelled

LOOK_AGAIN = 0.05  # seconds between two looks at a cancellation, for those who wait on something else


class Cancellation:
    def __init__(self) -> None:
        self.requested = False
        self._lock = threading.Lock()
        self._interrupts: list[Callable[[], object]] = []

    def request(self) -> None:
        """Interrupt the work in progress. Call it again if the work goes on: an interrupt can arrive too early."""
        with self._lock:
            self.requested = True
            for interrupt in self._interrupts:
                interrupt()

    def check(self) -> None:
        if self.requested:
            raise Cancelled(_("Stopped."))

    @contextmanager
    def interrupts(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Within the block, and never after it, a request calls `interrupt` on the requesting thread."""
        with self._lock:
            self.check()
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._lock:
                self._interrupts.remove(interrupt)
