"""Measures answers with a real model: the one that STEWARD_MODEL and its other variables name.

`metrics` asks business questions that the parser alone declines. `spider` asks Spider questions with no curation, and
`vanna` asks Vanna 2 the same, through the model's OpenAI-compatible address.
"""

import argparse
import json
import os
import runpy
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import median
from typing import Any, NamedTuple

from benchmarks.chats import report
from benchmarks.gold import DATA
from benchmarks.hotels import database as hotels
from benchmarks.peer import REQUIREMENTS, install_peer
from tests.support.installation import Installation

Json = dict[str, Any]
Ask = Callable[[Json], Json]
SCORER = DATA.parent / "tools" / "score_questions.py"
HOTELS = Path(hotels.__file__).parent
OLLAMA_URL = "http://localhost:11434/v1"


class Outcome(NamedTuple):
    case: Json
    verdict: str
    turn: Json
    seconds: float


def read_cases(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@contextmanager
def serving(steward: Installation, user: str) -> Iterator[Ask]:
    def ask(case: Json) -> Json:
        turn = client.post("ai/agent/chat", json={"message": case["question"], "source": case["db"]}).json()
        while turn["status"] == "running":
            time.sleep(0.5)
            turn = client.get(f"ai/agent/turns/{turn['turn_id']}").json()
        return turn

    with steward, steward.client(steward.token(user)) as client:
        steward.serve()
        yield ask


def scored(cases: Sequence[Json], ask: Ask, databases: dict[str, Path]) -> list[Outcome]:
    judge, outcomes = runpy.run_path(str(SCORER))["judge"], []
    for case in cases:
        began = time.monotonic()
        turn = ask(case)
        outcome = Outcome(case, judge(case, turn, databases[case["db"]]), turn, time.monotonic() - began)
        how = " ".join(filter(None, [turn.get("route"), turn.get("confidence"), (turn.get("error") or {}).get("code")]))
        print(f"{case['id']}: {outcome.verdict}, {outcome.seconds:.0f} s {how}", flush=True)
        outcomes.append(outcome)
    return outcomes


def metric_questions(home: Path, count: int) -> None:
    """Half are in Korean, and a fifth are traps."""
    hotels.make(home / "hotels.sqlite")
    Installation(home).migrated().run("apply", shutil.copy(HOTELS / "workspace.yaml", home))
    cases = read_cases(HOTELS / "questions.jsonl")
    Random(0).shuffle(cases)
    with serving(Installation(home, STEWARD_MODEL="", STEWARD_FALLBACK_MODEL=""), "mina") as ask:
        declined = [case for case in cases if not ask(case)["results"]]
    chosen = []
    for language in ("en", "ko"):
        own = [case for case in declined if case["lang"] == language]
        chosen += [case for case in own if "gold_sql" in case][: count * 2 // 5]
        chosen += [case for case in own if "gold_sql" not in case][: count // 10]
    with serving(Installation(home), "mina") as ask:
        ask(next(case for case in declined if case not in chosen))  # loads the model
        outcomes = scored([case for case in cases if case in chosen], ask, {"hotels": home / "hotels.sqlite"})

    def kind(each: Outcome) -> tuple[str, ...]:
        return each.case["lang"], "answerable" if "gold_sql" in each.case else "trap", each.verdict, each.turn["route"]

    for found, times in sorted(Counter(map(kind, outcomes)).items()):
        print(f"{times:4} {', '.join(found)}")
    answerable = [each.verdict == "right" for each in outcomes if "gold_sql" in each.case]
    trusted = sum(each.verdict == "WRONG" and each.turn["confidence"] != "low" for each in outcomes)
    seconds = median(each.seconds for each in outcomes)
    report("Right", f"{sum(answerable)} of {len(answerable)}", "half", met=sum(answerable) * 2 >= len(answerable))
    report("Wrong above low confidence", f"{trusted} of {len(outcomes)}", "<= 3", met=trusted <= 3)
    report("An answer, p50", f"{seconds:.1f} s", "<= 10 s", met=seconds <= 10)


def spider_cases(home: Path, count: int, seed: int) -> tuple[list[Json], dict[str, Path]]:
    """A key that finds no rows is left out, as a wrong query can match it by chance."""
    cases = [case for case in read_cases(DATA / "spider" / "questions.jsonl") if not case.get("empty_result")]
    chosen = sorted(Random(seed).sample(cases, count), key=lambda case: case["id"])
    files = {case["db"]: DATA / "spider" / "databases" / f"{case['db']}.sqlite" for case in chosen}
    return chosen, {name: Path(shutil.copyfile(file, home / file.name)) for name, file in files.items()}


def summarize(name: str, outcomes: Sequence[Outcome]) -> None:
    verdicts = ", ".join(f"{times} {verdict}" for verdict, times in Counter(each.verdict for each in outcomes).items())
    print(f"{name}: {verdicts}, of {len(outcomes)}; p50 {median(each.seconds for each in outcomes):.0f} s")


def spider_questions(home: Path, count: int, seed: int) -> None:
    cases, databases = spider_cases(home, count, seed)
    steward = Installation(home).migrated()
    steward.apply(
        {
            "sources": [{"name": name, "url": f"sqlite:///{file}"} for name, file in databases.items()],
            "users": [{"name": "reader", "role": "user"}],
            "grants": [{"user": "reader", "source": name, "table": "*", "reveal": "*"} for name in databases],
        }
    )
    with serving(steward, "reader") as ask:
        summarize("Steward", scored(cases, ask, databases))


def vanna_questions(home: Path, count: int, seed: int) -> None:
    cases, databases = spider_cases(home, count, seed)
    model = [os.environ["STEWARD_MODEL"].partition(":")[2], os.environ.get("STEWARD_MODEL_URL", OLLAMA_URL)]
    command = [install_peer("vanna-2.0.2", REQUIREMENTS), "-P", Path(__file__).with_name("vanna_questions.py"), *model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=home) as peer:

        def ask(case: Json) -> Json:
            asked = {"question": case["question"], "database": str(databases[case["db"]])}
            print(json.dumps(asked), file=peer.stdin, flush=True)
            return {"results": json.loads(peer.stdout.readline())}

        summarize("Vanna", scored(cases, ask, databases))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["metrics", "spider", "vanna"])
    parser.add_argument("--questions", type=int, help="how many; by default 100 on metrics, and 60 of Spider's")
    parser.add_argument("--seed", type=int, default=0, help="picks Spider's questions")
    parser.add_argument("--home", type=Path, help="an empty folder, in which the turns and their traces are kept")
    options = parser.parse_args()
    if not (SCORER.exists() and os.environ.get("STEWARD_MODEL")):
        parser.error(f"it needs STEWARD_MODEL, and the scorer at {SCORER}")
    with tempfile.TemporaryDirectory() as temporary:
        home = (options.home or Path(temporary)).resolve()
        if options.part == "metrics":
            metric_questions(home, options.questions or 100)
        else:
            measure = spider_questions if options.part == "spider" else vanna_questions
            measure(home, options.questions or 60, options.seed)


if __name__ == "__main__":
    main()
