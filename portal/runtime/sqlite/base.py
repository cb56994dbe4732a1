"""Django's SQLite backend, with a queue for the writers of one process.

SQLite has none: a writer that finds it locked sleeps and tries again, and among a hundred some never get their turn.
"""

import re
import threading
from collections.abc import Callable
from typing import Any

from django.db import DEFAULT_DB_ALIAS, OperationalError
from django.db.backends.sqlite3 import base

from governance.runtime.disk import Reserve

_WRITE = re.compile(r"\s*(?:BEGIN|INSERT|UPDATE|DELETE)\b")
_queues: dict[str, threading.Lock] = {}  # by file


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._held: threading.Lock | None = None
        self.execute_wrappers.append(self._in_turn)

    def _in_turn(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if self._held or not _WRITE.match(sql):
            return execute(sql, *rest)
        queue = _queues.setdefault(str(self.settings_dict["NAME"]), threading.Lock())
        if not queue.acquire(timeout=self.settings_dict["OPTIONS"]["timeout"]):
            raise OperationalError("database is locked")
        self._held = queue
        try:
            self._make_room()
            return execute(sql, *rest)
        finally:
            if not self.connection.in_transaction:
                self._let_next()

    def _make_room(self) -> None:
        if self.alias != DEFAULT_DB_ALIAS or self.is_in_memory_db():
            return
        reserve = Reserve(self.settings_dict["NAME"])
        reserve.release()
        # Zeroing deleted pages sends them all through the log, so a deletion would need as much room as it frees.
        roomy = reserve.free > reserve.database.stat().st_size + reserve.wanted
        self.connection.execute(f"PRAGMA secure_delete = {'ON' if roomy else 'FAST'}")

    def _let_next(self) -> None:
        held, self._held = self._held, None
        if held:
            held.release()

    # If one of these fails, Django goes on to the next: the last of them always lets go.

    def commit(self) -> None:
        super().commit()
        self._let_next()

    def rollback(self) -> None:
        super().rollback()
        self._let_next()

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._let_next()
