"""Measures the size of a data question's requests, with a scripted model, and whether they hold the tables it needs."""

# ruff: noqa: E402
import json
import re
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from django.conf import settings

from benchmarks.reader import start

start()  # what follows needs Django

from agent.models import Turn
from benchmarks.gold import DATA, load
from governance.actors import Actor
from tests.support.asking import apply_workspace, ask
from tests.support.model_server import ModelServer, Say, sql
from tests.support.programs import postgres_server

CHINOOK = "Which five artists have the most tracks?"


def sent(request: dict[str, Any]) -> int:
    return len(json.dumps([request["messages"], request["tools"]], ensure_ascii=False, separators=(",", ":")))


def measure(model: ModelServer, asker: Actor, questions: list[dict[str, Any]], *, pooled: bool) -> str:
    spent, found, starts = [], 0, Counter[str]()
    for question in questions:
        model.script(sql(question["gold_sql"][0], source=question["db"]), Say("Here it is."))
        turn = ask(asker, question["question"], source="" if pooled else question["db"])
        spent.append(Turn.objects.get(pk=turn["turn_id"]).tokens)
        first = model.requests[0]
        starts[json.dumps([first["messages"][0], first["tools"]])] += 1
        text = "\n".join(message["content"] for message in first["messages"]).lower().replace('"', "")
        own = text.partition(f"## source {question['db']} ")[2].partition("## source")[0]
        found += set(question["tables"]) <= set(re.findall(r"(?:table|view) ([\w.]+)", own))
    return (
        f"{statistics.mean(spent):.0f} tokens a question (aim 4000); all gold tables described for {found}"
        f" of {len(questions)}; the same system message and tools for {max(starts.values())}"
    )


def main() -> None:
    if not DATA.exists():
        sys.exit(f"The public benchmarks are not in {DATA}.")
    questions = [json.loads(line) for line in (DATA / "defog" / "questions.jsonl").read_text().splitlines()]
    with tempfile.TemporaryDirectory() as folder, postgres_server() as postgres, ModelServer() as model:
        settings.STEWARD_MODEL, settings.STEWARD_MODEL_URL = model.variables.values()
        settings.STEWARD_RATE_LIMIT = 0
        suites = {"chinook": "chinook"} | {question["db"]: "defog" for question in questions}
        workspace = {
            "sources": [{"name": name, "url": load(suite, name, postgres)} for name, suite in suites.items()],
            "users": [{"name": name} for name in ("chinook", "defog")],
            "grants": [{"user": suite, "source": name, "table": "*"} for name, suite in suites.items()],
        }
        askers = apply_workspace(workspace, Path(folder))
        model.script("Hello.")
        ask(askers.chinook, CHINOOK)
        print(f"Chinook, first request: {sent(model.requests[0])} characters (aim 9000)")
        print(f"Defog, source chosen: {measure(model, askers.defog, questions, pooled=False)}", flush=True)
        if "--pooled" in sys.argv:
            print(f"Defog, all sources: {measure(model, askers.defog, questions, pooled=True)}")


if __name__ == "__main__":
    main()
