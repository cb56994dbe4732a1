"""Asks DuckDB which tables, functions and custom types it has."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from catalog.engines.base import Builtin, ForeignKey, FoundColumn, FoundTable, Schema, quote_name
from catalog.engines.duckdb.types import kind_of, type_name
from catalog.sql.types import OwnType

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

ENUM = re.compile(r"ENUM\((?:'(?:[^']|'')*+'(?:, )?)*\)")
TYPES = "SELECT schema_name, type_name FROM duckdb_types() WHERE database_name = ? AND NOT internal ORDER BY 1, 2"
COLUMNS = """
SELECT data_type, schema_name, table_name, column_name FROM duckdb_columns()
WHERE database_name = ? AND contains(data_type, 'ENUM(') ORDER BY 2, 3, 4
"""


def read_types(cursor: "DuckDBPyConnection", catalog: str) -> list[OwnType]:
    """A column keeps an enum's values and not its name, so those tell which columns are of which type."""
    import duckdb

    columns, types = cursor.execute(COLUMNS, [catalog]).fetchall(), []
    for schema, name in cursor.execute(TYPES, [catalog]).fetchall():
        declared = f"{quote_name(schema)}.{quote_name(name)}"
        with suppress(duckdb.Error):  # an extension's, which is not loaded
            [spelt] = cursor.sql(f"SELECT NULL::{quote_name(catalog)}.{declared}").types
            enums = ENUM.findall(str(spelt))
            holders = [column for type_, *column in columns if enums and all(each in type_ for each in enums)]
            # Made of several enums that no one column holds together, it could show the values of any of them.
            if holders or not any(each in type_ for each in enums for type_, *_column in columns):
                types.append(OwnType(declared, schema, name, schema == "main", holders))
    return types


if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

BUILTINS = """
SELECT function_name, function_type,
  coalesce(array_to_string(
    list_transform(parameters, lambda name, place: concat_ws(' ', name, parameter_types[place]))
      || if(varargs IS NULL, [], ['...']), ', '), ''),
  coalesce(return_type, '')
FROM duckdb_functions() WHERE function_type <> 'pragma'
"""


def read_schema(cursor: "DuckDBPyConnection", catalog: str) -> Schema:
    import duckdb

    def ask(sql: str) -> list[Any]:
        return cursor.execute(sql, {"catalog": catalog}).fetchall()

    tables = {}
    constraints = ask(
        "SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names"
        " FROM duckdb_constraints() WHERE database_name = $catalog"
        " AND constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')"
    )
    keys = {(*row[:2], column) for row in constraints if not row[3] for column in row[2]}
    details = {
        row[:3]: row[3:]
        for row in ask(
            "SELECT schema_name, table_name, column_name, is_nullable, coalesce(comment, ''), column_default"
            " FROM duckdb_columns() WHERE database_name = $catalog"
        )
    }
    for schema, name, is_view, comment, definition in ask(
        "SELECT schema_name, table_name, false, comment, '' FROM duckdb_tables() WHERE database_name = $catalog"
        " UNION ALL SELECT schema_name, view_name, true, comment, sql FROM duckdb_views()"
        " WHERE database_name = $catalog ORDER BY 1, 2"
    ):
        with suppress(duckdb.Error):  # a view on a dropped table, or on another file
            found = cursor.sql("FROM " + ".".join(map(quote_name, (catalog, schema, name))))
            table = tables[schema, name.lower()] = FoundTable(
                schema, name, is_view, comment or "", definition=definition
            )
            for column, type_ in zip(found.columns, found.types, strict=True):
                nullable, note, sql = details.get((schema, name, column), (True, "", None))
                if sql and not sql.startswith(("'", "nextval(")):  # it lists a generated column's SQL as its default
                    table.generated[column] = sql
                is_key = (schema, name, column) in keys
                table.columns.append(FoundColumn(column, type_name(type_), kind_of(type_), nullable, is_key, note))
    for schema, name, columns, target_name, target_columns in constraints:
        if target_name and (target := tables.get((schema, target_name.lower()))):
            table = tables[schema, name.lower()]
            key = ForeignKey(_spelt(columns, table), (schema, target.name), _spelt(target_columns, target))
            table.foreign_keys.append(key)
    return Schema("main", list(tables.values()), read_types(cursor, catalog))


def read_builtins(connection: "DuckDBPyConnection") -> list[Builtin]:
    return [Builtin(*row) for row in connection.execute(BUILTINS).fetchall()]


def _spelt(names: list[str], table: FoundTable) -> tuple[str, ...]:
    spelling = {column.name.lower(): column.name for column in table.columns}
    return tuple(spelling[name.lower()] for name in names)
