"""Times whole turns over the websocket, with a model that answers at once and all governance on."""

import tempfile
from statistics import median

from benchmarks.chats import TITLES, Model, governed_shop, on_both_set_ups, p95, report

WARM_UP, ROUNDS = 20, 200
AIMS = {"model": 45, "certified": 25, "cache": 25}  # ms


def measure(label: str, variables: dict[str, str]) -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        Model() as model,
        governed_shop(home, **variables, **model.variables) as shop,
    ):
        if "REDIS_URL" in variables:
            shop.steward.start("worker")
        shop.steward.serve()
        for route, aim in AIMS.items():
            times = [seconds * 1000 for seconds in shop.chats.in_a_row(route, ROUNDS, warm_up=WARM_UP)]
            figures = f"p50 {median(times):.1f} ms, p95 {p95(times):.1f} ms"
            report(f"{label}, {TITLES[route]}", figures, f"p50 <= {aim} ms", met=median(times) <= aim)


if __name__ == "__main__":
    on_both_set_ups(measure)
