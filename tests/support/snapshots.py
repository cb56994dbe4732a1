"""Builds a fixture's rows once, and inserts copies of them for later tests, which is many times quicker."""

from functools import cache

from django.db import connection

from catalog.models import Revision, Source

_built = {}


def build_once(key, folder, build):
    """Call `build`, or insert the rows that it wrote when it last started from the same key, rows and source files.

    The caller makes the sources' files in `folder`, so that each test has its own to change.
    """
    if not connection.in_atomic_block:  # a test that commits also runs the `on_commit` callbacks
        build()
        return
    before = _rows()
    key = (key, *before.values(), *(path.read_bytes() for path in sorted(folder.glob("*.db"))))
    if key not in _built:
        build()
        _built[key] = folder, {table: rows for table, rows in _rows().items() if rows != before[table]}
        return
    first_folder, changed = _built[key]
    for table, rows in changed.items():
        columns = _columns()[table]
        connection.connection.execute(f'DELETE FROM "{table}"')
        insert = f'INSERT INTO "{table}" ({", ".join(columns)}) VALUES ({", ".join("?" * len(columns))})'
        connection.connection.executemany(insert, rows)
    for pk, url in Source.objects.values_list("pk", "url"):
        Source.objects.filter(pk=pk).update(url=url.replace(str(first_folder), str(folder)))
    Revision.bump()


@cache
def _columns():
    return {
        table: [f'"{column[1]}"' for column in connection.connection.execute(f'PRAGMA table_info("{table}")')]
        for table in connection.introspection.table_names()
    }


def _rows():
    """The unary plus gives each value as it is stored, where the driver would convert it by its column's type."""
    return {
        table: tuple(connection.connection.execute(f'SELECT +{", +".join(columns)} FROM "{table}"'))
        for table, columns in _columns().items()
    }
