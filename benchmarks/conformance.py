"""Counts the MetricFlow cases for which Steward gives MetricFlow's rows, on each engine, and lists the others."""

import sys
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from benchmarks.chats import report
from benchmarks.reader import start
from tests.support.programs import postgres_server
from tests.support.warehouses import mysql_server

SERVERS: dict[str, Callable[[], Any]] = {"postgresql": postgres_server, "mysql": mysql_server}


def main() -> None:
    start()
    from tests.support import metricflow

    if not metricflow.DATA.exists():
        print(f"Skipped: the cases are not at {metricflow.DATA}.")
        return
    for engine in sys.argv[1:] or metricflow.AIMS:
        serve = SERVERS.get(engine, nullcontext)
        with tempfile.TemporaryDirectory() as folder, serve() as server:
            url = metricflow.create_database(engine, Path(folder), server)
            actor, _printed = metricflow.import_project(engine, url, Path(folder))
            score, aim = metricflow.score(actor, engine, metricflow.cases()), metricflow.AIMS[engine]
        share = score.matched / score.cases
        figures = f"{score.matched} of {score.cases} ({share:.1%}); strictly, {score.strict}"
        report(f"MetricFlow's cases on {engine}", figures, f">= {aim:.0%}", met=share >= aim)
        for case, difference in score.differences.items():
            print(f"  {case}: {difference[:200]}", flush=True)


if __name__ == "__main__":
    main()
