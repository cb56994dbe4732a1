"""Times compiling MetricFlow's cases from names to SQL, beside MetricFlow itself. Both are warm, and take turns."""

import json
import subprocess
import tempfile
import time
from datetime import date
from pathlib import Path
from typing import Any

from benchmarks.peer import compare, install_peer
from benchmarks.reader import start

PEER = Path(__file__).with_name("metricflow_peer.py")
ROUNDS = 2  # after one that warms both up


def main() -> None:
    start()
    from catalog.semantic.compiler import compile_plan
    from catalog.semantic.planner import Extent, plan_query
    from catalog.semantic.probes import extent_probe
    from catalog.semantic.requests import MetricRequest, read_query
    from governance.access import access_of
    from governance.metrics.queries import vocabulary_of
    from tests.support import metricflow

    if not metricflow.DATA.exists():
        print(f"Skipped: the cases are not at {metricflow.DATA}.")
        return
    with tempfile.TemporaryDirectory() as folder:
        url = metricflow.create_database("duckdb", Path(folder))
        vocabulary = vocabulary_of(access_of(metricflow.import_project("cases", url, Path(folder))[0]))
    today, extent = date(2025, 1, 1), Extent(date(2019, 12, 1), date(2021, 1, 4))

    def compile_time(asked: dict[str, Any]) -> float:
        began = time.process_time()
        query = read_query(MetricRequest(**asked), vocabulary, today)
        extent_probe(plan := plan_query(query, today, extent))
        compile_plan(plan)
        return time.process_time() - began

    python = install_peer("metricflow-0.214.0", ["metricflow==0.214.0"])
    queries, ours, theirs = [case["query"] for case in metricflow.cases()], [], []
    command: list[str | Path] = [python, "-I", PEER, metricflow.DATA / "semantic_manifest.json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        assert peer.stdin
        assert peer.stdout
        for asked in queries * (ROUNDS + 1):
            ours.append(compile_time(asked))
            print(json.dumps(asked), file=peer.stdin, flush=True)
            theirs.append(float(peer.stdout.readline()))
    count = len(queries)
    compare("Names to SQL, CPU, p50", ours[count:], theirs[count:], 0.1)
    compare("The same, each query's first time", ours[:count], theirs[:count], 0.1)


if __name__ == "__main__":
    main()
