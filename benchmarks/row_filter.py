"""Times a key lookup under a row filter on a million PostgreSQL rows, against the same query filtered by hand."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import psycopg

from benchmarks.reader import reader, start
from tests.support.programs import postgres_server

SCRIPT = """
CREATE TABLE orders AS
  SELECT n AS id, (ARRAY['north', 'south'])[n % 2 + 1] AS region, md5(n::text) AS note
  FROM generate_series(1, 1000000) n;
ALTER TABLE orders ADD PRIMARY KEY (id);
ANALYZE orders;
"""
LOOKUP = "SELECT id, note FROM orders WHERE id = {key}"
KEYS = range(2, 1_000_000, 2_002)  # all in the north


def median_time(rows_of: Callable[[str], list[Any]], sql: str) -> float:
    times = []
    for key in KEYS:
        began = time.perf_counter()
        rows = rows_of(sql.format(key=key))
        times.append((time.perf_counter() - began) * 1000)
        assert [row[0] for row in rows] == [key]
    return statistics.median(times)


def main() -> None:
    start()
    with postgres_server() as postgres:
        url = postgres.create(SCRIPT)
        filtered = reader("filtered", url, "orders", rows="region = :region", attributes={"region": "north"})
        unfiltered = reader("unfiltered", url, "orders")
        by_hand = f"{LOOKUP} AND region = 'north'"
        with psycopg.connect(url, autocommit=True) as connection:
            direct = median_time(lambda sql: connection.execute(sql).fetchall(), by_hand)
        print(f"filtered by hand, on the driver     p50 {direct:5.2f} ms")
        print(
            f"filtered by hand, through gateway   p50 {median_time(lambda sql: unfiltered(sql).rows, by_hand):5.2f} ms"
        )
        governed = median_time(lambda sql: filtered(sql).rows, LOOKUP)
        print(f"under a row filter, through gateway p50 {governed:5.2f} ms   (aim: <= {3 * direct + 5:.2f} ms)")


if __name__ == "__main__":
    main()
