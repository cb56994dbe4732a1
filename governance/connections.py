from django.db import connection


def release_connection() -> None:
    """Hand this thread's database connection back to the pool before a long wait. The next query takes another."""
    if not connection.in_atomic_block:
        connection.close_if_unusable_or_obsolete()
