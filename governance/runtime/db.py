"""Steward's own database, for the few places that need more than the ORM.

What every turn reads is selected by hand-written SQL, because the ORM takes longer to write it than to run it.
"""

from datetime import timedelta
from functools import cache
from typing import Any, TypeVar
from uuid import UUID

from django.db import InterfaceError, OperationalError, connection
from django.db.models import Model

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


M = TypeVar("M", bound=Model)


def select(model: type[M], clauses: str, *parameters: object) -> list[M]:
    """`clauses` follow the table's name, and must read the same on SQLite and PostgreSQL."""
    return instances(model, f"SELECT {{columns}} FROM {model._meta.db_table} {clauses}", *parameters)


def instances(model: type[M], sql: str, *parameters: object) -> list[M]:
    """`sql` has `{columns}` where it returns the model's."""
    columns, names, converters = _layout(model, connection.vendor)
    adapt = connection.ops.adapt_unknown_value
    found = []
    for row in fetch(sql.format(columns=columns), *(p.hex if isinstance(p, UUID) else adapt(p) for p in parameters)):
        values = list(row)
        for place, column, convert in converters:
            values[place] = convert(values[place], column, connection)
        found.append(model.from_db(connection.alias, names, values))
    return found


@cache
def _layout(model: type[Model], _vendor: str) -> tuple[str, list[str], list[tuple[int, Any, Any]]]:
    """What `raw()` works out anew for each query, which is most of its time."""
    fields = model._meta.concrete_fields
    converters = [
        (place, column, convert)
        for place, column in enumerate(field.get_col(model._meta.db_table) for field in fields)
        for convert in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
    ]
    return ", ".join(f'"{field.column}"' for field in fields), [field.attname for field in fields], converters
