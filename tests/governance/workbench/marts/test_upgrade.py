"""Marts that 0.2.0 kept in SQLite, and the queries that were saved for them."""

import sqlite3
from contextlib import closing

import duckdb
import pytest
from django.apps import apps
from django.core.management import CommandError
from django.db.migrations.loader import MigrationLoader
from django.test import TestCase

from catalog.engines.duckdb.marts import files_in
from catalog.info import ColumnInfo, SourceInfo, TableInfo
from catalog.models import Column, Revision, Source
from catalog.sql.types import Kind
from governance.access.effective import access_of
from governance.gateway import run_query
from governance.guard import guard
from governance.guard.policy import Policy, Rule, TablePolicy
from governance.workbench import editor, marts
from governance.workbench.marts.upgrade.queries import UNCHANGED, translate
from governance.workbench.marts.upgrade.store import move_marts, remove_old_file
from tests.governance.workbench.marts.conftest import build, read, refresh, share

# By column: its kind, its type and a value in the old store, and its kind and that value now.
STORED = {
    "id": ("integer", "INTEGER", 9007199254740993, "integer", 9007199254740993),
    "price": ("decimal", "DECIMAL REAL", 0.15, "decimal", "0.15"),
    "serial": ("decimal", "NUMERIC", 9007199254740993, "decimal", "9007199254740993"),
    "third": ("decimal", "DECIMAL REAL", 1 / 3, "float", 1 / 3),
    "rate": ("float", "REAL", float("-inf"), "float", "-Infinity"),
    "paid": ("boolean", "BOOLEAN", 1, "boolean", True),
    "day": ("date", "DATE", "2024-02-29", "date", "2024-02-29"),
    "never": ("date", "DATE", "0000-00-00", "text", "0000-00-00"),
    "seen": ("timestamp", "TIMESTAMP", "2024-02-29 23:59:59.123456789", "timestamp", "2024-02-29T23:59:59.123456789"),
    "zoned": ("timestamptz", "TIMESTAMP", "1998-03-01 00:00:00", "timestamptz", "1998-03-01T00:00:00+09:00"),
    "wait": ("interval", "TEXT", "-1 days +02:00:00", "interval", "-1 day 02:00:00"),
    "fee": ("other", "", "-$1,234.50", "decimal", "-1234.50"),
    "state": ("other", "", "open", "other", "open"),
    "raw": ("bytes", "BLOB", b"a\0", "bytes", "\\x6100"),
    "doc": ("json", "TEXT", '{"a": ["한"]}', "json", {"a": ["한"]}),
    "note": ("text", "TEXT", "$1.00", "text", "$1.00"),
}


@pytest.fixture
def old(shop, tmp_path, settings):
    """A shared mart as 0.2.0 left it."""
    settings.TIME_ZONE = "Asia/Seoul"
    pk = build(shop.omar, "매출", f"SELECT {', '.join(f'id AS {name}' for name in STORED)} FROM orders")
    share(shop, shop.omar, pk)
    files_in(tmp_path)["매출"].unlink()
    shop.answered = access_of(shop.reader).fingerprint(access_of(shop.reader).tables)
    editor.save(shop.omar, name="half", source="@marts", sql="SELECT count(*) / 4 AS n FROM 매출")
    with closing(sqlite3.connect(tmp_path / "marts.sqlite3", isolation_level=None)) as store:
        store.execute("PRAGMA journal_mode=WAL")
        store.execute(f"CREATE TABLE 매출 ({', '.join(f'{name} {each[1]}' for name, each in STORED.items())})")
        rows = [[each[2] for each in STORED.values()], [None] * len(STORED)]
        store.executemany(f"INSERT INTO 매출 VALUES ({', '.join('?' * len(STORED))})", rows)
    for name, (kind, declared, *_rest) in STORED.items():
        Column.objects.filter(table__name="매출", name=name).update(kind=kind, type=declared, comment="A float.")
    Source.objects.filter(name="@marts").update(engine="sqlite")
    Revision.bump()
    return pk


def upgrade():
    with TestCase.captureOnCommitCallbacks(execute=True):
        move_marts(apps, None)
        remove_old_file(apps, None)


def test_every_value_reader_answer_and_saved_query_is_kept(shop, old, tmp_path):
    upgrade()
    upgrade()
    found = run_query(shop.reader, "@marts", "SELECT * FROM 매출")
    assert (found.rows, found.caveats) == ([[each[4] for each in STORED.values()], [None] * len(STORED)], [])
    assert [column.kind for column in marts.show(shop.reader, old).columns] == [each[3] for each in STORED.values()]
    assert access_of(shop.reader).matches(shop.answered)
    assert read(shop.omar, apps.get_model("workbench.SavedQuery").objects.get().sql) == [[0]]
    assert not list(tmp_path.glob("marts.sqlite3*"))
    assert refresh(shop.omar, old).status == "done"
    assert read(shop.reader, "SELECT count(*) FROM 매출") == [[4]]


