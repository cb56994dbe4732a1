"""Times the embedded server from its command to the first page, and weighs it when idle. Linux only."""

import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx

from benchmarks.chats import Model, report
from tests.support.installation import Installation
from tests.support.programs import wait_until

RUNS = 3
SETTLE_SECONDS = 5  # the model's libraries are loaded in the background
AIM_SECONDS, AIM_MB = 5, 250


def start(home: Path, command: str, variables: dict[str, str], *, idle: float = 0) -> tuple[float, float]:
    """Return the seconds to the first page, and the resident megabytes `idle` seconds later."""
    with (
        Installation(home, **variables) as steward,
        httpx.Client(follow_redirects=True, timeout=120, trust_env=False) as browser,
    ):
        began = time.perf_counter()
        process = steward.start(command, "--port", str(steward.port))
        wait_until(lambda: socket.create_connection(("127.0.0.1", steward.port)), errors=OSError).close()
        browser.get(steward.url).raise_for_status()
        seconds = time.perf_counter() - began
        time.sleep(idle)
        children = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True).stdout.split()
        return seconds, resident(process.pid, "VmRSS") + sum(resident(pid, "RssAnon") for pid in children)


def resident(pid: int | str, field: str) -> float:
    (kilobytes,) = re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1024


def report_time(label: str, seconds: float) -> None:
    report(f"First page, {label}", f"{seconds:.1f} s", f"<= {AIM_SECONDS} s", met=seconds <= AIM_SECONDS)


def report_memory(label: str, megabytes: float) -> None:
    report(f"Idle memory, {label}", f"{megabytes:.0f} MB", f"<= {AIM_MB} MB", met=megabytes <= AIM_MB)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Model() as model:
        homes = [Path(folder, str(run)) for run in range(RUNS)]
        for label in ("a fresh home", "an existing home"):
            report_time(label, median(start(home, "serve", model.variables)[0] for home in homes))
        for label, variables in (("no model", {}), ("with a model", model.variables)):
            report_memory(label, start(homes[0], "serve", variables, idle=SETTLE_SECONDS)[1])
        for label in ("the demo's first start", "the demo's second start"):  # the first makes its data, in DuckDB
            seconds, megabytes = start(Path(folder, "demo"), "demo", model.variables, idle=SETTLE_SECONDS)
            report_time(label, seconds)
            report_memory(label, megabytes)


if __name__ == "__main__":
    main()
