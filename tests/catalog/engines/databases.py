"""Throwaway databases on every engine, and a way into them that goes around Steward."""

import sqlite3
import uuid
from contextlib import closing

import duckdb
import psycopg

from catalog.cancellation import Cancellation
from catalog.engines import ENGINES, GuardedQuery, Limits, engine_for, engine_name
from catalog.info import ColumnInfo, SourceInfo, TableInfo
from tests.support import warehouses
from tests.support.shop import sqlite_url

LIVE_ENGINES = [name for name, engine in ENGINES.items() if engine.verified]
LIMITS = Limits(max_rows=1000, timeout=60)


def create(request, engine, script=""):
    """Return the URL of a new database. Only an engine's own cases need its server."""
    if engine in warehouses.WAREHOUSES:
        return request.getfixturevalue(engine).create(script)
    if engine == "postgresql":
        return request.getfixturevalue("postgres").create(script)
    url = f"{engine}:///{request.getfixturevalue('tmp_path_factory').mktemp(engine)}/db_{uuid.uuid4().hex[:8]}.{engine}"
    change(url, script or "CREATE TABLE first (a INTEGER); DROP TABLE first")
    return url


def create_for_test(request, engine, script):
    """As `create`, but SQLite's file is in the test's own folder, so that `build_once` can reuse a fixture's rows."""
    if engine == "sqlite":
        return sqlite_url(request.getfixturevalue("tmp_path") / "source.db", script)
    return create(request, engine, script)


def change(url, script):
    """Run a script as the database's owner."""
    path = url.partition(":///")[2]
    match engine_name(url):
        case "postgresql":
            with psycopg.connect(url) as connection:
                connection.execute(script)
        case "sqlite":
            with closing(sqlite3.connect(path)) as connection:
                connection.executescript(f"PRAGMA synchronous = OFF; {script}")
        case "mysql":
            warehouses.MySQL.change(url, script)
        case "trino":
            warehouses.Trino.change(url, script)
        case "duckdb":
            with duckdb.connect(path) as connection:
                connection.execute(script)


def run(url, sql, limits=LIMITS, cancellation=None):
    """Run SQL on the adapter, with no guard before it."""
    return engine_for(url).run(GuardedQuery(sql, has_bare_tables=True), limits, cancellation or Cancellation())


def counting(url, output="{}"):
    """Return a query that counts from 1 without end, in a column `i`. A warehouse would finish a recursion first."""
    recursion = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n"
    match engine_name(url):
        case "duckdb":  # which reads far ahead, and recurses slowly
            return f"SELECT {output.format('i')} AS i FROM range(1, {2**62}) AS n (i)"
        case "mysql":
            counter = output.format("CAST(@i := @i + 1 AS SIGNED)")
            tables = "(SELECT @i := 0) AS start, n, n AS a, n AS b, n AS c"
            return f"{recursion} WHERE i < 999) SELECT {counter} AS i FROM {tables}"
        case "trino":
            tables = ", ".join(f"UNNEST(sequence(n{n} * 0, 999)) AS t{n} (n{n + 1})" for n in range(4))
            return f"SELECT {output.format('row_number() OVER ()')} AS i FROM (VALUES 1, 2) AS t (n0), {tables}"
    return f"{recursion}) SELECT {output.format('i')} AS i FROM n"


def endless(url):
    return f"SELECT max(i) FROM ({counting(url)}) AS endless"


def describe(url):
    """Return the source as a sync would leave it in the catalog."""
    schema = engine_for(url).inspect()
    tables = {
        pk: TableInfo(
            pk,
            table.schema,
            table.name,
            tuple(ColumnInfo(c.name, c.type, c.kind, c.nullable, c.primary_key) for c in table.columns),
            table.is_view,
        )
        for pk, table in enumerate(schema.tables, 1)
    }
    return SourceInfo(1, "test", engine_name(url), schema.default_schema, tables, url=url, types=tuple(schema.types))
