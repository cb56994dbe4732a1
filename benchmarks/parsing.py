"""Measures the question parser's CPU time with 1,000 metrics and dimensions: `python -m benchmarks.parsing`."""

import random
from datetime import date
from statistics import median, quantiles
from time import process_time

from benchmarks.reader import start

TABLES, EACH = 50, 10  # tables, and the metrics and the dimensions of each
QUESTIONS = [
    "{metric} by {dimension} in 2024",
    "top 3 {dimension}s by {metric} in each year",
    "how much did {metric} change from Q1 2024 to Q2 2024?",
    "which {dimension}s have {metric} over 50k",
    "share of {metric} by {dimension} excluding {value}",
    "2024년 {dimension}별 {metric} 상위 5개 보여줘",
    "{value} 빼고 월별 누적 {metric} 알려주세요",
    "지난달 {metric} 전년 동기 대비 얼마나 늘었어?",
]


def main() -> None:
    start()
    from agent.nlq.lexicon import lexicon_of
    from agent.nlq.resolver import read
    from agent.nlq.segmenter import MAX_LENGTH, Scanner
    from tests.agent.nlq.catalogs import access_to, dimension, metric, source, table

    chance, today = random.Random(1), date(2026, 7, 16)

    def name() -> str:
        return " ".join("".join(chance.choices("bdfgklmnprtv", k=6)) for _ in range(2))

    tables = [table(f"t{n}", "id:integer day:date amount:decimal kind") for n in range(TABLES)]
    metrics = [metric(each, name(), "SUM(amount)", date_column="day") for each in tables for _ in range(EACH)]
    dimensions = [dimension(each, name(), "kind", **{name(): ""}) for each in tables for _ in range(EACH)]
    overlapping = "|".join("가" * length for length in range(1, 9))
    more = [metric(tables[0], overlapping, "COUNT(*)")], [dimension(tables[0], overlapping, "kind")]
    lexicon = lexicon_of(access_to(source("s", tables, [], metrics + more[0], dimensions + more[1])), "")

    def timed(question: str) -> tuple[float, int]:
        began = process_time()
        readings = read(Scanner(question, lexicon, today), today).queries
        return (process_time() - began) * 1000, len(readings)

    runs = [
        timed(question.format(metric=m.name, dimension=d.name, value=next(iter(d.values))))
        for question in QUESTIONS
        for m, d in chance.sample(list(zip(metrics, dimensions, strict=True)), 100)
    ]
    times = [ms for ms, _count in runs]
    print(f"{sum(count == 1 for _ms, count in runs)} of {len(runs)} questions have one reading")
    print(f"median {median(times):.2f} ms, p95 {quantiles(times, n=20)[-1]:.2f} ms")
    worst = max(timed("가" * length)[0] for length in (16, 40, 120, 240, MAX_LENGTH))
    print(f"slowest question that segments in many ways, up to {MAX_LENGTH} characters: {worst:.0f} ms")


if __name__ == "__main__":
    main()
