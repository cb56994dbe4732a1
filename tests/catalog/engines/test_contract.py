"""What every adapter must do, on the real engine."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import pytest

from catalog.cancellation import Cancellation
from catalog.engines import Limits, engine_for, engine_name
from catalog.engines.base import ForeignKey
from catalog.errors import Cancelled, Invalid, QueryFailed, TimedOut, Unavailable
from catalog.sql.types import Kind
from tests.catalog.engines.databases import LIMITS, LIVE_ENGINES, counting, create, endless, run

SCRIPT = """
CREATE TABLE parents (a INTEGER, b TEXT, PRIMARY KEY (a, b));
CREATE TABLE "아이 ""들" (id INTEGER PRIMARY KEY, x INTEGER NOT NULL, y TEXT, born DATE, price DECIMAL(9, 2),
  FOREIGN KEY (x, y) REFERENCES parents (a, b));
CREATE VIEW letters AS SELECT b FROM parents;
INSERT INTO parents VALUES (1, 'p'), (2, 'q'), (3, 'r');
INSERT INTO "아이 ""들" VALUES (1, 1, NULL, NULL, NULL), (2, 2, NULL, NULL, NULL), (3, 3, 'r', '2024-02-29', 1.5);
"""

EVERYWHERE = [
    ("NULL || 'a'", None, None),
    ("9007199254740993", 9007199254740993, Kind.INTEGER),
    ("'한글 100% %s ? \\'", "한글 100% %s ? \\", Kind.TEXT),
]
DOUBLE = ("CAST(1.23e20 AS DOUBLE PRECISION)", 1.23e20, Kind.FLOAT)
STANDARD = [
    ("CAST('0.00000001' AS DECIMAL(20, 10))", "0.0000000100", Kind.DECIMAL),
    (
        "CAST('-12345678901234567890123456789.123456789' AS DECIMAL(38, 9))",
        "-12345678901234567890123456789.123456789",
        Kind.DECIMAL,
    ),
    ("DATE '2024-02-29'", "2024-02-29", Kind.DATE),
    ("TIME '09:05:00.25'", "09:05:00.250000", Kind.TIME),
    ("TIMESTAMP '2024-02-29 09:05:00'", "2024-02-29T09:05:00", Kind.TIMESTAMP),
]
TYPED = [
    DOUBLE,
    *STANDARD,
    ("CAST(repeat('[', 600) || repeat(']', 600) AS JSON)", "[" * 600 + "]" * 600, Kind.JSON),
    ("CAST('NaN' AS DOUBLE PRECISION)", "NaN", Kind.FLOAT),
    ("CAST('-Infinity' AS DOUBLE PRECISION)", "-Infinity", Kind.FLOAT),
    ("CAST(0.1 AS REAL)", 0.1, Kind.FLOAT),
    ("true", True, Kind.BOOLEAN),
    ("DATE 'infinity'", "infinity", Kind.DATE),
    ("TIMETZ '09:05:00+09'", "09:05:00+09:00", Kind.TIME),
    ("TIMESTAMP '-infinity'", "-infinity", Kind.TIMESTAMP),
    ("TIMESTAMPTZ '2024-02-29 09:05:00+09'", "2024-02-29T00:05:00+00:00", Kind.TIMESTAMPTZ),
    ("CAST('\\xff' AS BYTEA)", "\\xff", Kind.BYTES),
    ("ARRAY[[1, NULL], [3, 4]]", [[1, None], [3, 4]], Kind.JSON),
    ("ARRAY[DATE '2024-02-29', DATE 'infinity']", ["2024-02-29", "infinity"], Kind.JSON),
    (
        """CAST('{"a": [1.5, 0.12345678901234567890123, null]}' AS JSON)""",
        {"a": [1.5, "0.12345678901234567890123", None]},
        Kind.JSON,
    ),
    ("CAST('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' AS UUID)", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", Kind.OTHER),
]
CELLS = {
    "postgresql": [
        *TYPED,
        ("DATE '0044-03-15 BC'", "0044-03-15 BC", Kind.DATE),
        ("INTERVAL '1 month 2 days'", "1 mon 2 days", Kind.INTERVAL),
        ("'NaN'::numeric", "NaN", Kind.DECIMAL),
        ("daterange('2024-01-01', 'infinity')", "[2024-01-01,infinity)", Kind.OTHER),
        ("""'"\\ud800"'::json""", '"\\ud800"', Kind.JSON),
    ],
    "duckdb": [
        *TYPED,
        ("DATE '0044-03-15 (BC)'", "0044-03-15 (BC)", Kind.DATE),
        ("INTERVAL '1 month 2 days'", "1 month 2 days", Kind.INTERVAL),
        ("TIMESTAMP_NS '2024-02-29 09:05:00.123456789'", "2024-02-29T09:05:00.123456789", Kind.TIMESTAMP),
        ("{'on': DATE '2024-02-29', 'n': [1.50]}", {"on": "2024-02-29", "n": ["1.50"]}, Kind.JSON),
        ("MAP {1: TIMESTAMP '2024-02-29'}", {"1": "2024-02-29T00:00:00"}, Kind.JSON),
        ("(1, DATE 'infinity')", [1, "infinity"], Kind.JSON),
        ("[1, 2]::INTEGER[2]", [1, 2], Kind.JSON),
        ("[]", [], Kind.JSON),
        ("(2::HUGEINT << 100)", 2**101, Kind.INTEGER),
    ],
    "mysql": [
        *STANDARD,
        ("1.23e20", 1.23e20, Kind.FLOAT),
        ("18446744073709551615", 2**64 - 1, Kind.INTEGER),
        ("CAST(1 AS UNSIGNED) - 2", -1, Kind.INTEGER),
        ("x'00ff'", "\\x00ff", Kind.BYTES),
        ("'😀' COLLATE utf8mb4_bin", "😀", Kind.TEXT),
        ("TIME '-838:59:59'", "-838:59:59", Kind.TIME),
        ("TIME '24:00:00'", "24:00:00", Kind.TIME),
        ("FROM_DAYS(1)", "0000-00-00", Kind.DATE),
        ("length(group_concat(repeat('a', 2000000))) FROM (SELECT 1) AS one", 2000000, Kind.INTEGER),
    ],
    "trino": [
        *STANDARD,
        DOUBLE,
        ("nan()", "NaN", Kind.FLOAT),
        ("REAL '0.1'", 0.1, Kind.FLOAT),
        ("true", True, Kind.BOOLEAN),
        ("x'00ff'", "\\x00ff", Kind.BYTES),
        ("TIME '09:05:00+09:00'", "09:05:00+09:00", Kind.TIME),
        ("TIMESTAMP '2024-02-29 09:05:00.123456789'", "2024-02-29T09:05:00.123456789", Kind.TIMESTAMP),
        ("TIMESTAMP '2024-02-29 09:05:00.5 Asia/Seoul'", "2024-02-29T00:05:00.500000+00:00", Kind.TIMESTAMPTZ),
        ("TIMESTAMP '2024-02-29 09:05:00 -01:00'", "2024-02-29T10:05:00+00:00", Kind.TIMESTAMPTZ),
        (
            "at_timezone(TIMESTAMP '2024-11-03 06:30:00 UTC', 'America/New_York')",  # the second 01:30 of that night
            "2024-11-03 01:30:00 America/New_York",
            Kind.TIMESTAMPTZ,
        ),
        ("MAP(ARRAY[x'ff'], ARRAY[1])", {"\\xff": 1}, Kind.JSON),
        ("INTERVAL '2' DAY", "2 00:00:00.000", Kind.INTERVAL),
        ("JSON '[1.5, null]'", [1.5, None], Kind.JSON),
        (
            "CAST(ROW(x'ff', ARRAY[1.50]) AS ROW(a VARBINARY, n ARRAY(DECIMAL(3, 2))))",
            {"a": "\\xff", "n": ["1.50"]},
            Kind.JSON,
        ),
        ("MAP(ARRAY[1], ARRAY[ROW(2, TIMESTAMP '2024-02-29')])", {"1": [2, "2024-02-29T00:00:00"]}, Kind.JSON),
    ],
    "sqlite": [
        DOUBLE,
        ("1e999", "Infinity", Kind.FLOAT),
        ("x'00ff'", "\\x00ff", Kind.BYTES),
        ("CAST(x'61ff' AS TEXT)", "a\ufffd", Kind.TEXT),
    ],
}


@pytest.fixture(scope="module")
def databases(request):
    return cache(lambda engine: create(request, engine, SCRIPT))


@pytest.fixture(params=LIVE_ENGINES)
def url(request, databases):
    return databases(request.param)


@pytest.mark.parametrize(
    ("engine", "sql", "value", "kind"),
    [pytest.param(e, *case, id=f"{e}-{case[0]}") for e in LIVE_ENGINES for case in EVERYWHERE + CELLS[e]],
)
def test_a_cell_is_an_exact_json_value(databases, engine, sql, value, kind):
    result = run(databases(engine), f"SELECT {sql}")
    assert json.dumps(result.rows, allow_nan=False) == json.dumps([[value]])
    assert kind in (None, result.columns[0].type)


def test_columns_keep_their_names_even_when_doubled_or_without_rows(url):
    for condition, rows in [("a = 1", [[1, "p"]]), ("a = 0", [])]:
        result = run(url, f'SELECT a AS "이름", b AS "이름" FROM parents WHERE {condition}')
        assert ([column.name for column in result.columns], result.rows) == (["이름", "이름"], rows)


@pytest.mark.parametrize(("cap", "truncated"), [(2, True), (3, False)])
def test_the_row_cap_says_whether_it_cut(url, cap, truncated):
    result = run(url, "SELECT a FROM parents ORDER BY a DESC", replace(LIMITS, max_rows=cap))
    assert (result.rows, result.truncated) == ([[3], [2], [1]][:cap], truncated)


def test_the_row_cap_ends_an_endless_result(url):
    result = run(url, counting(url), replace(LIMITS, max_rows=3))
    assert (len({i for [i] in result.rows}), result.truncated) == (3, True)


def test_the_byte_cap_cuts_a_result_and_refuses_a_single_row_past_it(url):
    sql = counting(url, f"'{'x' * 100}'")
    result = run(url, sql, replace(LIMITS, max_bytes=250))
    assert (len(result.rows), result.truncated, result.columns[0].name) == (2, True, "i")
    with pytest.raises(QueryFailed, match="limit of 50 bytes"):
        run(url, sql, replace(LIMITS, max_bytes=50))
    assert run(url, "SELECT 1").rows == [[1]]


def test_a_slow_query_times_out_and_the_next_one_runs(url):
    with pytest.raises(TimedOut, match=r"0\.1 seconds"):
        run(url, endless(url), Limits(10, timeout=0.1))
    assert run(url, "SELECT 1").rows == [[1]]


def test_cancelling_stops_that_query_and_no_other(url):
    cancellation, ended = Cancellation(), threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, url, endless(url), LIMITS, cancellation)
        running.add_done_callback(lambda _: ended.set())
        while not ended.wait(0.1):
            assert run(url, "SELECT count(*) FROM parents").rows == [[3]]
            cancellation.request()
    assert isinstance(running.exception(), Cancelled)


def test_a_query_cancelled_beforehand_never_runs(url):
    cancellation = Cancellation()
    cancellation.request()
    with pytest.raises(Cancelled):
        run(url, "SELECT 1", LIMITS, cancellation)


def test_many_threads_share_one_adapter(url):
    with ThreadPoolExecutor(20) as pool:
        results = pool.map(lambda n: run(url, f"SELECT count(*) + {n} FROM parents").rows, range(40))
    assert list(results) == [[[n + 3]] for n in range(40)]


def test_an_engines_complaint_names_the_cause_without_quoting_the_query(url):
    with pytest.raises(QueryFailed, match="nmae") as error:
        run(url, "SELECT nmae FROM parents WHERE b = 'policy'")
    assert "policy" not in error.value.message


@pytest.mark.parametrize(
    "sql",
    [
        "DROP VIEW letters",
        "DELETE FROM parents WHERE a = 9",
        "SELECT 1; COMMIT; DROP VIEW letters",
        "SELECT 1) AS a; COMMIT; BEGIN READ WRITE; DROP VIEW letters; COMMIT; SELECT * FROM (SELECT 1",
        "CREATE TEMP TABLE made AS SELECT 1",
        "CREATE TABLE made AS SELECT 1 AS a",
        "INSERT INTO parents VALUES (4, 's')",
        "WITH a AS (SELECT 1) DELETE FROM parents",
        "SET STATEMENT tx_read_only = 0 FOR DROP VIEW letters",
        "LOAD DATA LOCAL INFILE '{folder}/probe.csv' INTO TABLE parents",
        "ATTACH '{folder}/made.db' AS other",
        "VACUUM INTO '{folder}/made.db'",
        "COPY parents TO '{folder}/made.csv'",
        "SELECT * FROM read_csv('{folder}/probe.csv')",
        "SET enable_external_access = true",
        "PRAGMA query_only = OFF",
        "SELECT sql FROM sqlite_schema AS s, pragma_table_xinfo('parents')",
    ],
)
def test_the_engine_itself_stops_what_got_past_the_guard(url, sql, tmp_path):
    (tmp_path / "probe.csv").write_text("k\n1\n")
    with pytest.raises(QueryFailed):
        run(url, sql.format(folder=tmp_path))
    assert len(run(url, "SELECT * FROM letters").rows) == 3
    assert [path.name for path in tmp_path.iterdir()] == ["probe.csv"]


def test_inspection_finds_tables_views_columns_and_keys(url):
    schema = engine_for(url).inspect()
    tables = {table.name: table for table in schema.tables}
    assert {name: table.is_view for name, table in tables.items()} == {
        "parents": False,
        '아이 "들': False,
        "letters": True,
    }
    child, has_keys = tables['아이 "들'], engine_name(url) != "trino"
    assert [(c.name, c.kind, c.nullable, c.primary_key) for c in child.columns] == [
        ("id", Kind.INTEGER, not has_keys, has_keys),
        ("x", Kind.INTEGER, not has_keys, False),
        ("y", Kind.TEXT, True, False),
        ("born", Kind.DATE, True, False),
        ("price", Kind.DECIMAL, True, False),
    ]
    assert child.foreign_keys == [ForeignKey(("x", "y"), (schema.default_schema, "parents"), ("a", "b"))] * has_keys


@pytest.mark.parametrize("engine", ["postgresql", "duckdb"])
def test_sessions_are_in_the_workspaces_time_zone(request, settings, engine):
    settings.TIME_ZONE = "Asia/Seoul"
    result = run(
        create(request, engine), "SELECT t, CAST(t AS DATE) FROM (SELECT TIMESTAMPTZ '2024-01-01 20:00Z' AS t) s"
    )
    assert result.rows == [["2024-01-02T05:00:00+09:00", "2024-01-02"]]


def test_a_url_chooses_its_adapter_once():
    assert engine_name("postgres://db.invalid/shop") == "postgresql"
    assert engine_for("sqlite:///shop.db") is engine_for("sqlite:///shop.db")


@pytest.mark.parametrize(
    "url",
    [
        "mongodb://me:hunter2@localhost/shop",
        "hunter2",
        "sqlite://me:hunter2@localhost/shop.db",
        "duckdb:///:memory:",
        "postgresql://me:hunter2%zz@localhost/shop",
        "postgresql://me:a@hunter2@localhost/shop",
        "postgresql://me:hunter2/x@localhost/shop",
        "postgresql://me:hunter2@localhost/shop?colour=red",
        "mysql://me:a@hunter2@localhost/shop",
        "mysql://me:1/hunter2@localhost/shop",
        "mysql://me:hunter2@localhost",
        "mysql://me:hunter2@localhost/shop?local_infile=1",
        "mysql://me:hunter2@localhost/shop?ssl_ca=",
        "trino://me:hunter2@localhost/hive",
        "trino://me:hunter2한@localhost/hive/sales",
        "trino://me:hunter2@localhost:port/hive/sales",
    ],
)
def test_a_malformed_url_is_refused_without_being_echoed(url):
    with pytest.raises(Invalid) as error:
        engine_for(url)
    assert "hunter2" not in error.value.message


def test_an_empty_url_is_explained():
    with pytest.raises(Unavailable, match="secret key"):
        engine_for("")
