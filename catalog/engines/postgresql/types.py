"""Asks a PostgreSQL server which types were made in it, and what a cast to each would run."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from catalog.engines.postgresql.introspection import KINDS
from catalog.sql.types import Kind, OwnType, Subtype, Subtypes

if TYPE_CHECKING:
    from psycopg import Connection

# An array counts as the type of its items throughout. Ids from 16384 on are of what was made after installation.
TYPES = r"""
WITH item AS (
  SELECT oid AS id, CASE WHEN typcategory = 'A' AND typtype = 'b' THEN typelem ELSE oid END AS type FROM pg_type),
extension AS (SELECT classid, objid FROM pg_depend WHERE deptype = 'e')
SELECT format_type(t.oid, NULL), n.nspname, t.typname, coalesce(c.relkind <> 'c', false),
  coalesce(n.nspname = (
    SELECT s.name FROM unnest('pg_catalog'::text || %(path)s::text[]) WITH ORDINALITY AS s(name, place)
      JOIN pg_namespace AS m ON m.nspname = s.name JOIN pg_type AS u ON u.typnamespace = m.oid AND u.typname = t.typname
    ORDER BY s.place LIMIT 1), false),
  (t.tableoid, t.oid) IN (SELECT * FROM extension),
  ARRAY(SELECT format_type(item.type, NULL) FROM item WHERE item.id = ANY (
    ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0)
    || ARRAY(SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid)
    || ARRAY(SELECT refobjid FROM pg_constraint AS k JOIN pg_depend ON classid = k.tableoid AND objid = k.oid
             WHERE k.contypid = t.oid AND refclassid = t.tableoid AND refobjid <> t.oid)
    || t.typbasetype)),
  ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped),
  ARRAY(
    SELECT CASE WHEN p.oid >= 16384 THEN m.nspname || '.' ELSE '' END || p.proname
    FROM pg_proc AS p JOIN pg_namespace AS m ON m.oid = p.pronamespace
    WHERE p.oid = ANY (
        ARRAY(SELECT castfunc FROM pg_cast WHERE ARRAY[castsource, casttarget] && ARRAY[t.oid, t.typarray])
        || ARRAY(SELECT (regexp_matches(conbin::text, 'funcid (\d+)', 'g'))[1]::oid FROM pg_constraint
                 WHERE contypid = t.oid))
      AND NOT (p.provolatile = 'i' AND (p.oid < 16384 OR (p.tableoid, p.oid) IN (SELECT * FROM extension)))
      AND NOT (p.oid < 16384 AND p.oid IN (SELECT oprcode::oid FROM pg_operator WHERE oid < 16384)))
FROM pg_type AS t JOIN pg_namespace AS n ON n.oid = t.typnamespace LEFT JOIN pg_class AS c ON c.oid = t.typrelid
WHERE t.oid >= 16384 AND n.nspname !~ '^pg_(temp|toast)' AND has_schema_privilege(n.oid, 'USAGE')
  AND t.typisdefined AND NOT (t.typcategory = 'A' AND t.typtype = 'b')
  AND (coalesce(c.relkind, 'c') = 'c' OR t.oid IN (SELECT type FROM item JOIN pg_attribute ON atttypid = item.id))
ORDER BY 1
"""
COLUMNS = """
SELECT format_type(CASE WHEN t.typcategory = 'A' AND t.typtype = 'b' THEN t.typelem ELSE t.oid END, NULL),
  n.nspname, c.relname, a.attname
FROM pg_attribute AS a JOIN pg_type AS t ON t.oid = a.atttypid JOIN pg_class AS c ON c.oid = a.attrelid
  JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE t.oid >= 16384 AND c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition ORDER BY 2, 3, 4
"""
ENUMS_AND_ARRAYS = """
SELECT oid, typtype = 'e', ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
FROM pg_type AS t WHERE oid = ANY (%s::oid[]) AND (typtype = 'e' OR typcategory = 'A')
"""
SUBTYPES = {
    "float4": Subtype("real"),
    "timetz": Subtype("timetz"),
    "oid": Subtype("oid"),
    "inet": Subtype("inet"),
    "cidr": Subtype("inet"),
}


def subtypes_of(connection: "Connection", ids: list[int]) -> Subtypes:
    """The server is asked only about types that were made in it."""
    found: dict[int, Subtype | None] = {}
    for oid in ids:
        if known := connection.adapters.types.get(oid):
            array = Subtype("array", KINDS.get(known.name, Kind.OTHER))
            found[oid] = SUBTYPES.get(known.name) if known.oid == oid else array
    if own := [oid for oid in ids if oid not in found]:
        for oid, is_enum, labels in connection.execute(ENUMS_AND_ARRAYS, [own]):
            found[oid] = Subtype("enum", labels=tuple(labels)) if is_enum else Subtype("array")
    return dict(enumerate(map(found.get, ids)))


def read_types(connection: "Connection", path: list[str]) -> list[OwnType]:
    rows = connection.execute(TYPES, {"path": path}).fetchall()
    parts_of = {row[0]: row[6] for row in rows}

    def within(declared: str, seen: set[str]) -> Iterator[str]:
        seen.add(declared)
        yield declared
        for part in parts_of.get(declared, ()):
            if part not in seen:
                yield from within(part, seen)

    columns = defaultdict(list)
    for declared, *column in connection.execute(COLUMNS):
        for each in within(declared, set()):
            columns[each].append(column)
    return [
        OwnType(declared, schema, name, bare, [] if of_extension else columns[declared], is_table, parts, fields, calls)
        for declared, schema, name, is_table, bare, of_extension, parts, fields, calls in rows
    ]
