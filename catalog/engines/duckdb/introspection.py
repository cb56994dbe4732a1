"""Asks DuckDB which tables and functions it has."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from catalog.engines.base import Builtin, ForeignKey, FoundColumn, FoundTable, Schema, quote_name
from catalog.engines.duckdb_types import read_types
from catalog.engines.duckdb_values import kind_of, type_name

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
