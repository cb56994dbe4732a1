"""What happens when the disk under Steward's own database fills up.

Deleting needs room too, for the log and for its audit record. So an embedded database keeps a reserve file beside it,
and gives it up when the disk is full. Work that stores much stops short of that room, which logins and deletions use.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from django.db import DatabaseError, connection, transaction
from django.utils.translation import gettext as _

from catalog.errors import StewardError
from governance.runtime.db import fetch

RESERVE = 32 * 2**20  # bytes; on a tiny disk, an eighth of it
MARGIN = 2**20


class DiskFull(StewardError):
    code = "disk_full"

    def __init__(self) -> None:
        super().__init__(
            _("Steward's disk is full. Delete threads, exports or marts that you no longer need, or tell an admin.")
        )


def is_cause_of(error: BaseException | None) -> bool:
    cause = error.__cause__ if isinstance(error, DatabaseError) else None
    return getattr(cause, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL or getattr(cause, "sqlstate", "") == "53100"


@contextmanager
def named() -> Iterator[None]:
    """For an entry point that would mistake a full disk for an outage, and have its client keep retrying."""
    try:
        yield
    except DatabaseError as error:
        if is_cause_of(error):
            raise DiskFull from error
        raise


def require_room() -> None:
    """Call it before work that stores much. Pages that a deletion has freed count as room."""
    if connection.vendor != "sqlite":
        return
    reserve = Reserve(connection.settings_dict["NAME"])
    if (lacking := reserve.wanted + MARGIN - reserve.free - reserve.held) > 0:
        ((reusable,),) = fetch("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size")
        if reusable < lacking or not reserve.free + reserve.held:  # no page is reused without room for the log
            raise DiskFull


def probe() -> None:
    """Raise `DiskFull` if it is. A PostgreSQL server does not tell its free space, so it is asked to take some."""
    if connection.vendor == "sqlite":
        require_room()
        return
    # Any other fault says nothing of the disk: the role may not make temporary tables, or the server is down.
    with suppress(DatabaseError), named(), transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("CREATE TEMPORARY TABLE room AS SELECT repeat('x', 1000) FROM generate_series(1, 1000)")
        transaction.set_rollback(True)


def keep_reserve() -> None:
    if connection.vendor == "sqlite":
        Reserve(connection.settings_dict["NAME"]).fill()


class Reserve:
    """The reserve of one SQLite file, as it stands now."""

    def __init__(self, database: Any) -> None:
        self.path = Path(f"{database}.reserve")
        total, _used, self.free = shutil.disk_usage(self.path.parent)
        self.database = Path(database)
        self.wanted = min(RESERVE, total // 8)
        self.held = self.path.stat().st_size if self.path.exists() else 0
        # A quarter of it stays free for the log, which takes each write before the database does.
        self._affordable = max(0, min(self.wanted, self.free + self.held - self.wanted // 4))

    def fill(self) -> None:
        if self.held < self._affordable:
            with self.path.open("ab") as file:
                file.write(os.urandom(self._affordable - self.held))  # a file system may compress zeros away

    def release(self) -> None:
        """Give up as much as the next write may need."""
        if self.held > self._affordable:
            os.truncate(self.path, self._affordable)
