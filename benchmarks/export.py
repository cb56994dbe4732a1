"""Measures the memory that a full export adds, on each engine. Each runs in a fresh process, on Linux."""

import multiprocessing
import re
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.reader import reader, start
from tests.support.programs import postgres_server

ROWS, XLSX_ROWS = 1_000_000, 200_000
TABLE = """
CREATE TABLE orders AS SELECT n AS id, CASE n % 2 WHEN 0 THEN '서울' ELSE '부산' END AS region,
  CAST(n / 100.0 AS DECIMAL(12, 2)) AS amount, {day} AS ordered_on, {note} AS note FROM {numbers}
"""
SERIES = TABLE.format(
    day="DATE '2024-01-01' + CAST(n % 365 AS INTEGER)",
    note="md5(CAST(n AS TEXT))",
    numbers=f"generate_series(1, {ROWS}) AS s(n)",
)
COUNTED = TABLE.format(
    day="date('2024-01-01', (n % 365) || ' days')",
    note="hex(randomblob(16))",
    numbers=f"(WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s LIMIT {ROWS}) SELECT n FROM s)",
)


def megabytes(name: str) -> float:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(url: str, file_format: str, rows: int) -> None:
    start()
    from governance.actors import Actor, EntryPoint
    from governance.models import User
    from governance.workbench import exports, jobs

    reader("orders", url)("SELECT 1")
    actor = Actor(User.objects.get(username="orders"), EntryPoint.COMMAND)
    export = exports.start_export(actor, "orders", f"SELECT * FROM orders WHERE id <= {rows}", file_format)
    Path("/proc/self/clear_refs").write_text("5")  # starts the peak afresh
    before, began, cpu = megabytes("VmRSS"), time.perf_counter(), time.process_time()
    jobs.run_job(str(export.job_id), 0)
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    export, parts = exports.download(actor, export.pk)
    size = sum(map(len, parts))
    assert (export.job.done, export.size) == (rows, size)
    print(
        f"{url.partition(':')[0]:10} {file_format:4} {rows:9,} rows  {size / 2**20:3.0f} MB file"
        f"  {seconds:5.1f} s ({cpu:4.1f} s of CPU)  adds {megabytes('VmHWM') - before:3.0f} MB   (aim: < 100 MB)"
    )


def main() -> None:
    import duckdb

    with tempfile.TemporaryDirectory() as folder, postgres_server() as postgres:
        with closing(sqlite3.connect(f"{folder}/orders.db")) as stored:
            stored.executescript(COUNTED)
        with duckdb.connect(f"{folder}/orders.duckdb") as columnar:
            columnar.execute(SERIES)
        urls = [f"sqlite:///{folder}/orders.db", postgres.create(SERIES), f"duckdb:///{folder}/orders.duckdb"]
        for case in [*((url, "csv", ROWS) for url in urls), (urls[-1], "xlsx", XLSX_ROWS)]:
            process = multiprocessing.get_context("spawn").Process(target=measure, args=case)
            process.start()
            process.join()
            assert process.exitcode == 0


if __name__ == "__main__":
    main()
