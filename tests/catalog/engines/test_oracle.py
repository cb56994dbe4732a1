"""The adapter at the driver's boundary. No Oracle server takes part."""

import time
from datetime import datetime
from decimal import Decimal

import oracledb
import pytest

from catalog.cancellation import Cancellation
from catalog.engines import GuardedQuery, Limits, engine_for, sampling
from catalog.engines.base import ForeignKey
from catalog.errors import Cancelled, DataError, Invalid, QueryFailed, TimedOut, Unavailable
from catalog.sql.types import Kind
from tests.catalog.engines.databases import LIMITS, run
from tests.support.oracle import URL, Lob, Server, column, error
from tests.support.programs import wait_until

SCRIPT = """
CREATE TABLE parent (id INTEGER PRIMARY KEY, note TEXT, scan BLOB);
CREATE TABLE child (id INTEGER REFERENCES parent (id), price DECIMAL(9, 2), made DATE);
CREATE VIEW notes AS SELECT note FROM parent;
INSERT INTO parent SELECT i, if(i = 600, 'a@b.example', 'plain'), NULL FROM range(1, 601) t(i)
"""
QUERY = "SELECT * FROM t"


@pytest.fixture(scope="module")
def database():
    return Server(SCRIPT)


@pytest.fixture
def server(database, monkeypatch):
    monkeypatch.setattr(oracledb, "connect", database.reset().connect)
    yield database
    assert not any(connection._open for connection in database.connections)


@pytest.mark.parametrize(
    ("described", "values", "kind", "cells"),
    [
        (("NUMBER", -127), [Decimal(3), None], Kind.INTEGER, [3, None]),
        (("NUMBER", -127), [Decimal(3), Decimal("0.1")], Kind.DECIMAL, [3, "0.1"]),
        (("NUMBER", 0), [Decimal("9" * 38)], Kind.DECIMAL, ["9" * 38]),
        (("NUMBER", 2), [Decimal("12345678901234567890.12")], Kind.DECIMAL, ["12345678901234567890.12"]),
        (("BINARY_DOUBLE",), [0.5, float("inf")], Kind.FLOAT, [0.5, "Infinity"]),
        (("DATE",), [datetime.fromisoformat("2024-02-29 23:59:01")], Kind.TIMESTAMP, ["2024-02-29T23:59:01"]),
        (("CLOB",), [Lob("가" * 5000), None], Kind.TEXT, ["가" * 5000, None]),
        (("BLOB",), [Lob(b"\x00\xff")], Kind.BYTES, ["\\x00ff"]),
        (("INTERVAL_YM",), [oracledb.IntervalYM(1, 2)], Kind.INTERVAL, ["1 years 2 months"]),
    ],
)
def test_a_value_arrives_whole(server, described, values, kind, cells):
    server.answers[QUERY] = ([column("V", *described)], [(value,) for value in values])
    found = run(URL, f"{QUERY};")
    assert (found.columns[0].type, [cell for (cell,) in found.rows]) == (kind, cells)


def test_the_server_writes_a_timestamps_offset(server):
    server.answers['TO_CHAR(q."AT" AT LOCAL'] = ([], [(Decimal(1), "2024-01-01 09:00:00.000000+09:00")])
    server.answers[QUERY] = ([column("ID", "NUMBER"), column("AT", "TIMESTAMP_TZ")], [])
    found = run(URL, QUERY)
    assert (found.columns[1].name, found.rows) == ("AT", [[1, "2024-01-01T09:00:00+09:00"]])
    server.answers[QUERY] = ([column("AT", "TIMESTAMP_TZ")] * 2, [])
    with pytest.raises(QueryFailed, match="alias"):
        run(URL, QUERY)


def test_a_lob_past_the_limit_is_not_read(server):
    lob = Lob("x" * 101)
    server.answers[QUERY] = ([column("V", "CLOB")], [(lob,)])
    with pytest.raises(QueryFailed) as raised:
        run(URL, QUERY, Limits(10, 60, max_bytes=100))
    assert (raised.value.code, lob.was_read) == ("result_too_large", False)


def test_a_result_is_cut_at_the_cap_and_streamed_whole(server):
    sql = "SELECT id FROM shop.parent ORDER BY id"
    found = run(URL, sql, Limits(2, 60))
    assert (found.rows, found.truncated) == ([[1], [2]], True)
    batches = engine_for(URL).stream(GuardedQuery(sql), LIMITS, Cancellation())
    assert [row for batch in batches for row in batch.rows] == [[n] for n in range(1, 601)]


