"""Times how long after a fault is over the turn that it interrupted ends, at the default lease."""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tests.support.faults import cluster, postgres_down, redis_down, web_killed, worker_killed
from tests.support.sockets import read_until, send


def measure(site: Any, fault: Any, outage: float) -> float:
    with ThreadPoolExecutor(20) as pool:  # fills the connection pools, as a working day does
        list(pool.map(lambda _: site.api.post("/ai/agent/chat", json={"message": "sales"}), range(20)))
    with site.socket() as socket:
        events = site.begin_turn(socket)
        with fault(site):
            site.gate.set()
            if fault is redis_down:  # which holds up only the turns that have not begun
                read_until(socket)
                send(socket, message="sales")
                events = read_until(socket, "accepted")
            time.sleep(outage)
        recovered = time.monotonic()
    assert site.rest_of(events)[-1]["turn"]["status"] == "done"
    return time.monotonic() - recovered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outage", type=float, default=5, help="seconds for which each fault lasts")
    outage = parser.parse_args().outage
    with tempfile.TemporaryDirectory() as home, cluster(home) as site:
        for fault in (postgres_down, redis_down, web_killed, worker_killed):
            print(f"{fault.__name__.replace('_', ' ')}: {measure(site, fault, outage):.1f} s", flush=True)


if __name__ == "__main__":
    main()
