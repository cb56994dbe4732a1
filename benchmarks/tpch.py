"""Times the SQL that metric queries compile to against SQL written by hand, on TPC-H at scale 1.

Times are the CPU time of this process and of all that it starts, so that a busy machine distorts them less.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
import psycopg

from benchmarks.chats import report
from benchmarks.peer import CACHE
from benchmarks.reader import start
from tests.support.programs import postgres_server

CASES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
TABLES = ("region", "nation", "customer", "part", "orders", "lineitem")
JOINS = {
    "lineitem.l_orderkey": "orders.o_orderkey",
    "lineitem.l_partkey": "part.p_partkey",
    "orders.o_custkey": "customer.c_custkey",
    "customer.c_nationkey": "nation.n_nationkey",
    "nation.n_regionkey": "region.r_regionkey",
}
DIMENSIONS = {
    "return flag": "lineitem.l_returnflag",
    "line status": "lineitem.l_linestatus",
    "ship mode": "lineitem.l_shipmode",
    "brand": "part.p_brand",
    "nation": "nation.n_name",
    "region": "region.r_name",
}
LINES = {"table": "lineitem", "date_column": "l_shipdate"}
METRICS = {
    "revenue": LINES | {"aggregate": "SUM(l_extendedprice * (1 - l_discount))"},
    "quantity": LINES | {"aggregate": "SUM(l_quantity)"},
    "average price": LINES | {"aggregate": "AVG(l_extendedprice)"},
    "lines": LINES | {"aggregate": "COUNT(*)"},
    "returns": LINES | {"aggregate": "COUNT(*)", "filter": "l_returnflag = 'R'"},
    "order count": {"table": "orders", "date_column": "o_orderdate", "aggregate": "COUNT(*)"},
    "return rate": {"formula": "returns / lines"},
    "growth": {"formula": "revenue - ago(revenue, '1 month')"},
    "weekly revenue": {"formula": "rolling(revenue, '7 days')"},
}
AIM = 1.2


def generate(scale: float) -> Path:
    if (path := CACHE / f"tpch-keyed-{scale:g}.duckdb").exists():
        return path
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        program, draft = Path(sys.executable).with_name("tpchgen-cli"), Path(folder, path.name)
        options = ["--quiet", "--scale-factor", str(scale), "--tables", ",".join(TABLES), "-o", folder]
        subprocess.run([program, "parquet", *options], check=True)
        with duckdb.connect(draft) as database:
            for table in TABLES:  # no case reads the comments, which take the longest to load
                columns = "COLUMNS(lambda name: name NOT LIKE '%comment')"
                rows = f"SELECT {columns} FROM '{folder}/{table}.parquet'"
                described = database.execute(f"DESCRIBE {rows}").fetchall()
                declared = ", ".join(f"{name} {kind} NOT NULL {key_of(table, name)}" for name, kind, *_ in described)
                database.execute(f"CREATE TABLE {table} ({declared}); INSERT INTO {table} {rows}")
        return draft.replace(path)


def key_of(table: str, column: str) -> str:
    """As TPC-H's specification declares them."""
    if target := JOINS.get(f"{table}.{column}"):
        return "REFERENCES {} ({})".format(*target.split("."))
    return "PRIMARY KEY" if f"{table}.{column}" in JOINS.values() else ""


@contextmanager
def connected(engine: str, path: Path, folder: Path) -> Iterator[tuple[str, Any]]:
    """Yield the source's URL, and a connection to it on the driver."""
    with duckdb.connect(path, read_only=True) as database:
        if engine == "duckdb":
            database.execute("SET enable_progress_bar = false")
            yield f"duckdb:///{path}", database
            return
        with postgres_server() as server, psycopg.connect(url := server.create(), autocommit=True) as connection:
            for table in TABLES:
                columns = ", ".join(" ".join(row[:2]) for row in database.execute(f"DESCRIBE {table}").fetchall())
                database.execute(f"COPY {table} TO '{folder}/rows.csv' (HEADER false)")
                connection.execute(f"CREATE UNLOGGED TABLE {table} ({columns})")
                with connection.cursor().copy(f"COPY {table} FROM STDIN CSV") as copy:
                    copy.write((folder / "rows.csv").read_bytes())
            for table, key in (each.split(".") for each in JOINS.values()):
                connection.execute(f"ALTER TABLE {table} ADD PRIMARY KEY ({key})")
            connection.execute("VACUUM ANALYZE")
            yield url, connection


