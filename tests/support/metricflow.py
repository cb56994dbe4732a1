"""MetricFlow's conformance cases: its manifest is imported by `steward dbt`, and its queries are asked over REST."""

import io
import json
import math
from dataclasses import dataclass, field
from unittest.mock import patch

from django.core.management import call_command

from tests.support.asking import apply_workspace, client_of
from tests.support.paths import ROOT
from tests.support.shop import sqlite_url

DATA = ROOT.parent / "shared/benchmarks/metricflow"
AIMS = {"duckdb": 0.95, "postgresql": 0.95, "sqlite": 0.9, "mysql": 0.9}
# MetricFlow's rows run to the ends of its calendar table, 2000 and 2040. These dates hold all the data, with a margin.
AROUND_THE_DATA = {"start_date": "2019-07-01", "end_date": "2021-10-31"}


@dataclass
class Score:
    cases: int = 0
    strict: int = 0  # cases that give MetricFlow's rows as they are asked, with no dates added
    differences: dict[str, str] = field(default_factory=dict)

    @property
    def matched(self):
        return self.cases - len(self.differences)


def cases():
    return [json.loads(line) for line in (DATA / "cases.jsonl").read_text().splitlines()]


def create_database(engine, folder, server=None):
    script = (DATA / "database.sql").read_text()
    if engine == "sqlite":
        return sqlite_url(folder / "metricflow.sqlite3", script)
    if engine == "duckdb":
        import duckdb

        with duckdb.connect(folder / "metricflow.duckdb") as database:
            database.execute(script)
        return f"duckdb:///{folder}/metricflow.duckdb"
    return server.create(script.replace(" TIMESTAMP", " DATETIME") if engine == "mysql" else script)


def import_project(name, url, folder):
    """Return an admin who may read all of the source, and what the command printed."""
    workspace = {
        "sources": [{"name": name, "url": url}],
        "users": [{"name": name, "role": "admin"}],
        "grants": [{"user": name, "source": name, "table": "*", "reveal": "*"}],
    }
    actor, printed = getattr(apply_workspace(workspace, folder), name), io.StringIO()
    with patch("portal.management.commands.dbt.migrate"):
        call_command("dbt", DATA / "semantic_manifest.json", source=name, user=name, apply=True, stdout=printed)
    return actor, printed.getvalue()


def score(actor, source, asked):
    client, found = client_of(actor), Score(len(asked))

    def difference(query, expected):
        answer = client.post("/api/v1/metrics/query", query | {"source": source}, format="json").json()
        if "rows" not in answer:
            return str(answer)
        metrics = query["metric"]
        return _difference(answer["rows"], expected, len(metrics) if isinstance(metrics, list) else 1)

    for case in asked:
        fault = difference(case["query"], case["rows"])
        found.strict += not fault
        if case.get("spine_bound"):
            query = AROUND_THE_DATA | case["query"]
            fault = difference(query, [r for r in case["rows"] if query["start_date"] <= r[0] <= query["end_date"]])
        if fault:
            found.differences[case["id"]] = fault
    return found


def _difference(rows, expected, figures):
    """Row order does not matter, but NULL is not 0, and an extra row is a difference."""
    if len(rows) != len(expected):
        return f"{len(rows)} rows for {len(expected)}"
    ordered = (sorted(each, key=lambda row: repr(row[:-figures])) for each in (rows, expected))
    for row, wanted in zip(*ordered, strict=True):
        if row[:-figures] != wanted[:-figures] or not all(map(_close, row[-figures:], wanted[-figures:])):
            return f"{row} for {wanted}"
    return ""


def _close(figure, wanted):
    if figure is None or wanted is None:
        return figure is wanted
    return math.isclose(float(figure), wanted, rel_tol=1e-9, abs_tol=1e-12)