def test_the_time_limit_is_for_all_round_trips_together(server, monkeypatch):
    clock = [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    server.on_fetch = lambda: clock.append(clock.pop() + 3)
    with pytest.raises(TimedOut):
        run(URL, "SELECT id FROM shop.parent", Limits(1000, 10))
    assert list(dict.fromkeys(server.timeouts)) == [10_000, 7000, 4000, 1000]


def test_a_request_to_stop_breaks_the_call(server):
    cancellation = Cancellation()

    def stop_and_go_on_until_broken():
        cancellation.request()
        wait_until(lambda: server.connections[0]._broken)

    server.on_fetch = stop_and_go_on_until_broken
    with pytest.raises(Cancelled):
        run(URL, QUERY, cancellation=cancellation)
    assert server.connections[0]._broken


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("ORA-00937: not a single-group group function", QueryFailed),
        ("ORA-01722: unable to convert string value containing 'x' to a number", DataError),
        ("DPY-4024: call timeout of 5 ms exceeded", TimedOut),
        ("ORA-03113: end-of-file on communication channel", Unavailable),
    ],
)
def test_a_drivers_error_becomes_one_of_ours(server, message, expected):
    server.answers[QUERY] = error(message)
    with pytest.raises(expected) as raised:
        run(URL, QUERY)
    assert type(raised.value) is expected
    assert "https://" not in raised.value.message


@pytest.mark.parametrize(
    "sql", ["DROP TABLE t", "BEGIN NULL; END;", "LOCK TABLE t", "WITH FUNCTION f", "SELECT AI narrate sales"]
)
def test_only_a_query_is_sent_or_even_parsed(server, sql):
    for method in (engine_for(URL).run, engine_for(URL).explain):
        with pytest.raises(QueryFailed):
            method(GuardedQuery(sql), LIMITS, Cancellation())
    assert server.connections == []


def test_a_character_that_the_database_would_swap_is_refused(server):
    server.charset = "cp949"
    assert run(URL, "SELECT '가' FROM dual").rows == [["가"]]
    with pytest.raises(QueryFailed, match="character set"):
        run(URL, "SELECT '\u02bc' FROM dual")


@pytest.mark.parametrize(
    ("url", "facts", "cause"),
    [
        ("oracle://sys:hunter2@localhost/db", {}, "SYS"),
        ("oracle://me%5Bsys%5D:hunter2@localhost/db", {"user": "SYS"}, "SYS"),
        ("oracle://me:hunter2@localhost/db?also=sys", {}, "Oracle's own"),
        ("oracle://me:hunter2@localhost/db?mode=sysdba", {}, "options"),
        ("oracle://me:hunter2@localhost/db?tls=false", {}, "tls=true"),
        (URL, {"version": "12.2.0.1.0"}, "19c"),
    ],
)
def test_a_source_that_cannot_be_kept_safe_is_refused(server, url, facts, cause):
    vars(server).update(facts)
    with pytest.raises(Invalid, match=cause) as raised:
        engine_for(url).check()
    assert "hunter2" not in raised.value.message


def test_tls_checks_the_servers_certificate(server):
    engine_for(f"{URL}&tls=true").check()
    given = server.connections[0]._parameters
    assert (given["protocol"], given["ssl_context"].check_hostname) == ("tcps", True)


def test_inspecting_finds_tables_keys_and_the_columns_that_can_be_read(server):
    schema = engine_for(URL).inspect()
    child, notes, parent = schema.tables
    assert (schema.default_schema, notes.is_view) == ("SHOP", True)
    assert [(c.name, c.primary_key) for c in parent.columns] == [("ID", True), ("NOTE", False)]
    assert [c.kind for c in child.columns] == [Kind.INTEGER, Kind.DECIMAL, Kind.TIMESTAMP]
    assert child.foreign_keys == [ForeignKey(("ID",), ("SHOP", "PARENT"), ("ID",))]


def test_sampling_finds_values_although_the_empty_string_is_null(server):
    engine = engine_for(URL)
    wanted = sampling.Wanted(engine.inspect().tables[2], ["NOTE"])
    assert sampling.first_rows(engine, [wanted]) == [({"NOTE": {"plain"}}, True)]
    assert sampling.search_ends(engine, wanted, ["[0-9]"]) == {"NOTE": {"plain", "a@b.example"}}
