"""What backing up, moving and upgrading need beyond standard tools. docs/backup.md has the steps."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psycopg
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils.translation import gettext as _

from catalog.engines.base import quote_name
from catalog.engines.duckdb.marts import files_in
from catalog.errors import Conflict, Invalid, Unavailable
from governance.access.marts import OLD_FILE
from governance.audit.secret_key import wrote_the_trail

DATABASE, KEY = "steward.sqlite3", "secret_key"  # as in a home, so that a copy of a backup is one


# Backing up an embedded Steward, which may be running. This migrates nothing, so it works before an upgrade too.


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


# Copying a backup into PostgreSQL. Django's dumpdata would cut the microseconds that the audit trail's hashes cover,
# and write secrets in the clear.


def import_backup(folder: Path) -> int:
    """All or nothing, the tables included. Return the number of rows."""
    if connection.vendor != "postgresql":
        raise Invalid(_("Set DATABASE_URL to the new PostgreSQL database first."))
    try:
        if (folder / KEY).read_text().strip() != settings.SECRET_KEY.strip():
            message = _("The backup belongs to another secret key. Set STEWARD_SECRET_KEY to the text of %(file)s.")
            raise Conflict(message % {"file": folder / KEY}, code="other_secret_key")
        with closing(sqlite3.connect(f"{(folder / DATABASE).resolve().as_uri()}?mode=ro", uri=True)) as backup:
            backup.execute("BEGIN")
            _require_this_version(backup)
            return _import(backup)
    except (OSError, sqlite3.Error) as error:
        message = _("%(folder)s cannot be read as a backup that `steward backup` made: %(cause)s")
        raise Invalid(message % {"folder": folder, "cause": error}) from error
    except DatabaseError as error:
        raise Unavailable(_("Nothing was imported. Check DATABASE_URL: %(cause)s") % {"cause": error}) from error


def _require_this_version(backup: sqlite3.Connection) -> None:
    theirs = set(backup.execute("SELECT app, name FROM django_migrations"))
    ours = set(MigrationLoader(None).disk_migrations)
    shared = {app for app, _name in theirs} & {app for app, _name in ours}  # 0.2.0 added apps for single sign-on
    if any(app in shared for app, _name in theirs ^ ours):
        message = _("The backup is of another version of Steward. Run both on one version, and back up again.")
        raise Conflict(message, code="other_version")


@transaction.atomic
def _import(backup: sqlite3.Connection) -> int:
    if connection.introspection.table_names():
        raise Conflict(_("The database at DATABASE_URL has tables already. Create a new one."), code="not_empty")
    call_command("migrate", verbosity=0, skip_checks=True)
    stored = {name for (name,) in backup.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    tables = sorted(stored.intersection(connection.introspection.table_names()) - {"django_migrations"})
    with connection.cursor() as cursor:
        cursor.execute("SET CONSTRAINTS ALL DEFERRED")  # migrations make some immediate
        rows = sum(_copy_rows(backup, table) for table in tables)
        # From SQLite's counters, not from the highest ids: the audit trail names deleted objects by theirs.
        for table, last in backup.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
            for sequence in connection.introspection.get_sequences(cursor, table) if table in tables else ():
                cursor.execute("SELECT setval(%s, %s)", [quote_name(sequence["name"]), last])
        cursor.execute(f"ANALYZE {', '.join(map(quote_name, tables))}")
    return rows


def _copy_rows(backup: sqlite3.Connection, table: str) -> int:
    """PostgreSQL reads SQLite's spellings as they are: times in UTC, which is the session's zone, and 1 as true."""
    rows = backup.execute(f"SELECT * FROM {quote_name(table)}")
    columns = ", ".join(quote_name(column[0]) for column in rows.description)
    with connection.connection.cursor() as cursor:
        try:
            cursor.execute(f"DELETE FROM {quote_name(table)}")  # content types and permissions, under other ids
            with cursor.copy(f"COPY {quote_name(table)} ({columns}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        except psycopg.Error as error:
            message = _("Nothing was imported, as PostgreSQL refused a row of %(table)s: %(cause)s")
            raise Invalid(message % {"table": table, "cause": error}) from error
        return int(cursor.rowcount)


# An older Steward must not use a database that a newer one has migrated: it would ignore rules that it cannot see.


def refuse_newer_database(loader: MigrationLoader) -> None:
    for app, name in sorted(loader.applied_migrations.keys() - loader.disk_migrations.keys()):
        if app in loader.migrated_apps:  # 0.2.0 added apps for single sign-on
            message = _(
                "A newer Steward has migrated this database (%(migration)s). Install that version again, or restore"
                " the backup from before the upgrade."
            )
            raise Conflict(message % {"migration": f"{app}.{name}"}, code="newer_database")
