"""Times whole turns over the websocket, with a model that answers at once and all governance on."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support import shop
from tests.support.installation import Installation
from tests.support.model_server import ModelServer, Say, sql
from tests.support.programs import postgres_server, redis_server
from tests.support.sockets import open_socket, read_until, send

WARM_UP, ROUNDS = 20, 200
QUERY = "SELECT c.name, sum(o.amount) AS total FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY c.name"
# A name, the question, its route, and the aim in ms. A question with a number of its own is never in the cache.
CASES = [
    ("certified answer", "sales by region", "certified", 25),
    ("two-call model turn", "Who buys the most, take {}?", "model", 45),
    ("cached answer", "Who buys the most, take 0?", "cache", 25),
]


def instant_model(request: dict[str, Any]) -> Say:
    return Say("Ada buys the most.") if request["messages"][-1]["role"] == "tool" else sql(QUERY)


@contextmanager
def embedded() -> Iterator[dict[str, str]]:
    yield {}


@contextmanager
def postgres_and_redis() -> Iterator[dict[str, str]]:
    with postgres_server(durable=True) as postgres, redis_server() as redis_url:
        yield {"DATABASE_URL": postgres.create(), "REDIS_URL": redis_url}


def measure(label: str, variables: dict[str, str]) -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        ModelServer(instant_model) as model,
        Installation(home, **variables, **model.variables) as steward,
    ):
        steward.apply(shop.workspace(shop.sqlite_url(Path(home) / "shop.db")))
        if "REDIS_URL" in variables:
            steward.start("worker")
        steward.serve()
        with open_socket(steward, steward.token("mina")) as socket:
            for name, message, route, aim in CASES:
                times = []
                for take in range(WARM_UP + ROUNDS):
                    began = time.perf_counter()
                    send(socket, message=message.format(take))
                    turn = read_until(socket)[-1]["turn"]
                    times.append((time.perf_counter() - began) * 1000)
                    assert (turn["status"], turn["route"], len(turn["results"])) == ("done", route, 1), turn
                cuts = statistics.quantiles(times[WARM_UP:], n=20)
                print(f"{label:20} {name:20} p50 {cuts[9]:5.1f} ms   p95 {cuts[18]:5.1f} ms   (aim: p50 <= {aim} ms)")


if __name__ == "__main__":
    for label, setup in (("embedded", embedded), ("PostgreSQL + Redis", postgres_and_redis)):
        with setup() as variables:
            measure(label, variables)
