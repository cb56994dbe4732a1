"""Chooses the search path for one PostgreSQL query.

The guard allows functions by name, so a schema is left off the path if someone has put in it an operator, or a
function named like a built-in, that the query could reach. The others stay for their extensions: without its schema
on the path, citext compares as text. `(address).city` calls `city` if the value has no such field, so the same goes
for a schema that has a function or a type named like one of the query's fields.
"""

from typing import TYPE_CHECKING

from django.utils.translation import gettext as _

from catalog.engines.base import GuardedQuery
from catalog.errors import QueryFailed

if TYPE_CHECKING:
    from psycopg import Connection

# The listed operators are those that IN, BETWEEN, USING, LIKE and the like call without naming them.
CLEAN_PATH = """
WITH unsafe AS (
  SELECT DISTINCT n.nspname::text AS name FROM (
    SELECT tableoid, oid, oprnamespace FROM pg_operator WHERE oid >= 16384
      AND (oprname = ANY ('{=,<>,<,<=,>,>=,~,!~,~~,!~~,~~*,!~~*}') OR strpos(%(sql)s, oprname::text) > 0)
    UNION ALL
    SELECT tableoid, oid, pronamespace FROM pg_proc AS p
    WHERE oid >= 16384 AND (SELECT true FROM pg_proc WHERE proname = p.proname AND oid < 16384 LIMIT 1)
      AND strpos(%(sql)s, lower(proname::text)) > 0
  ) AS made(class, id, schema) JOIN pg_namespace AS n ON n.oid = made.schema
  WHERE n.nspname = ANY (%(path)s::text[])
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = made.class AND objid = made.id AND deptype = 'e')
  UNION SELECT nspname::text FROM pg_namespace WHERE oid IN (
    SELECT pronamespace FROM pg_proc
    WHERE proname = ANY (%(fields)s::name[]) AND pronargs > 0 AND pronargs - pronargdefaults <= 1
    UNION ALL SELECT typnamespace FROM pg_type WHERE typname = ANY (%(fields)s::name[]) AND typrelid = 0)
  AND nspname = ANY ('pg_catalog'::text || %(path)s::text[]))
SELECT ARRAY(SELECT name FROM unsafe),
  set_config('search_path', concat_ws(',', 'pg_catalog', string_agg(quote_ident(name), ',' ORDER BY place)), true)
FROM unnest(%(path)s::text[]) WITH ORDINALITY AS s(name, place) WHERE s.name NOT IN (SELECT name FROM unsafe)
"""
# A schema among those given that holds an operator for one of the types, or for what it is a domain or an array of.
STRANDED = """
WITH RECURSIVE used(id) AS (
  SELECT to_regtype(name)::oid FROM unnest(%s::text[]) AS name
  UNION SELECT greatest(t.typbasetype, t.typelem) FROM pg_type AS t JOIN used ON used.id = t.oid)
SELECT n.nspname FROM pg_operator AS o JOIN pg_namespace AS n ON n.oid = o.oprnamespace
  JOIN used ON used.id >= 16384 AND used.id IN (o.oprleft, o.oprright)
WHERE n.nspname = ANY (%s::text[]) LIMIT 1
"""


def set_path(connection: "Connection", usual: list[str], query: GuardedQuery) -> None:
    """Raise `QueryFailed` if the query would mean something else on the path that is safe for it."""
    given = {"path": usual, "sql": query.sql.lower(), "fields": list(query.fields)}
    [(left_off, _path)] = connection.execute(CLEAN_PATH, given)
    if query.fields and "pg_catalog" in left_off:  # it is on every path
        message = _("A field here is named like a built-in function or type. Read it as to_jsonb(value) ->> 'field'.")
        raise QueryFailed(message, code="unsafe_schema")
    if left_off and (found := connection.execute(STRANDED, [list(query.compared_types), left_off]).fetchone()):
        message = _(
            "This query needs the operators of a column's type from the schema %(schema)s, which also holds a"
            " home-made operator or overload of a built-in function that it could call."
            " The database's owner needs to move those, or the extension, to another schema."
        )
        raise QueryFailed(message % {"schema": found[0]}, code="unsafe_schema")
