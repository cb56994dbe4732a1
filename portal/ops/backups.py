"""Copies an embedded Steward's backup into PostgreSQL, a row at a time and value for value.

Django's dumpdata would cut the microseconds that the audit trail's hashes cover, and write secrets in the clear.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils.translation import gettext as _

from catalog.engines.base import quote_name
from catalog.errors import Conflict, Invalid, Unavailable
from portal.backups import DATABASE, KEY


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
    shared = {app for app, _name in theirs} & {app for app, _name in ours}  # single sign-on's apps come and go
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
        rows = sum(_copy(backup, table) for table in tables)
        # From SQLite's counters, not from the highest ids: what is on record names deleted objects by theirs.
        for table, last in backup.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
            for sequence in connection.introspection.get_sequences(cursor, table) if table in tables else ():
                cursor.execute("SELECT setval(%s, %s)", [quote_name(sequence["name"]), last])
        cursor.execute(f"ANALYZE {', '.join(map(quote_name, tables))}")
    return rows


def _copy(backup: sqlite3.Connection, table: str) -> int:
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
