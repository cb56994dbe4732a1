"""Steward's own database, for the few places that need more than the ORM."""

from datetime import timedelta
from typing import Any

from django.db import InterfaceError, OperationalError, connection

DATABASE_DOWN = (OperationalError, InterfaceError)


def fetch(sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
    """For statements that every turn runs several times. They must read the same on SQLite and PostgreSQL."""
    with connection.cursor() as cursor:
        return list(cursor.execute(sql, parameters).fetchall())


def restarted_within(span: timedelta) -> bool:
    if connection.vendor != "postgresql":
        return False
    return bool(fetch("SELECT now() - pg_postmaster_start_time() < %s", span)[0][0])


def release_connection() -> None:
    """Hand this thread's database connection back to the pool before a long wait. The next query takes another."""
    if not connection.in_atomic_block:
        connection.close_if_unusable_or_obsolete()
