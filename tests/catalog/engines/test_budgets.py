"""The memory and temporary disk of DuckDB and SQLite."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from django.utils import translation

from catalog.cancellation import Cancellation
from catalog.engines import GuardedQuery, Limits, engine_for
from catalog.engines.workers import pool
from catalog.errors import QueryFailed, TimedOut
from tests.catalog.engines.databases import LIMITS, counting, create, endless, run
from tests.support.programs import wait_until

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})"
pytestmark = pytest.mark.slow  # most of them end a worker process, and start another


@pytest.fixture(autouse=True)
def _small_budgets(settings):
    settings.STEWARD_QUERY_MEMORY_MB, settings.STEWARD_QUERY_DISK_MB = 128, 200


@pytest.mark.parametrize(
    ("engine", "sql"),
    [
        ("duckdb", "SELECT length(string_agg(a::TEXT || b, ',')) FROM range(90000) s(a), range(90000) t(b)"),
        ("duckdb", "SELECT length(repeat('x', 2000000000 + i)) FROM range(3) t(i)"),
        ("duckdb", "SELECT length(repeat('x', 2000000000))"),
        ("duckdb", "SELECT len(range(500000000 + i)) FROM range(3) t(i)"),
        ("duckdb", "SELECT len(list(a + b)) FROM range(90000) s(a), range(90000) t(b)"),
        ("duckdb", "SELECT median(a * b) FROM range(90000) s(a), range(90000) t(b)"),
        ("duckdb", "SELECT lpad(i::TEXT, 1000000, 'x') FROM range(5000) t(i)"),
        ("sqlite", "SELECT " + ", ".join(["zeroblob(30000000)"] * 10)),
        ("sqlite", "SELECT " + " + ".join(f"length(hex(zeroblob({30_000_000 + n})))" for n in range(10))),
        (
            "sqlite",
            f"{NUMBERS.format(10**9)} SELECT " + ", ".join(f"group_concat(i + {n})" for n in range(9)) + " FROM n",
        ),
    ],
)
def test_a_query_past_the_memory_limit_is_refused_by_its_name_and_the_next_one_runs(request, engine, sql):
    url = create(request, engine)
    with pytest.raises(QueryFailed, match=r"limit of 128 MB \(STEWARD_QUERY_MEMORY_MB\)") as error:
        run(url, sql)
    assert (error.value.code, run(url, "SELECT 1").rows) == ("memory_limit", [[1]])


def sorting(engine, rows):
    """About 1 kB for each row."""
    if engine == "duckdb":
        texts = f"SELECT repeat(md5(i::TEXT), 30) AS t FROM range({rows}) n(i)"
        return f"SELECT max(place) FROM (SELECT row_number() OVER (PARTITION BY t) AS place FROM ({texts}))"
    return f"{NUMBERS.format(rows)} SELECT max(c) FROM (SELECT count(*) AS c FROM n GROUP BY i || hex(zeroblob(500)))"


@pytest.mark.parametrize("engine", ["duckdb", "sqlite"])
def test_a_large_sort_goes_to_disk_up_to_its_limit(request, settings, engine):
    url = create(request, engine)
    settings.STEWARD_QUERY_MEMORY_MB, settings.STEWARD_QUERY_DISK_MB = 256, 1000
    assert run(url, sorting(engine, 300_000)).rows == [[1]]
    settings.STEWARD_QUERY_DISK_MB = 5
    with pytest.raises(QueryFailed, match=r"limit of 5 MB \(STEWARD_QUERY_DISK_MB\)"):
        run(url, sorting(engine, 3_000_000))


def test_queries_that_fit_only_one_at_a_time_all_get_their_answer(request):
    url = create(request, "sqlite")
    sql = f"{NUMBERS.format(1_200_000)} SELECT length(group_concat(printf('%039d', i))) FROM n"
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(lambda _n: run(url, sql).rows, range(5))) == [[[47_999_999]]] * 5


def test_a_single_value_past_sqlites_limit_names_it(request):
    with pytest.raises(QueryFailed, match="limit of 64 MB"):
        run(create(request, "sqlite"), "SELECT zeroblob(900000000)")


def test_one_long_function_call_is_stopped_at_the_timeout(request):
    with pytest.raises(TimedOut):
        run(create(request, "sqlite"), "SELECT instr(hex(zeroblob(9e6)), hex(zeroblob(4e6)) || 'x')", Limits(1, 0.1))


def test_a_complaint_that_quotes_a_huge_value_is_cut(request):
    with pytest.raises(QueryFailed, match="Could not convert") as error:
        run(create(request, "duckdb"), "SELECT repeat('x', 1000000 + i)::INT FROM range(2) t(i)")
    assert len(error.value.message) <= 4000


def test_a_worker_speaks_the_askers_language(request):
    with translation.override("ko"), pytest.raises(QueryFailed, match=r"[가-힣]"):
        run(create(request, "sqlite"), "SELECT 'too long'", Limits(1, 60, max_bytes=2))


def test_a_crash_fails_that_query_alone_and_leaves_no_folder(request):
    url = create(request, "sqlite")
    with closing(engine_for(url).stream(GuardedQuery(counting(url)), Limits(2**40, 60), Cancellation())) as batches:
        next(batches)
        [worker] = pool._busy
        worker.process.send_signal(signal.SIGSEGV)
        with pytest.raises(QueryFailed, match="crashed"):
            list(batches)
    assert (worker.folder.exists(), run(url, "SELECT 1", LIMITS).rows) == (False, [[1]])


def test_a_worker_ends_with_a_server_that_is_killed(request, tmp_path):
    url = create(request, "sqlite")
    script = (
        "import django, sys, threading; django.setup(); from tests.catalog.engines.databases import run\n"
        "from catalog.engines.workers import pool; run(sys.argv[1], 'SELECT 1'); [worker] = pool._idle\n"
        "threading.Timer(0.5, print, [worker.folder]).start(); run(*sys.argv[1:])"
    )
    command = [sys.executable, "-u", "-c", script, url, endless(url)]
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "portal.settings", "STEWARD_HOME": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        folder = server.stdout.readline().strip()
        server.kill()
        assert server.stdout.read() == ""  # the worker has the other end too
    wait_until(lambda: not Path(folder).exists())
