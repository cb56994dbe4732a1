"""Measures how well tables are found for the public benchmarks' questions, and how fast a question is grounded.

Arguments name the embedding models to measure, as STEWARD_EMBEDDING_MODEL does.
"""

# ruff: noqa: E402
import json
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from django.conf import settings
from django.utils import timezone

from benchmarks.reader import start

start()  # what follows needs Django

from agent.prompts.evidence import Inquiry
from agent.prompts.grounding import ground
from catalog.fields import Level
from catalog.info import ColumnInfo, JoinInfo, SourceInfo, TableInfo
from catalog.search import embedding
from catalog.search.tables import TableSearch, table_search
from governance.access import Access
from governance.access.policies import GrantTerms, build_policy

DATA = Path(__file__).resolve().parents[2] / "shared" / "benchmarks"
SUITES = ("defog", "spider")
MODEL = "Xenova/all-MiniLM-L6-v2"
TABLES, BUDGET = 10_000, 8000
ids = count(1)


def lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def pooled(suffix: str = "") -> Iterator[SourceInfo]:
    for path in sorted(path for suite in SUITES for path in (DATA / suite / "databases").glob("*.schema.json")):
        schema = json.loads(path.read_text(encoding="utf-8"))
        tables = {}
        for table in schema["tables"]:
            within, _, name = table["source_name"].rpartition(".")
            columns = tuple(ColumnInfo(c["name"], c["type"], description=c["description"]) for c in table["columns"])
            tables[table["name"].lower()] = TableInfo(next(ids), within or "public", name, columns)
        ends = [[end.lower().rpartition(".") for end in pair] for pair in schema["joins"]]
        joins = tuple(JoinInfo(tables[a[0]].id, (a[2],), tables[b[0]].id, (b[2],)) for a, b in ends)
        by_id = {table.id: table for table in tables.values()}
        yield SourceInfo(next(ids), schema["db"] + suffix, "postgresql", "public", by_id, joins)


def ready(sources: Sequence[SourceInfo]) -> TableSearch:
    search = table_search(tuple(sources), ())
    search.name_words.prepare()
    if vectors := search.index.prepare():
        vectors.embedder.jobs.join()
        if vectors.embedder.failed:
            sys.exit(f"{vectors.embedder.name} could not be loaded.")
    return search


def recall(questions: list[dict[str, Any]]) -> str:
    search = ready(list(pooled()))
    found = dict.fromkeys((5, 10), 0)
    for question in questions:
        names = [(s.name, s.short_name(t).lower()) for s, t in search.relevant(question["question"])[:10]]
        for top in found:
            found[top] += {(question["db"], table) for table in question["tables"]} <= set(names[:top])
    return " / ".join(f"{100 * number / len(questions):.1f}" for number in found.values())


def korean() -> str:
    cases = lines(DATA / "korean" / "catalog.jsonl")
    tables = {at: TableInfo(at, "main", f"t{at}", (), description=case["table"]) for at, case in enumerate(cases)}
    search = ready([SourceInfo(1, "dw", "sqlite", "main", tables)])
    firsts = [(at, search.relevant(question)[:1]) for at, case in enumerate(cases) for question in case["questions"]]
    return f"{sum(bool(first) and first[0].table.id == at for at, first in firsts)} of {len(firsts)}"


def grounding(questions: list[dict[str, Any]]) -> str:
    """Over copies of the pooled catalog. The tables' vectors are random, as their values cost no time."""
    copies = [source for copy in range(TABLES // 137 + 1) for source in pooled(f"_{copy}")]
    tables = {pk: replace(table, schema=source.name) for source in copies for pk, table in source.tables.items()}
    source = SourceInfo(1, "dw", "postgresql", "public", tables, tuple(join for s in copies for join in s.joins))
    grant = GrantTerms(source.id, None, frozenset(), (), frozenset(), "")
    access = Access({source.name: build_policy(source, [grant], {}, Level.INTERNAL)})
    sources = tuple(access.sources.values())
    if embedder := embedding.embedder():
        random = np.random.default_rng(0)
        texts = table_search(sources, ()).index.embedded
        embedding.store({embedder.digest(text): random.normal(size=384) / 384**0.5 for text in texts})
    ready(sources)
    times, work = [], []
    for question in questions[::3]:
        began, worked = time.perf_counter(), time.thread_time()
        ground(Inquiry(access, question["question"], timezone.localdate(), Level.INTERNAL), BUDGET)
        times.append(1000 * (time.perf_counter() - began))
        work.append(1000 * (time.thread_time() - worked))
    median, p95, cpu = statistics.median(times), np.percentile(times, 95), np.percentile(work, 95)
    return f"{len(tables)} tables: p50 {median:.0f} ms, p95 {p95:.0f} ms, p95 of CPU time {cpu:.0f} ms"


def main() -> None:
    if not DATA.exists():
        sys.exit(f"The public benchmarks are not in {DATA}.")
    questions = [question for suite in SUITES for question in lines(DATA / suite / "questions.jsonl")]
    by_id = {question["id"]: question for question in questions}
    translated = [by_id[each["id"]] | each for each in lines(DATA / "korean" / "translations.jsonl")]
    for model in sys.argv[1:] or ("none", MODEL):
        settings.STEWARD_EMBEDDING_MODEL = model
        print("Keywords only" if model == "none" else f"With {model}")
        print(f"  all gold tables in the top 5 / 10, {len(questions)} questions: {recall(questions)} (aim 91.2 / 97.1)")
        print(f"  the same for {len(translated)} questions in Korean: {recall(translated)} (aim 90 in the top 10)")
        print(f"  right Korean table first: {korean()} (aim 76)")
        print(f"  grounding over {grounding(questions)} (aim 50)", flush=True)


if __name__ == "__main__":
    main()
