"""Times a hundred users who ask at the same moment, with a model that takes a second for each of its two calls."""

import tempfile
from statistics import median

from benchmarks.chats import Model, governed_shop, on_both_set_ups, p95, report

USERS, WARM_UP, WORKERS = 100, 20, 2
AIM = 4  # seconds, which is twice the model's own time


def measure(label: str, variables: dict[str, str]) -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        Model() as model,
        governed_shop(home, users=USERS, **variables, **model.variables) as shop,
    ):
        for _worker in range(WORKERS if "REDIS_URL" in variables else 0):
            shop.steward.start("worker")
        shop.steward.serve()
        shop.chats.in_a_row("model", WARM_UP)
        model.seconds = 1
        for crowd in ("first", "second"):  # the first also starts threads and opens connections
            times = shop.chats.at_once(USERS)
            figures = f"{USERS - len(times)} lost, p50 {median(times):.2f} s, p95 {p95(times):.2f} s"
            met = len(times) == USERS and p95(times) <= AIM
            report(f"{label}, {crowd} {USERS} at once", figures, f"0 lost, p95 <= {AIM} s", met=met)


if __name__ == "__main__":
    on_both_set_ups(measure)
