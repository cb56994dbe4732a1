import subprocess
import sys
from pathlib import Path

import pytest
from django.db import connection

from catalog.engines import engine_for
from catalog.errors import Invalid, Unavailable
from governance.guard import guard
from tests.catalog.engines.databases import change, create, describe, run
from tests.governance.guard.support import open_policy

each_engine = pytest.mark.parametrize("engine", ["sqlite", "duckdb"])


@each_engine
def test_a_missing_file_is_an_error_and_is_not_created(engine, tmp_path):
    with pytest.raises(Unavailable, match="no such file"):
        engine_for(f"{engine}:///{tmp_path}/typo.db").check()
    assert not list(tmp_path.iterdir())


@each_engine
def test_a_file_that_is_no_database_is_an_error(engine, tmp_path):
    (tmp_path / "notes.db").write_text("not a database\n" * 500)
    with pytest.raises(Unavailable, match=r"notes\.db"):
        run(f"{engine}:///{tmp_path}/notes.db", "SELECT 1")


@each_engine
def test_a_path_may_be_relative_and_hold_any_character(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    change(f"{engine}:///plain", "CREATE TABLE t AS SELECT 7 AS a")
    path = Path("plain").rename("매출 'a' \"b\" #1 100%.v2.db")
    url = f"{engine}:///{path}"
    assert (run(url, "SELECT a FROM main.t").rows, engine_for(url).location) == ([[7]], str(tmp_path / path))


@each_engine
def test_an_updated_or_replaced_file_is_seen(request, engine):
    url, newer = (create(request, engine, f"CREATE TABLE t AS SELECT {n} AS a") for n in (1, 3))
    assert run(url, "SELECT a FROM t").rows == [[1]]
    change(url, "UPDATE t SET a = 2")
    assert run(url, "SELECT a FROM t").rows == [[2]]
    engine_for(newer).path.replace(engine_for(url).path)
    assert run(url, "SELECT a FROM t").rows == [[3]]


def test_another_program_can_write_a_duckdb_file_between_queries(request):
    url = create(request, "duckdb", "CREATE TABLE t AS SELECT 1 AS a")
    assert run(url, "SELECT a FROM t").rows == [[1]]
    script = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); c.execute('UPDATE t SET a = 2'); print(); input()"
    command = [sys.executable, "-u", "-c", script, engine_for(url).location]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline() == b"\n"
        with pytest.raises(Unavailable, match="another program is writing"):
            run(url, "SELECT a FROM t")
        writer.communicate(b"\n")
    assert run(url, "SELECT a FROM t").rows == [[2]]


def test_a_duckdb_file_may_be_named_like_one_of_its_schemas(tmp_path):
    url = f"duckdb:///{tmp_path}/sales.duckdb"
    change(url, "CREATE SCHEMA sales; CREATE TABLE sales.sales.t AS SELECT 1 AS a")
    assert run(url, guard("SELECT a FROM sales.t", open_policy(describe(url))).query.sql).rows == [[1]]


def test_duckdb_keeps_the_order_of_a_large_sort(request):
    rows = run(create(request, "duckdb"), "SELECT i FROM range(1000000) AS t(i) ORDER BY i DESC").rows
    assert rows == [[999_999 - n] for n in range(1000)]


def test_sqlite_reads_generated_columns_and_full_text_tables(request):
    script = """CREATE TABLE t (a, b AS (a * 2)); INSERT INTO t VALUES (2);
        CREATE VIRTUAL TABLE f USING fts5(x); INSERT INTO f VALUES ('hi')"""
    source = describe(url := create(request, "sqlite", script))
    assert [table.name for table in source.tables.values()] == ["f", "t"]
    assert run(url, guard("SELECT * FROM t, f", open_policy(source)).query.sql).rows == [[2, 4, "hi"]]


@pytest.mark.django_db
@each_engine
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_stewards_own_file_is_refused_through_any_link(engine, link, tmp_path):
    link(tmp_path / "innocent.db", connection.settings_dict["NAME"])
    with pytest.raises(Invalid, match="own database"):
        engine_for(f"{engine}:///{tmp_path}/innocent.db").check()
