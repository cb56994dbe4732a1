"""Times embedded Steward beside Vanna 2, on the same database and the same model endpoint.

The peer has no login, SQL check, masking, audit or durable history.
"""

import json
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from websockets.asyncio.client import ClientConnection, connect

from benchmarks.chats import TITLES, Chats, Model, governed_shop, report
from tests.support.programs import free_port, wait_until

SCRIPT = Path(__file__).resolve().parents[2] / "shared" / "tools" / "vanna_peer.py"
REQUIREMENTS = ["vanna[fastapi,openai]==2.0.2", "websockets"]
CACHE = Path.home() / ".cache" / "steward-benchmarks"
WARM_UP, ROUNDS, BATCHES = 20, 50, 4
FEW = 10


class PeerChats(Chats):
    def open(self, chat: int) -> connect:
        # It answers no pings while it waits for the model.
        return connect(f"ws://127.0.0.1:{self.port}/api/vanna/v2/chat_websocket", proxy=None, ping_interval=None)

    async def read_answer(self, socket: ClientConnection, route: str) -> None:
        frames = []
        while json.loads(frame := await socket.recv()).get("type") != "completion":
            frames.append(str(frame))
        assert any("dataframe" in frame for frame in frames), frames


def install_peer(name: str, requirements: list[str]) -> Path:
    environment = CACHE / name
    python, done = environment / "bin" / "python", environment / "installed"
    if not done.exists():
        print(f"Installing the peer in {environment}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        done.touch()
    return python


@contextmanager
def peer_on(database: Path, model: Model) -> Iterator[Chats]:
    port = free_port()
    command = [
        install_peer("vanna-2.0.2", REQUIREMENTS),
        SCRIPT,
        database,
        "--model-url",
        model.url,
        "--port",
        str(port),
    ]
    # It prints a traceback whenever a client leaves.
    with subprocess.Popen(command, cwd=database.parent, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: socket.create_connection(("127.0.0.1", port)), errors=OSError).close()
            yield PeerChats(port)
        finally:
            process.kill()


def compare(measure: str, ours: list[float], theirs: list[float], aim: float) -> None:
    ratio = median(ours) / median(theirs)
    figures = f"{median(ours) * 1000:,.1f} ms against {median(theirs) * 1000:,.1f} ms: {ratio:.3f}x"
    report(measure, figures, f"<= {aim}x", met=ratio <= aim)


def measure(steward: Chats, peer: Chats, model: Model) -> None:
    ours, theirs = [], []
    for batch in range(BATCHES):  # by turns, so that a busy moment of the machine falls on both
        ours += steward.in_a_row("model", ROUNDS, warm_up=0 if batch else WARM_UP)
        theirs += peer.in_a_row("model", ROUNDS, warm_up=0 if batch else WARM_UP)
    compare("Two-call turn, instant model, p50", ours, theirs, 5)

    model.seconds = 1
    theirs = peer.in_a_row("model", 3)  # it has no other route
    for route in ("certified", "cache"):
        ours = steward.in_a_row(route, ROUNDS, warm_up=WARM_UP)
        compare(f"{TITLES[route].capitalize()}, model at 1 s, p50", ours, theirs, 0.02)

    ours, theirs = steward.at_once(FEW), peer.at_once(FEW)
    assert len(ours) == len(theirs) == FEW
    compare(f"{FEW} chats at once, model at 1 s, the last", [max(ours)], [max(theirs)], 0.15)


def main() -> None:
    if not SCRIPT.exists():
        print(f"Skipped: the peer's script is not at {SCRIPT}.")
        return
    with (
        tempfile.TemporaryDirectory() as home,
        Model() as model,
        governed_shop(home, users=FEW, **model.variables) as shop,
        peer_on(Path(home) / "shop.db", model) as peer,
    ):
        shop.steward.serve()
        measure(shop.chats, peer, model)


if __name__ == "__main__":
    main()
