"""Runs in MetricFlow's own environment. For each metric query on standard input, prints the CPU time to compile it."""

import json
import logging
import re
import sys
import time
from datetime import datetime
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any


def arguments(query: dict[str, Any]) -> dict[str, Any]:
    """The same query in MetricFlow's terms."""
    conditions: dict[tuple[str, str], list[str]] = {}
    for text in query.get("filters", ()):
        name, operator, value = re.split(r"(!=|<=|>=|=|<|>| is not null| is null)", text, maxsplit=1)
        condition = f"{{{{ Dimension('{name}') }}}} {operator} {value and repr(value)}"
        conditions.setdefault((name, "" if operator == "=" else text), []).append(condition)
    days = {key: datetime.fromisoformat(query[f"{key}_date"]) for key in ("start", "end") if f"{key}_date" in query}
    grain, limit = query.get("grain"), query.get("top") or query.get("bottom")
    return {
        "metric_names": query["metric"],
        "group_by_names": [f"metric_time__{grain}"] * bool(grain) + query.get("group_by", []),
        "where_constraints": [" OR ".join(each) for each in conditions.values()] or None,
        "order_by_names": limit and ["-" * ("top" in query) + query["metric"][0]],
        "limit": limit,
        **{f"time_constraint_{key}": day for key, day in days.items()},
    }


def main() -> None:
    logging.disable()
    engines = import_module("metricflow.engine.metricflow_engine")
    parser = import_module("metricflow_semantics.model.dbt_manifest_parser")
    lookup = import_module("metricflow_semantics.model.semantic_manifest_lookup").SemanticManifestLookup
    client = SimpleNamespace(
        sql_engine_type=import_module("metricflow.protocols.sql_client").SqlEngine.DUCKDB,
        sql_plan_renderer=import_module("metricflow.sql.render.duckdb_renderer").DuckDbSqlPlanRenderer(),
    )
    manifest = parser.parse_manifest_from_dbt_generated_manifest(Path(sys.argv[1]).read_text())
    engine = engines.MetricFlowEngine(lookup(manifest), client)
    for line in sys.stdin:
        given = arguments(json.loads(line))
        began = time.process_time()
        assert engine.explain(engines.MetricFlowQueryRequest.create(**given)).sql_statement.sql
        print(time.process_time() - began, flush=True)


if __name__ == "__main__":
    main()
