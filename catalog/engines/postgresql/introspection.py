"""Asks a PostgreSQL server which tables and functions it has."""

from dataclasses import replace
from typing import TYPE_CHECKING

from catalog.engines.base import Builtin, ForeignKey, FoundColumn, FoundTable
from catalog.sql.types import Kind

if TYPE_CHECKING:
    from psycopg import Connection

TYPES = {
    Kind.TEXT: "text varchar bpchar name citext",
    Kind.INTEGER: "int2 int4 int8",
    Kind.DECIMAL: "numeric",
    Kind.FLOAT: "float4 float8",
    Kind.BOOLEAN: "bool",
    Kind.DATE: "date",
    Kind.TIME: "time timetz",
    Kind.TIMESTAMP: "timestamp",
    Kind.TIMESTAMPTZ: "timestamptz",
    Kind.INTERVAL: "interval",
    Kind.BYTES: "bytea",
    Kind.JSON: "json jsonb",
}
KINDS = {name: kind for kind, names in TYPES.items() for name in names.split()}

COLUMNS = """
WITH RECURSIVE base(id, name) AS (
  SELECT oid, typname FROM pg_type WHERE typtype <> 'd'
  UNION ALL SELECT t.oid, base.name FROM pg_type AS t JOIN base ON base.id = t.typbasetype)
SELECT c.oid, n.nspname, c.relname, c.relkind IN ('v', 'm'), coalesce(obj_description(c.oid, 'pg_class'), ''),
  a.attname, format_type(a.atttypid, a.atttypmod), base.name, NOT a.attnotnull,
  EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p' AND a.attnum = ANY (conkey)),
  coalesce(col_description(c.oid, a.attnum), ''), c.oid || '.' || a.attnum
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
  JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
  JOIN base ON base.id = a.atttypid
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e')
ORDER BY n.nspname, c.relname, a.attnum
"""
DEFINITIONS = "SELECT oid, pg_get_viewdef(oid) FROM pg_class WHERE relkind IN ('v', 'm') AND oid = ANY (%s::oid[])"
GENERATED = """
SELECT attrelid, attname, pg_get_expr(adbin, adrelid) FROM pg_attrdef
  JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE attgenerated <> '' AND attrelid = ANY (%s::oid[])
"""
# Each table with every one above it, since the account may not see those between.
DESCENT = """
WITH RECURSIVE descent(child, ancestor) AS (
  SELECT inhrelid, inhparent FROM pg_inherits
  UNION SELECT child, inhparent FROM descent JOIN pg_inherits ON inhrelid = ancestor)
SELECT child, ancestor, n.nspname, c.relname, c.relispartition
FROM descent JOIN pg_class AS c ON c.oid = child JOIN pg_namespace AS n ON n.oid = c.relnamespace ORDER BY 1, 2
"""
# Ids from 16384 on are of what was made after installation, even if it was put into pg_catalog.
BUILTINS = """
SELECT proname, CASE prokind WHEN 'a' THEN 'aggregate' WHEN 'w' THEN 'window' ELSE 'scalar' END,
  pg_get_function_arguments(oid), pg_get_function_result(oid)
FROM pg_proc WHERE oid < 16384 AND pronamespace = 'pg_catalog'::regnamespace AND prokind <> 'p'
"""
FOREIGN_KEYS = """
SELECT k.conrelid, k.confrelid, array_agg(a.attname::text ORDER BY place), array_agg(b.attname::text ORDER BY place)
FROM pg_constraint AS k CROSS JOIN unnest(k.conkey, k.confkey) WITH ORDINALITY AS pair(own, other, place)
  JOIN pg_attribute AS a ON a.attrelid = k.conrelid AND a.attnum = pair.own
  JOIN pg_attribute AS b ON b.attrelid = k.confrelid AND b.attnum = pair.other
WHERE k.contype = 'f' GROUP BY k.oid, k.conrelid, k.confrelid ORDER BY k.oid
"""


def read_tables(connection: "Connection") -> list[FoundTable]:
    tables: dict[int, FoundTable] = {}
    for oid, schema, name, is_view, comment, column, type_, base, *rest in connection.execute(COLUMNS):
        table = tables.setdefault(oid, FoundTable(schema, name, is_view, comment, identity=str(oid)))
        table.columns.append(FoundColumn(column, type_, KINDS.get(base, Kind.OTHER), *rest))
    for oid, definition in connection.execute(DEFINITIONS, [list(tables)]):
        tables[oid] = replace(tables[oid], definition=definition or "")
    for oid, column, sql in connection.execute(GENERATED, [list(tables)]):
        tables[oid].generated[column] = sql
    for oid, ancestor_oid, schema, name, is_partition in connection.execute(DESCENT):
        if (ancestor := tables.get(ancestor_oid)) and is_partition:
            ancestor.partitions.append((schema, name))
        elif ancestor and oid in tables:
            tables[oid].parents.append((ancestor.schema, ancestor.name))
    for oid, target_oid, columns, target_columns in connection.execute(FOREIGN_KEYS):
        if oid in tables and (target := tables.get(target_oid)):
            key = ForeignKey(tuple(columns), (target.schema, target.name), tuple(target_columns))
            tables[oid].foreign_keys.append(key)
    return list(tables.values())


def read_builtins(connection: "Connection") -> list[Builtin]:
    return [Builtin(*row) for row in connection.execute(BUILTINS)]