def workspace(engine: str, url: str) -> dict[str, Any]:
    source = {"source": engine}
    return {
        "sources": [{"name": engine, "url": url}],
        "users": [{"name": "analyst", "role": "user"}],
        "grants": [source | {"user": "analyst", "table": "*", "reveal": "*"}],
        "joins": [
            source | {"table": table, "columns": [column], "target": target, "target_columns": [key]}
            for table, column, target, key in (f"{own}.{other}".split(".") for own, other in JOINS.items())
            if engine != "duckdb"  # where the sync finds them
        ],
        "dimensions": [
            source | {"name": name} | dict(zip(("table", "column"), place.split("."), strict=True))
            for name, place in DIMENSIONS.items()
        ],
        "metrics": [source | {"name": name} | definition for name, definition in METRICS.items()],
    }


def cpu_seconds() -> float:
    """Of this process and its descendants, which run the queries: Steward's workers, and PostgreSQL. Linux only."""
    ticks, waiting = 0, [str(os.getpid())]
    while waiting:
        process = Path("/proc", waiting.pop())
        with suppress(OSError):  # it has just ended, and its parent has its time
            ticks += sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:15]))
            waiting += [pid for each in process.glob("task/*/children") for pid in each.read_text().split()]
    return ticks / os.sysconf("SC_CLK_TCK")


def timed(ways: list[Callable[[], object]], rounds: int, repeats: int) -> list[float]:
    """The ways take turns. The clock ticks every 10 ms, so a quick query is repeated."""
    times: list[list[float]] = [[] for _way in ways]
    turns = list(zip(ways, times, strict=True))
    for _round in range(rounds):
        turns.reverse()
        for way, own in turns:
            began = cpu_seconds()
            for _repeat in range(repeats):
                way()
            own.append((cpu_seconds() - began) / repeats)
    return [median(each) for each in times]


def require_same(rows: list[Any], expected: list[Any]) -> None:
    for row, wanted in zip(sorted(rows), sorted(expected), strict=True):
        for a, b in zip(row, wanted, strict=True):
            assert math.isclose(a, b, rel_tol=1e-6) if isinstance(b, float | Decimal) else a == b, (row, wanted)


def measure(name: str, engine: str, connection: Any, client: Any, rounds: int) -> None:
    def post(path: str, body: dict[str, Any]) -> Any:
        answer = client.post(f"/api/v1/{path}", body | {"source": engine}, format="json")
        assert answer.status_code == 200, answer.text
        return answer.json()

    def run(sql: str) -> list[Any]:
        return list(connection.execute(sql).fetchall())

    query, by_hand = CASES[name]["query"], CASES[name]["sql"]
    generated = post("metrics/query", query)["sql"]
    began = cpu_seconds()
    require_same(run(generated), run(by_hand))
    repeats = math.ceil(0.4 / max(cpu_seconds() - began, 0.04))
    hand, own = timed([lambda: run(by_hand), lambda: run(generated)], rounds, repeats)
    over_rest = [lambda: post("query", {"sql": by_hand}), lambda: post("metrics/query", query)]
    rest_hand, rest_own = timed(over_rest, rounds, 1)
    plan = str(run(f"EXPLAIN (FORMAT JSON) {generated}"))
    reads = len(re.findall(r"(?:Relation Name|Table)\W+[^,]*lineitem", plan))
    figures = f"{own / hand:.2f}x {hand:.3f} s; REST {rest_own / rest_hand:.2f}x {rest_hand:.2f} s; reads: {reads}"
    report(f"{name} on {engine}", figures, f"SQL <= {AIM}x, 1 read", met=own / hand <= AIM and reads == 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", choices=["duckdb", "postgresql"], default=["duckdb", "postgresql"])
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1)
    options = parser.parse_args()
    start()
    from tests.support.asking import apply_workspace, client_of

    path = generate(options.scale)
    for engine in options.engines:
        with tempfile.TemporaryDirectory() as folder, connected(engine, path, Path(folder)) as (url, connection):
            client = client_of(apply_workspace(workspace(engine, url), Path(folder)).analyst)
            for name in options.cases:
                measure(name, engine, connection, client, options.rounds)


if __name__ == "__main__":
    main()
