"""Model instances by hand-written SQL, for what every turn reads: the ORM takes longer to write it than to run it."""

from functools import cache
from typing import Any, TypeVar
from uuid import UUID

from django.db import connection
from django.db.models import Model

from governance.connections import fetch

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
