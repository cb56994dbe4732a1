"""Tests the scorer, not a model: a script answers each public question with its key, then with an altered key."""

import json
import sys
from collections import Counter
from contextlib import closing
from typing import Any

import sqlglot
from django.conf import settings

from benchmarks.gold import DATA, connect, load
from benchmarks.reader import reader, start
from tests.support.model_server import ModelServer, decline, sql
from tests.support.programs import postgres_server

DIALECTS = {"defog": "postgres", "spider": "sqlite"}


def alterations(key: str, dialect: str) -> list[str]:
    """Mistakes that a model makes: a lost filter, DISTINCT or row, a reversed order, doubled rows."""

    def without(part: str) -> str:
        tree = sqlglot.parse_one(key, dialect)
        tree.set(part, None)
        return tree.sql(dialect)

    backwards = sqlglot.parse_one(key, dialect)
    for term in (
        backwards.args["order"].expressions if backwards.args.get("limit") and backwards.args.get("order") else []
    ):
        term.set("desc", not term.args.get("desc"))
    inner = f"SELECT * FROM ({key.rstrip('; ')}) AS k"
    subtle = [backwards.sql(dialect), *map(without, ["distinct", "having", "where", "limit"])]
    return [*subtle, f"{inner} LIMIT 1000 OFFSET 1", f"{inner} UNION ALL {inner}", "SELECT -12345"]


def altered(direct: Any, keys: list[str], dialect: str) -> str:
    """The first that, by the driver alone, lacks some of each key's values or has another number of rows."""

    def run(query: str) -> tuple[int, Counter[str]]:
        rows = direct.execute(query).fetchall()
        return len(rows), Counter(repr(cell) for row in rows for cell in row)

    truths = list(map(run, keys))
    for candidate in alterations(keys[0], dialect):
        try:
            count, cells = run(candidate)
        except Exception:
            continue
        if count <= settings.STEWARD_MAX_ROWS and all(count != rows or values - cells for rows, values in truths):
            return candidate
    raise AssertionError(keys[0])


def verdict(model: ModelServer, case: Any, answer: str | None) -> str:
    from agent.evaluation.case_runner import try_case
    from catalog.cancellation import Cancellation
    from governance.actors import Actor, EntryPoint
    from governance.models import User

    model.script(*([sql(answer), "That is all."] if answer else [decline()]))
    actor = Actor(User.objects.get(username=case.source.name), EntryPoint.COMMAND)
    outcome = try_case(actor, case, cancellation=Cancellation())
    return f"{outcome.verdict} ({outcome.reason})"


def score(suite: str, model: ModelServer, postgres: Any) -> bool:
    from catalog.models import Source
    from fewshot.evaluation.cases import read_cases

    text = "\n".join(path.read_text() for path in sorted((DATA / suite).glob("*.jsonl")))
    urls = {json.loads(line)["db"]: "" for line in text.split("\n") if line}
    for database in urls:
        urls[database] = load(suite, database, postgres)
        reader(database, urls[database], reveal=["*"])
    tried, passed = Counter[str](), Counter[str]()
    for case in read_cases(text, Source.objects.all()).values():
        trials: list[tuple[str, str | None, str]] = [("declines of unanswerable questions are right", None, "right")]
        if case.gold_sql:
            with closing(connect(urls[case.source.name])) as direct:
                other = altered(direct, case.gold_sql, DIALECTS[suite])
            trials = [("keys are right", case.gold_sql[-1], "right"), ("altered keys are wrong", other, "wrong")]
        for claim, answer, expected in trials:
            tried[claim] += 1
            if (found := verdict(model, case, answer)).startswith(expected):
                passed[claim] += 1
            else:
                print(f"{case.label}: {found}, not {expected}\n    {answer}", flush=True)
    for claim, count in tried.items():
        print(f"{suite}: {passed[claim]} of {count} {claim}", flush=True)
    return passed == tried


def main() -> int:
    if not DATA.exists():
        print(f"Skipped: the benchmark data is not in {DATA}.")
        return 0
    start()
    with postgres_server() as postgres, ModelServer() as model:
        for name, value in model.variables.items():
            setattr(settings, name, value)
        sound = [score(suite, model, postgres) for suite in DIALECTS]
    print("These figures test the scorer. They are not an accuracy.")
    return int(not all(sound))


if __name__ == "__main__":
    sys.exit(main())
