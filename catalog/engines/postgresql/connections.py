"""Keeps idle connections for the next query, and interrupts busy ones."""

import os
import socket
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psycopg import Connection

IDLE_CONNECTIONS = 4
IDLE_SECONDS = 2  # an idle connection counts against the role's limit, and another process may be waiting for it
CANCEL_SECONDS = 2


class IdleConnections:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: list[tuple[Connection, float]] = []  # with when each expires, the oldest first
        self._expiring = False

    def take(self) -> "Connection | None":
        with self._lock:
            return self._kept.pop()[0] if self._kept else None

    def keep(self, connection: "Connection") -> None:
        with self._lock:
            self._kept.append((connection, time.monotonic() + IDLE_SECONDS))
            if len(self._kept) > IDLE_CONNECTIONS:
                self._kept.pop(0)[0].close()
            if not self._expiring:
                threading.Thread(target=self._expire, daemon=True).start()
                self._expiring = True

    def close_all(self) -> None:
        while connection := self.take():
            connection.close()

    def _expire(self) -> None:
        while True:
            with self._lock:
                while self._kept and self._kept[0][1] <= time.monotonic():
                    self._kept.pop(0)[0].close()
                if not self._kept:
                    self._expiring = False
                    return
                until = self._kept[0][1]
            time.sleep(max(until - time.monotonic(), 0))


class Interrupt:
    """Asks the server to cancel. If that has not helped after a while, it hangs up."""

    def __init__(self, connection: "Connection") -> None:
        self._connection = connection
        self._patient_until = 0.0

    def __call__(self) -> None:
        import psycopg

        self._patient_until = self._patient_until or time.monotonic() + CANCEL_SECONDS
        if time.monotonic() >= self._patient_until:
            hang_up(self._connection)
        else:
            with suppress(psycopg.Error):  # the query's own thread reports a lost server
                self._connection.cancel_safe(timeout=CANCEL_SECONDS)


def hang_up(connection: "Connection") -> None:
    """Make the thread that waits on this connection fail. Closing it from another thread would not be safe."""
    import psycopg

    with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(connection.fileno())) as same:
        same.shutdown(socket.SHUT_RDWR)
