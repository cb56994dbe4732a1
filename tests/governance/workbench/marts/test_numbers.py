"""A mart gives the figures that its source does."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import pytest

from catalog.errors import QueryFailed
from catalog.sql.types import Kind
from governance.gateway import run_query
from governance.workbench import marts
from governance.workbench.marts.stores import open_store
from tests.catalog.engines.databases import change
from tests.governance.workbench.marts.conftest import build, owner_of, read, refresh
from tests.support.jobs import run_jobs

LEDGER = """CREATE TABLE ledger (
  id BIGINT, code VARCHAR(20), n INTEGER, price DECIMAL(14, 2), rate DOUBLE PRECISION, paid BOOLEAN, day DATE,
  seen TIMESTAMP
);"""
CODES = ["007", "7", "", "a", "A", "한글", "O''B", "NULL", "1e3"]
FIGURES = [
    *("count(*)", "count(price)", "count(DISTINCT code)", "sum(n)", "max(id)", "sum(price)", "sum(price * n)"),
    *("max(price) - min(price)", "sum(price * price)", "sum(rate)", "min(day)", "max(seen)", "count(DISTINCT seen)"),
]
GROUPS = ["code", "paid", "day", "n", "price", "seen"]
TYPED_GROUPS = ["CAST(seen AS date)", "CAST(day AS date)", "date_trunc('month', seen)", "extract(year FROM day)"]


def a_day(rng):
    return date(1997, 12, 30) + timedelta(rng.choice([0, 1, 2, 33, 60, 61, 62]))


def a_row(rng, key):
    seen = datetime.combine(a_day(rng), datetime.min.time()) + timedelta(seconds=rng.choice([0, 0, 1, 86399, 0.5]))
    values = [
        f"'{rng.choice(CODES)}'",
        rng.randint(-3, 3),
        Decimal(rng.choice([10, 20, -30, 1000, rng.randint(-(10**6), 10**6)])) / 100,
        rng.randint(-64, 64) / 8,
        rng.choice(["true", "false"]),
        f"'{a_day(rng)}'",
        f"'{seen}'",
    ]
    return f"({2**53 + key}, {', '.join('NULL' if rng.random() < 0.1 else str(value) for value in values)})"


def a_condition(rng, typed):
    first, last = sorted([a_day(rng), a_day(rng)])
    conditions = [f"day BETWEEN '{first}' AND '{last}'", f"code = '{rng.choice(CODES)}'", "paid", "price > 0.1"]
    conditions += [f"n <> {rng.randint(-3, 3)}", "price IS NULL", f"id > {2**53 + rng.randrange(60)}"]
    if typed:
        conditions += [f"seen BETWEEN '{first}' AND '{last}'", f"seen = '{last}'", "seen > day", "price + 0.1 = 0.3"]
    return rng.choice(conditions)


def a_query(rng, typed):
    keys = rng.sample(GROUPS + TYPED_GROUPS * typed, rng.randint(0, 2))
    grouped = f" GROUP BY {', '.join(str(n + 1) for n in range(len(keys)))}" if keys else ""
    where = f"{a_condition(rng, typed)} {rng.choice(['AND', 'OR', 'OR NOT'])} {a_condition(rng, typed)}"
    return f"SELECT {', '.join(keys + rng.sample(FIGURES, 4))} FROM {{}} WHERE {where}{grouped}"


def values_of(result, places):
    """Without what differs only in how engines write it."""

    def value(cell, kind):
        if cell is not None and kind in ("integer", "decimal", "float", "boolean"):
            return str(round(Decimal(cell) if type(cell) is bool else Decimal(str(cell)), places) + 0)
        return str(cell).replace(" ", "T")

    kinds = [column.type for column in result.columns]
    return sorted(list(map(value, row, kinds)) for row in result.rows)


@pytest.mark.parametrize(
    ("engine", "store"),
    [
        ("postgresql", "duckdb"),
        *(
            pytest.param(*pair, marks=pytest.mark.slow)
            for pair in [("postgresql", "postgresql"), ("duckdb", "duckdb"), ("sqlite", "duckdb")]
        ),
    ],
    indirect=["store"],
)
def test_after_any_changes_a_refreshed_mart_answers_any_query_as_its_source_does(db, request, tmp_path, engine, store):
    rng, typed = random.Random(engine), engine != "sqlite"
    script = f"{LEDGER} INSERT INTO ledger VALUES {', '.join(a_row(rng, key) for key in range(60))}"
    ann, url = owner_of(request, tmp_path, engine, script)
    kept = "SELECT * FROM ledger WHERE n IS NULL OR n <> 0"
    pk = build(ann, "m", kept, "data", key_columns=["id"], change_column="seen")
    places = 10 if typed else 4  # SQLite's own decimals are floats
    for key in range(60, 63):
        for sql in ["SELECT * FROM {}", *(a_query(rng, typed) for _ in range(7))]:
            ours = run_query(ann, "@marts", sql.format("m"))
            theirs = run_query(ann, "data", sql.format(f"({kept}) AS m"))
            assert values_of(ours, places) == values_of(theirs, places), sql
        change(
            url,
            f"DELETE FROM ledger WHERE {a_condition(rng, typed)} AND n = 1;"
            f" INSERT INTO ledger VALUES {a_row(rng, key)};"
            f" UPDATE ledger SET n = n - 1, price = -price WHERE {a_condition(rng, typed)}",
        )
        assert refresh(ann, pk).summary == "Incremental refresh."


TICKETS = """
CREATE TYPE priority AS ENUM ('low', 'mid', 'it''s due', 'high');
CREATE TABLE tickets (
  id int, priority priority, a int[], tags text[], fees decimal(9, 2)[], ref {}, due timetz, r real
);
"""
TICKET_VALUES = [
    ["'low'", "'mid'", "'high'"],
    ["ARRAY[10, 9]", "ARRAY[2, NULL, 30]", "CAST(ARRAY[] AS int[])"],
    ["ARRAY['x', 'a,\"b']", "ARRAY['한', 'NULL']"],
    ["ARRAY[0.1, 20.25]", "ARRAY[-3]"],
    ["9", "10", "4000000000"],
    ["'09:00:00+09'", "'01:00:00+00'", "'23:00:00+12'", "'08:30:00-05'"],
    ["0.1", "0.3", "16777216", "-2.5"],
]
TICKET_FIGURES = [
    *("max(priority)", "min(priority)", "min(a[1])", "max(a[2])", "count(a)", "min(tags[2])", "sum(fees[1])"),
    *("max(ref)", "min(ref)", "min(due)", "max(due)", "max(r)", "max(CAST(r AS double precision))"),
]
TICKET_CONDITIONS = [
    *("priority IN ('low', 'high')", "priority <> 'it''s due'", "a[1] = 10", "9 = ANY (a)"),
    *("tags[1] = 'x'", "ref > 9", "due < '08:00:00+00'", "r = CAST(0.1 AS real)"),
]


@pytest.mark.parametrize("engine", ["postgresql", "duckdb"])
def test_enums_arrays_oids_zoned_times_and_reals_behave_as_in_their_source(db, request, tmp_path, engine, store):
    rng = random.Random(engine)
    rows = (", ".join([str(key), *(rng.choice([*each, "NULL"]) for each in TICKET_VALUES)]) for key in range(30))
    script = TICKETS.format("oid" if engine == "postgresql" else "bigint")
    ann, _url = owner_of(request, tmp_path, engine, f"{script} INSERT INTO tickets VALUES ({'), ('.join(rows)})")
    pk = build(ann, "m", "SELECT * FROM tickets", "data", key_columns=["id"], change_column="id")
    queries = ["SELECT * FROM {} ORDER BY priority, due, ref, id"]
    queries += [f"SELECT count(*), {', '.join(TICKET_FIGURES)} FROM {{}} WHERE {each}" for each in TICKET_CONDITIONS]
    for sql in queries:
        assert read(ann, sql.format("m")) == run_query(ann, "data", sql.format("tickets")).rows, sql
    for sql in (
        "SELECT count(*) FROM {} WHERE priority > 'low'",
        "SELECT count(*) FROM {} WHERE priority NOT BETWEEN 'low' AND 'mid'",
        "SELECT max(coalesce(priority, 'low')), min(greatest(priority, 'mid')) FROM {}",
        "SELECT top >= 'mid' FROM (SELECT max(priority) AS top FROM {}) AS t",
    ):
        if store == "duckdb":
            with pytest.raises(QueryFailed, match="by letter"):
                read(ann, sql.format("m"))
        elif engine == "postgresql":
            assert read(ann, sql.format("m")) == run_query(ann, "data", sql.format("tickets")).rows, sql
    assert refresh(ann, pk).summary == "Incremental refresh."
    assert bool(run_query(ann, "@marts", "SELECT id FROM m WHERE r = 0.1").caveats) == (store == "duckdb")
    assert not any("mid" in column.type for column in marts.show(ann, pk).columns)


@pytest.mark.parametrize("value", ["ARRAY[ARRAY['a'], ARRAY['b']]", "ARRAY[priority]"])
def test_an_array_that_a_mart_would_index_otherwise_is_refused(db, request, tmp_path, value):
    script = f"{TICKETS.format('oid')} INSERT INTO tickets (priority) VALUES ('low')"
    ann, _url = owner_of(request, tmp_path, "postgresql", script)
    marts.create_mart(ann, "m", "data", f"SELECT {value} AS odd FROM tickets")
    assert "The column odd is an array" in run_jobs()[0].error


CALLS = """
CREATE TABLE calls (id int, fee money, wait interval, made timestamptz, born date, doc jsonb, tags text[], ring time);
INSERT INTO calls VALUES
  (1, 1234.5, '1 day 2 hours', '1998-01-01 00:00+00', '0044-03-15 BC', '{"a": "한"}', '{x,y}', '24:00'),
  (2, -0.25, '-1 year -2 mons +3 days -04:05:06.5', '1998-03-01 00:00+00', 'infinity', '"b"', '{}', '09:30'),
  (3, 10, '00:45', '1998-03-01 23:30-05', '2025-06-01', NULL, NULL, NULL),
  (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
"""
SAME = [
    "SELECT id, fee, made, doc, tags, ring FROM {} ORDER BY id",
    "SELECT sum(fee) FROM {} WHERE made BETWEEN '1998-01-01' AND '1998-03-01'",
    "SELECT id FROM {} WHERE born < '0001-01-01' OR born > '9999-01-01' ORDER BY id",
    "SELECT CAST(made AS date), doc ->> 'a' FROM {} ORDER BY id",
    "SELECT '한', sum(wait), sum(fee) AS fees FROM {} WHERE id <> 2",
    "SELECT sum(wait) FROM {} WHERE id > 3",
    "SELECT TIMESTAMP '2000-01-01' + SUM (wait) FILTER (WHERE (id) < 3) FROM {}",
    "SELECT TIMESTAMP '2000-01-01' + sum(wait) OVER w FROM {} WINDOW w AS (ORDER BY id) ORDER BY id",
    "SELECT TIMESTAMP '2000-01-01' + sum(sum(wait)) OVER (ORDER BY id) FROM {} GROUP BY id ORDER BY id DESC",
    "SELECT sum(DISTINCT a.wait), sum(DISTINCT a.wait) FILTER (WHERE a.id = 4) FROM {0} a, {0} b WHERE a.id <> 2",
    "SELECT sum(DISTINCT wait) FROM {} WHERE id > 9",
    "SELECT max(wait), avg(wait) FROM {} WHERE wait > INTERVAL '1 hour'",
]


@pytest.mark.parametrize("zone", [pytest.param("UTC", marks=pytest.mark.slow), "Asia/Seoul"])
def test_money_intervals_and_zoned_times_keep_their_meaning(db, request, tmp_path, settings, store, zone):
    settings.TIME_ZONE = zone
    ann, _url = owner_of(request, tmp_path, "postgresql", CALLS)
    build(ann, "m", "SELECT * FROM calls", "data")
    assert {sql: read(ann, sql.format("m")) for sql in SAME} == {
        sql: run_query(ann, "data", sql.format("calls")).rows for sql in SAME
    }
    total = run_query(ann, "@marts", "SELECT sum(fee) AS fees, sum(wait) FROM m WHERE id <> 2")
    assert total.rows == [["1244.50", "1 day 02:45:00"]]
    assert total.columns[1].name in ("sum", "sum(wait)")


def test_the_padding_of_a_char_column_is_not_compared(db, request, tmp_path, store):
    script = "CREATE TABLE t AS SELECT 'ab'::char(5) AS c, 'ab '::text AS v"
    ann, _url = owner_of(request, tmp_path, "postgresql", script)
    build(ann, "m", "SELECT c AS code, length(c) AS n, v FROM t", "data")
    assert read(ann, "SELECT n, v FROM m WHERE code = 'ab'") == [[2, "ab "]]


LOOSE_AND_EXACT = {
    "postgresql": "CREATE EXTENSION citext; CREATE TABLE t (id int, loose citext, exact text)",
    "sqlite": "CREATE TABLE t (id int, loose TEXT COLLATE NOCASE, exact TEXT)",
    "duckdb": "CREATE TABLE t (id int, loose TEXT COLLATE NOCASE.NOACCENT, exact TEXT)",
    "mysql": "CREATE TABLE t (id int, loose TEXT COLLATE utf8mb4_general_ci, exact TEXT COLLATE utf8mb4_bin)",
}


@pytest.mark.parametrize("engine", ["postgresql", "sqlite", "duckdb", pytest.param("mysql", marks=pytest.mark.slow)])
def test_text_ignores_case_and_accents_where_its_source_does(db, request, tmp_path, engine, store):
    rows = ", ".join(f"({n}, '{text}', '{text}')" for n, text in enumerate(["Jose", "JOSE", "José", "한", "하"]))
    ann, url = owner_of(request, tmp_path, engine, f"{LOOSE_AND_EXACT[engine]}; INSERT INTO t VALUES {rows}")
    query = "WITH u AS (SELECT * FROM t) SELECT * FROM u ORDER BY id; -- all"
    pk = build(ann, "m", query, "data", key_columns=["id"], change_column="id")
    for sql in (
        "SELECT count(DISTINCT loose), count(DISTINCT exact) FROM {}",
        "SELECT id, loose FROM {} WHERE loose = 'jose' OR exact = 'josé' ORDER BY id",
        "SELECT count(*) FROM {} GROUP BY loose ORDER BY 1",
    ):
        assert read(ann, sql.format("m")) == run_query(ann, "data", sql.format("t")).rows, sql
    like = "SELECT id FROM {} WHERE loose LIKE 'jo%' ORDER BY id"
    try:
        assert read(ann, like.format("m")) == run_query(ann, "data", like.format("t")).rows
    except QueryFailed as error:  # before PostgreSQL 18
        assert (store, "nondeterministic collations are not supported" in str(error)) == ("postgresql", True)  # noqa: PT017
        assert len(read(ann, """SELECT id FROM m WHERE loose COLLATE "default" ILIKE 'jo%'""")) == 3
    change(url, "UPDATE t SET loose = 'jOSE' WHERE id = 0")
    refresh(ann, pk)
    assert marts.show(ann, pk).changed_rows == 1


ADDRESSES = "10.0.0.9 10.0.0.10 9.1.1.1 10.0.0.0/8 10.200.0.1/8 10.0.0.0/24 ::1 2001:db8::/32 ::ffff:1.2.3.4"


def test_network_addresses_sort_as_in_their_source(db, request, tmp_path, store):
    rows = ", ".join(f"({n}, '{text}', network('{text}'), NULL)" for n, text in enumerate(ADDRESSES.split()))
    script = f"CREATE TABLE t (id int, ip inet, net cidr, unused inet); INSERT INTO t VALUES {rows}"
    ann, url = owner_of(request, tmp_path, "postgresql", script)
    pk = build(ann, "m", "SELECT * FROM t", "data", key_columns=["id"], change_column="id")
    queries = ["id, ip FROM {} ORDER BY ip", "id FROM {} ORDER BY net DESC, id", "min(ip), max(ip) FROM {}"]
    queries += ["id FROM {} WHERE ip IN ('9.1.1.1', '8.8.8.8')", "count(unused) FROM {}"]
    later = "id FROM {} WHERE ip > '10.0.0.9' ORDER BY id"
    for sql in (f"SELECT {each}" for each in queries + [later] * (store == "postgresql")):
        assert read(ann, sql.format("m")) == run_query(ann, "data", sql.format("t")).rows, sql
    if store == "duckdb":
        with pytest.raises(QueryFailed, match="by letter"):
            read(ann, f"SELECT {later.format('m')}")
    change(url, "UPDATE t SET ip = '8.8.8.8' WHERE id = 0")
    refresh(ann, pk)
    assert marts.show(ann, pk).changed_rows == 1


def test_answers_say_when_the_embedded_store_has_too_many_addresses_to_sort(db, request, tmp_path, store):
    script = "CREATE TABLE t AS SELECT inet '10.0.0.0' + n AS ip FROM generate_series(0, 10000) AS n"
    ann, _url = owner_of(request, tmp_path, "postgresql", script)
    build(ann, "m", "SELECT * FROM t", "data")
    assert bool(run_query(ann, "@marts", "SELECT max(ip) FROM m").caveats) == (store == "duckdb")


@pytest.mark.slow
def test_mysqls_enums_compare_as_in_their_source_and_answers_say_that_they_sort_otherwise(db, request, tmp_path, store):
    script = "CREATE TABLE t (id int, p enum('low', 'mid', 'high')); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)"
    ann, _url = owner_of(request, tmp_path, "mysql", script)
    build(ann, "m", "SELECT * FROM t", "data")
    for sql in ("SELECT min(p), max(p) FROM {}", "SELECT id FROM {} WHERE p > 'low' OR p = 'HIGH' ORDER BY id"):
        assert read(ann, sql.format("m")) == run_query(ann, "data", sql.format("t")).rows, sql
    told = [run_query(ann, "@marts", f"SELECT p, id FROM m ORDER BY {key}").caveats for key in ("p", "1", "id")]
    assert ["by letter" in str(caveats) for caveats in told] == [True, True, False]


def test_every_engines_spelling_of_an_interval_is_read_alike(db, store):
    spelt = {"-3 04:05:06.000": -273906, "-1 day, 23:00:00": -3600, "-1 days +02:00:00": -79200, "-0-2": -5184000}
    with open_store() as opened:
        opened.begin_staging(["wait"])
        opened.stage([[text] for text in spelt], [Kind.INTERVAL])
        found = opened._run(f"SELECT extract(epoch FROM wait) FROM ({opened._typed_rows({'wait': Kind.INTERVAL})}) t")
        assert [seconds for (seconds,) in found.fetchall()] == list(spelt.values())


def test_a_decimal_past_38_digits_is_rounded_with_a_caveat_or_refused(db, request, tmp_path):
    ann, _url = owner_of(request, tmp_path, "postgresql", "CREATE TABLE t AS SELECT 2::numeric(41, 40) / 3 AS x")
    pk = build(ann, "m", "SELECT x, round(x, 30) AS fits, 'NaN'::numeric AS odd FROM t", "data")
    assert run_query(ann, "@marts", "SELECT fits FROM m").caveats == []
    found = run_query(ann, "@marts", "SELECT x, odd FROM m")
    assert found.rows == [["0." + "6" * 30 + "7", "NaN"]]
    assert found.caveats == ["The mart could not keep every digit of these decimals: odd, x."]
    marts.change_mart(ann, pk, sql="SELECT x * 1e50 AS x FROM t")
    assert run_jobs()[0].error_code == "inexact_number"


def test_sqlites_values_decide_a_columns_type(db, request, tmp_path):
    script = """
        CREATE TABLE t (price DECIMAL(9, 2), seen DATETIME, day DATE, mixed);
        INSERT INTO t VALUES (0.1, '1998-03-01T00:00', '1998-02-30', 1), (0.2, '1998-03-01', '1998-03-01', 'x');
    """
    ann, _url = owner_of(request, tmp_path, "sqlite", script)
    pk = build(ann, "m", "SELECT *, price / 3 AS third, date(seen) AS seen_on FROM t", "data")
    kinds = [column.kind for column in marts.show(ann, pk).columns]
    assert kinds == ["decimal", "timestamp", "text", "other", "float", "date"]
    assert read(ann, "SELECT sum(price) FROM m WHERE seen BETWEEN '1998-01-01' AND '1998-03-01'") == [["0.3"]]
