"""Backs up an embedded Steward, which may be running. It migrates nothing, so it serves before an upgrade too."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.utils.translation import gettext as _

from catalog.engines.duckdb_marts import files_in
from catalog.errors import Conflict, Invalid, Unavailable
from governance.installation_key import wrote_the_trail
from governance.mart_store import OLD_FILE
from portal.backups import DATABASE, KEY


def back_up(folder: Path) -> None:
    """The folder appears whole or not at all, and only its owner can open it."""
    if connection.vendor != "sqlite":
        raise Invalid(_("This backs up an embedded Steward. Back up PostgreSQL with pg_dump: see docs/backup.md."))
    files = {DATABASE: Path(connection.settings_dict["NAME"]), OLD_FILE: settings.STEWARD_HOME / OLD_FILE}
    if not files[DATABASE].exists():
        raise Invalid(_("There is no database at %(path)s. Check STEWARD_HOME.") % {"path": files[DATABASE]})
    try:
        if folder.exists() and any(folder.iterdir()):
            raise Conflict(_("%(folder)s is not empty. Name a new folder.") % {"folder": folder})
        if not wrote_the_trail():
            message = _(
                "This database belongs to another secret key, so the backup could not be restored. Set"
                " STEWARD_SECRET_KEY as it is set for the server."
            )
            raise Conflict(message, code="other_secret_key")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as draft:
            _copy(files, Path(draft))
            with _private(Path(draft, KEY)) as file:
                file.write(settings.SECRET_KEY.encode())
            Path(draft).rename(folder)
    except (OSError, sqlite3.Error, DatabaseError) as error:
        raise Unavailable(_("No backup was made: %(cause)s") % {"cause": error}) from error


def _copy(files: dict[str, Path], folder: Path) -> None:
    with ExitStack() as stack:
        snapshots, marts = {}, {}
        # A mart's rows are committed under this write lock, so all of these are of one moment. Were the rows newer
        # than what is recorded of them, they could be read under an older and wider approval.
        with transaction.atomic():
            for name, path in files.items():
                if path.exists():
                    snapshots[name] = stack.enter_context(closing(sqlite3.connect(path, 30, isolation_level=None)))
                    snapshots[name].executescript("BEGIN; SELECT count(*) FROM sqlite_master")
            for path in files_in(settings.STEWARD_HOME).values():
                with suppress(FileNotFoundError):  # a deleted mart's
                    marts[path.name] = stack.enter_context(path.open("rb"))  # a build replaces it, but never changes it
        for name, mart in marts.items():
            with _private(folder / name) as file:
                shutil.copyfileobj(mart, file)
        for name, snapshot in snapshots.items():
            (folder / name).touch(0o600)
            with closing(sqlite3.connect(folder / name)) as copy:
                snapshot.backup(copy)
                copy.execute("PRAGMA journal_mode=DELETE")  # so that it can be read where nothing can be written


@contextmanager
def _private(path: Path) -> Iterator[BinaryIO]:
    path.touch(0o600)
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
