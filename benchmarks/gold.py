"""Runs every gold query of the public benchmarks through the gateway and straight on its driver, and compares."""

import json
import sqlite3
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg
from django.conf import settings
from psycopg.types.string import TextLoader

from benchmarks.reader import reader, start
from catalog.errors import StewardError
from tests.support.programs import Postgres, need, postgres_server

DATA = Path(__file__).resolve().parents[2] / "shared" / "benchmarks"


def gold_queries(suite: str) -> dict[str, list[tuple[str, str]]]:
    queries = defaultdict(list)
    for line in (DATA / suite / "questions.jsonl").read_text().splitlines():
        question = json.loads(line)
        queries[question["db"]] += [(question["id"], sql) for sql in question["gold_sql"]]
    return queries


def load(suite: str, database: str, postgres: Postgres) -> str:
    path = DATA / suite / "databases" / f"{database}.sqlite"
    if path.exists():
        return f"sqlite:///{path}"
    url = postgres.create()
    command = [need("psql"), "-q", "-v", "ON_ERROR_STOP=1", "-d", url, "-f", path.with_suffix(".sql")]
    subprocess.run(command, check=True, capture_output=True)
    return url


def connect(url: str) -> Any:
    if url.startswith("sqlite"):
        file = sqlite3.connect(f"file:{url.removeprefix('sqlite:///')}?mode=ro", uri=True)
        file.text_factory = lambda data: data.decode(errors="replace")
        return file
    server = psycopg.connect(url, autocommit=True, options=f"-c TimeZone={settings.TIME_ZONE}")
    server.adapters.register_loader("interval", TextLoader)
    return server


def difference(ask: Any, direct: Any, sql: str) -> str:
    """Return how the gateway's answer differs from the driver's, if it does."""
    from catalog.engines.cells import cell

    def plain(value: Any) -> Any:
        return value.isoformat() if hasattr(value, "isoformat") else cell(value)

    try:
        result = ask(sql)
    except StewardError as error:
        return f"{error.code}: {error.message}"
    cursor = direct.execute(sql)
    rows = [[plain(value) for value in row] for row in cursor.fetchall()]
    if [column.name for column in result.columns] != [column[0] for column in cursor.description]:
        return "other column names"
    if result.rows == rows:
        return ""
    return "same rows in another order" if sorted(result.rows, key=repr) == sorted(rows, key=repr) else "other rows"


def guard_time(database: str, sql: str) -> float:
    from governance.access import access_of
    from governance.actors import Actor, EntryPoint
    from governance.guard import guard
    from governance.models import User

    policy = access_of(Actor(User.objects.get(username=database), EntryPoint.COMMAND)).policy(database)
    began = time.thread_time()
    guard(f"{sql} ", policy)  # the very same text would come from its cache
    return (time.thread_time() - began) * 1000


def main() -> int:
    if not DATA.exists():
        print(f"Skipped: the benchmark data is not in {DATA}.")
        return 0
    start()
    settings.STEWARD_MAX_ROWS = 1_000_000
    total, same, times = Counter[str](), Counter[str](), []
    with postgres_server() as postgres:
        for suite in ("defog", "spider"):
            for database, queries in gold_queries(suite).items():
                url = load(suite, database, postgres)
                ask = reader(database, url, reveal=["*"])
                with closing(connect(url)) as direct:
                    for name, sql in queries:
                        total[suite] += 1
                        if cause := difference(ask, direct, sql):
                            print(f"{name}: {cause}\n    {sql}")
                        else:
                            same[suite] += 1
                            times.append(guard_time(database, sql))
            print(f"{suite}: {same[suite]} of {total[suite]} give the same column names and rows, in the same order")
    cuts = statistics.quantiles(times, n=20)
    print(f"guard: p50 {cuts[9]:.2f} ms, p95 {cuts[18]:.2f} ms of CPU a query")
    return int(same != total)


if __name__ == "__main__":
    sys.exit(main())
