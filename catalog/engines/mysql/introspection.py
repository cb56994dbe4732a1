"""Asks a MySQL or MariaDB server which tables and functions it has."""

import re
from dataclasses import replace
from itertools import groupby
from typing import Any

from catalog.engines.base import Builtin, ForeignKey, FoundColumn, FoundTable, Schema, quote_text
from catalog.engines.mysql.functions import OTHER_FUNCTIONS, PURE_FUNCTIONS
from catalog.engines.mysql.types import declared_kind

NO_SUCH_FUNCTION = {1046, 1305}
TABLES = """
SELECT table_schema, table_name, table_type = 'VIEW', table_comment FROM information_schema.tables
WHERE table_schema IN ({}) AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW') ORDER BY 1, 2
"""
# The definition is empty for an account without SHOW VIEW.
VIEWS = "SELECT table_schema, table_name, view_definition FROM information_schema.views WHERE table_schema IN ({})"
COLUMNS = """
SELECT table_schema, table_name, column_name, column_type, is_nullable = 'YES', column_comment,
  generation_expression
FROM information_schema.columns WHERE table_schema IN ({}) AND privileges LIKE '%select%' ORDER BY ordinal_position
"""
KEYS = """
SELECT table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name, column_name,
  referenced_column_name
FROM information_schema.key_column_usage WHERE table_schema IN ({})
ORDER BY CAST(table_schema AS BINARY), CAST(table_name AS BINARY), constraint_name, 5, ordinal_position
"""


def read_schema(connection: Any, also: list[str]) -> Schema:
    [[default]] = _read(connection, "SELECT database()")
    schemas = ", ".join(map(quote_text, [default, *also]))
    listed, columns, keys = (_read(connection, sql.format(schemas)) for sql in (TABLES, COLUMNS, KEYS))
    tables = {
        (schema, name): FoundTable(schema, name, is_view == "1", "" if is_view == "1" else comment)
        for schema, name, is_view, comment in listed
    }
    for schema, name, definition in _read(connection, VIEWS.format(schemas)):
        if view := tables.get((schema, name)):
            tables[schema, name] = replace(view, definition=definition or "")
    primary = {(schema, name, column) for schema, name, key, _s, _t, column, _c in keys if key == "PRIMARY"}
    for schema, name, column, type_, nullable, comment, sql in columns:
        if table := tables.get((schema, name)):
            is_key = (schema, name, column) in primary
            # The values of an ENUM or a SET are data, and no part of its name.
            type_ = re.sub(r"^(enum|set)\(.*", r"\1", type_, flags=re.DOTALL)
            table.columns.append(FoundColumn(column, type_, declared_kind(type_), nullable == "1", is_key, comment))
            if sql:
                table.generated[column] = sql
    tables = {place: table for place, table in tables.items() if table.columns}
    for key, parts in groupby(keys, lambda row: row[:5]):
        if key[:2] in tables and key[3:] in tables:
            own, other = zip(*(part[5:] for part in parts), strict=True)
            tables[key[:2]].foreign_keys.append(ForeignKey(own, key[3:], other))
    return Schema(default, list(tables.values()))


def read_builtins(connection: Any) -> list[Builtin]:
    return [
        Builtin(name, category, "...")
        for category, names in [*PURE_FUNCTIONS.items(), ("other", OTHER_FUNCTIONS)]
        for name in names.split()
        if _has_function(connection, name)
    ]


def _read(connection: Any, sql: str) -> list[tuple[Any, ...]]:
    cursor = connection.cursor()
    cursor.execute(sql)
    return [tuple(each.decode() if isinstance(each, bytes) else each for each in row) for row in cursor]


def _has_function(connection: Any, name: str) -> bool:
    """Preparing a call runs nothing. A built-in may object to its arguments, but is never looked for in a database."""
    import pymysql

    try:
        connection.query(f"PREPARE probe FROM 'SELECT {name}()'")
    except pymysql.Error as error:
        if not connection.open:
            raise
        return error.args[0] not in NO_SUCH_FUNCTION
    return True
