"""Asks DuckDB which types were made in a file."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from catalog.engines.base import OwnType, quote_name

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
