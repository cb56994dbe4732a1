"""Times a board of 12 tiles on PostgreSQL, over HTTP, against its slowest query.

Each query reads a view that waits, as a warehouse with cores of its own does. Queries that compute would share this
machine's cores with each other and with Steward, and the figure would measure those.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial

import httpx

from tests.support.installation import Installation
from tests.support.programs import postgres_server

SCRIPT = """
CREATE TABLE stored AS
  SELECT n AS id, (ARRAY['north', 'south'])[n % 2 + 1] AS region, n % 97 AS amount, current_date - n % 400 AS day
  FROM generate_series(1, 5000) n;
CREATE VIEW orders AS SELECT * FROM stored WHERE (SELECT count(*) FROM pg_sleep({wait})) = 1;
"""
QUERIES = [
    {"metric": "sales"},
    {"metric": "orders"},
    {"metric": "sales", "group_by": ["region"]},
    {"metric": "sales / orders", "group_by": ["region"]},
    {"metric": "sales", "period": "last month"},
    {"metric": "orders", "period": "last 7 days", "compare": "previous_period"},
    {"metric": "sales", "grain": "month", "period": "last 12 months"},
    {"metric": ["sales", "orders"], "grain": "week", "group_by": ["region"], "period": "last 8 full weeks"},
    {"metric": "sales", "group_by": ["weekday"]},
    {"metric": "sales", "group_by": ["region"], "calculate": ["share"]},
]
SQL = ["SELECT id, amount FROM orders ORDER BY amount DESC LIMIT 10", "SELECT avg(amount) AS mean FROM orders"]
WAITS = (0, 0.1, 0.5)  # seconds
RUNS = 7


def workspace(url: str) -> dict[str, object]:
    on = {"source": "shop", "table": "orders"}
    tiles = [
        *({"title": "A metric", "query": query} for query in QUERIES),
        *({"title": "SQL", "source": "shop", "sql": sql} for sql in SQL),
    ]
    return {
        "sources": [{"name": "shop", "url": url}],
        "users": [{"name": "owner"}, {"name": "reader", "attributes": {"region": "north"}}],
        "grants": [{"user": "owner", **on}, {"user": "reader", **on, "rows": "region = :region"}],
        "metrics": [
            {"name": name, **on, "aggregate": aggregate, "date_column": "day"}
            for name, aggregate in (("sales", "SUM(amount)"), ("orders", "COUNT(*)"))
        ],
        "dimensions": [{"name": "region", **on, "column": "region"}],
        "boards": [{"name": "Review", "owner": "owner", "users": ["reader"], "tiles": tiles}],
    }


def median_ms(call: Callable[[], httpx.Response], runs: int = RUNS) -> float:
    times = []
    for _run in range(runs + 1):
        began = time.perf_counter()
        response = call().raise_for_status()
        times.append((time.perf_counter() - began) * 1000)
        assert '"error"' not in response.text, response.text
    return statistics.median(times[1:])  # the first opens the connections


def measure(client: httpx.Client) -> tuple[float, float]:
    """Return the time of the slowest query, asked alone through REST, and that of the board."""
    asked = [*(("metrics/query", query) for query in QUERIES), *(("query", {"source": "shop", "sql": q}) for q in SQL)]
    slowest = max(median_ms(partial(client.post, path, json=body), 3) for path, body in asked)
    board = client.get("boards").json()["results"][0]["id"]
    return slowest, median_ms(partial(client.get, f"boards/{board}/results"))


def main() -> None:
    with postgres_server() as postgres:
        for wait in WAITS:
            with tempfile.TemporaryDirectory() as home, Installation(home) as steward:
                steward.apply(workspace(postgres.create(SCRIPT.format(wait=wait))))
                steward.serve()
                for user in ("owner", "reader"):
                    with steward.client(steward.token(user)) as client:
                        slowest, board = measure(client)
                    print(
                        f"source waits {wait * 1000:3.0f} ms, {user:6}  slowest query {slowest:5.0f} ms"
                        f"  board {board:5.0f} ms   (aim: <= {1.5 * slowest + 200:.0f} ms)"
                    )


if __name__ == "__main__":
    main()