def test_the_migration_runs_on_the_models_of_its_own_time(shop, old):
    """It calls today's store, which must not come to need a field or a method that those models lack."""
    loader = MigrationLoader(None)
    migration = loader.get_migration("workbench", "0004_marts_in_duckdb")
    then = loader.project_state(migration.dependencies).apps
    with TestCase.captureOnCommitCallbacks(execute=True):
        for operation in migration.operations:
            operation.code(then, None)
    assert read(shop.reader, "SELECT * FROM 매출")[0] == [each[4] for each in STORED.values()]


def test_a_damaged_file_stops_the_upgrade_and_a_missing_one_closes_its_marts(shop, old, tmp_path):
    (tmp_path / "marts.sqlite3").write_text("no database")
    with pytest.raises(CommandError, match="could not be moved"):
        upgrade()
    (tmp_path / "marts.sqlite3").unlink()
    upgrade()
    assert marts.show(shop.omar, old).state == "closed"
    refresh(shop.omar, old)
    assert read(shop.reader, "SELECT count(*) FROM 매출") == [[4]]


ROWS = """
CREATE TABLE m (n BIGINT, x DOUBLE, name TEXT, day DATE, seen TIMESTAMP);
INSERT INTO m VALUES (7, 2.7, 'Ada', '2024-01-31', '2024-03-01 10:20:30'), (0, -2.5, 'bo', '2024-02-29', NULL),
  (-7, 16777217, NULL, '2023-12-01', '2023-12-31 23:59:59');
"""
COLUMNS = tuple(ColumnInfo(name, "", Kind.OTHER, True, False) for name in ("n", "x", "name", "day", "seen"))
TABLE = TableInfo(1, "main", "m", COLUMNS, False)
POLICY = Policy(SourceInfo(1, "@marts", "duckdb", "main", {1: TABLE}), {1: TablePolicy(TABLE, (Rule(),))}, {})


@pytest.mark.parametrize(
    "outputs",
    [
        "n / 2, x / 2, 5 / n, 1.0 * n / 2, 100 * n / 3 / 2, 10 / (n + 1), -n / 2",
        "CAST(x AS INTEGER), CAST(x AS REAL), CAST(n AS REAL) / 2, max(n, 1), iif(n > 0, 'a', 'b'), ifnull(name, '')",
        "name LIKE 'a%', name NOT LIKE 'B_', day LIKE '2024%', substr(day, 1, 7), length(seen), `name`, [day]",
        "date(seen), datetime(seen, '+1 day', '-2 hours'), time(seen), strftime('%Y-%m %w', seen), unixepoch(seen)",
        "date(day, '+1 month'), date(day, '-1 year'), date(seen, 'start of month', '+1 month', '-1 day')",
        "julianday(date(seen)) - julianday(day), day < date('now', '-7 days'), CAST(strftime('%m', day) AS INT)",
        "(SELECT at FROM (SELECT 1 AS at))",
        "CAST(n > 0 AS INT), CAST(n AS TEXT) || '%', name NOT LIKE '%a' ESCAPE '!', n % 2, round(x), trim(name, 'a')",
        "(SELECT total(n) FROM m WHERE n > 9), (SELECT sum(n + 2) / count(*) / 4 FROM m)",
    ],
)
def test_a_rewritten_query_gives_what_it_gave(outputs):
    sql = f"SELECT {outputs} -- a note\nFROM m ORDER BY name;"
    with closing(sqlite3.connect(":memory:")) as before, duckdb.connect() as after:
        before.executescript(ROWS)
        after.execute(ROWS)
        rows = after.execute(guard(translate(sql), POLICY).query.sql).fetchall()
        written = [tuple(str(cell) if hasattr(cell, "isoformat") else cell for cell in row) for row in rows]
        assert written == before.execute(sql).fetchall()
    assert "-- FROM m ORDER BY name;" in translate(sql)


def test_a_query_that_needs_no_rewriting_or_cannot_be_rewritten_keeps_its_text():
    for sql in ("select name, sum(n)  from m group by 1 -- all", 'SELECT * FROM "매출" LIMIT 5'):
        assert translate(sql) == sql
    for sql in ("SELECT date(day, 'weekday 0') FROM m", "SELECT FROM WHERE (", "SELECT 1; SELECT 2", "", "SELECT 'a"):
        assert translate(sql) == f"{UNCHANGED}\n{sql}"
