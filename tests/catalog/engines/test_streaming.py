"""Streams and plans, on every real engine."""

from contextlib import closing
from dataclasses import replace
from functools import cache

import pytest

from catalog.cancellation import Cancellation
from catalog.engines import GuardedQuery, engine_for
from catalog.errors import Cancelled, DataError, Invalid, QueryFailed, TimedOut
from tests.catalog.engines.databases import LIMITS, LIVE_ENGINES, change, counting, create, endless, run

SCRIPT = "CREATE TABLE \"a.b c\" (id INTEGER PRIMARY KEY, word TEXT); INSERT INTO \"a.b c\" VALUES (1, 'p'), (2, 'q')"
MANY = replace(LIMITS, max_rows=10**9)


@pytest.fixture(scope="module")
def databases(request):
    return cache(lambda engine: create(request, engine, SCRIPT))


@pytest.fixture(params=LIVE_ENGINES)
def url(request, databases, monkeypatch):
    monkeypatch.setattr("catalog.engines.base.BATCH_ROWS", 2)
    return databases(request.param)


def stream(url, sql, limits=MANY, cancellation=None):
    return closing(
        engine_for(url).stream(GuardedQuery(sql, has_bare_tables=True), limits, cancellation or Cancellation())
    )


def up_to(count):
    numbers = " UNION ALL ".join(f"SELECT {n} AS i" for n in range(1, 6))
    return f"SELECT i FROM ({numbers}) AS n WHERE i <= {count} ORDER BY i"


def explain(url, sql):
    return engine_for(url).explain(GuardedQuery(sql, has_bare_tables=True), LIMITS, Cancellation())


@pytest.mark.parametrize(("count", "expected"), [(0, [[]]), (4, [[[1], [2]], [[3], [4]]]), (3, [[[1], [2]], [[3]]])])
def test_a_stream_gives_every_row_in_order_with_its_columns(url, count, expected):
    with stream(url, up_to(count), replace(LIMITS, max_rows=4)) as batches:
        assert [(batch.columns[0].name, batch.rows) for batch in batches] == [("i", rows) for rows in expected]


def test_a_stream_past_its_limit_fails_and_is_never_cut(url):
    with (
        stream(url, up_to(5), replace(LIMITS, max_rows=4)) as batches,
        pytest.raises(Invalid) as error,
    ):
        list(batches)
    assert error.value.code == "too_many_rows"


def test_wide_rows_make_smaller_batches_and_none_is_lost(url, monkeypatch):
    monkeypatch.setattr("catalog.engines.base.BATCH_BYTES", 1)
    with stream(url, up_to(3)) as batches:
        assert [batch.rows for batch in batches] == [[[1]], [[2]], [[3]]]


def test_a_stream_stops_midway_when_cancelled_or_out_of_time(url):
    cancellation = Cancellation()
    wide = f'SELECT a.word FROM "a.b c" AS a CROSS JOIN ({counting(url)} LIMIT 50) AS n'
    with stream(url, wide, cancellation=cancellation) as batches:
        next(batches)
        cancellation.request()
        with pytest.raises(Cancelled):
            next(batches)
    with stream(url, counting(url), replace(MANY, timeout=0.1)) as batches, pytest.raises(TimedOut):
        list(batches)
    assert run(url, "SELECT 1").rows == [[1]]


def test_a_failure_after_the_first_rows_is_raised_and_does_not_pass_for_the_end(url):
    overflowing = f"SELECT abs(-9223372036854775803 - i) FROM ({counting(url)} LIMIT 9) AS numbers"
    with stream(url, overflowing) as batches, pytest.raises(DataError):
        list(batches)


def test_a_stream_left_half_read_lets_go_of_the_source(url):
    with stream(url, 'SELECT a.id FROM "a.b c" AS a, "a.b c" AS b, "a.b c" AS c') as batches:
        next(batches)
    change(url, 'ALTER TABLE "a.b c" RENAME TO moved; ALTER TABLE moved RENAME TO "a.b c"')


def test_a_plan_names_its_table_and_runs_nothing(url):
    steps = explain(url, f'SELECT ({endless(url)}), word FROM "a.b c"')
    # Trino's memory connector knows its tables only by number.
    reads = [step for step in steps if (step.operation == "TableScan" if "trino:" in url else step.table == "a.b c")]
    assert (steps[0].depth, bool(reads)) == (0, True)


@pytest.mark.parametrize("sql", ['SELECT 1; COMMIT; DELETE FROM "a.b c"', 'ANALYZE DELETE FROM "a.b c"', "SELECT nmae"])
def test_planning_has_the_second_wall_too(url, sql):
    with pytest.raises(QueryFailed):
        explain(url, sql)
    assert run(url, 'SELECT count(*) FROM "a.b c"').rows == [[2]]
