"""Throwaway databases on every engine, and a way into them that goes around Steward."""

import sqlite3
import uuid
from contextlib import closing

import duckdb
import psycopg

from catalog.cancellation import Cancellation
from catalog.engines import GuardedQuery, Limits, engine_for, engine_name
from catalog.info import ColumnInfo, SourceInfo, TableInfo

LIMITS = Limits(max_rows=1000, timeout=60)


def create(request, engine, script=""):
    """Return the URL of a new database. Only the PostgreSQL cases need its server."""
    if engine == "postgresql":
        return request.getfixturevalue("postgres").create(script)
    url = f"{engine}:///{request.getfixturevalue('tmp_path_factory').mktemp(engine)}/db_{uuid.uuid4().hex[:8]}.{engine}"
    change(url, script or "CREATE TABLE first (a INTEGER); DROP TABLE first")
    return url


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
        case "duckdb":
            with duckdb.connect(path) as connection:
                connection.execute(script)


def run(url, sql, limits=LIMITS, cancellation=None):
    """Run SQL on the adapter, with no guard before it."""
    return engine_for(url).run(GuardedQuery(sql), limits, cancellation or Cancellation())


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
    return SourceInfo(1, "test", engine_name(url), schema.default_schema, tables, url=url)
