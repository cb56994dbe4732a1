"""What the benchmarks of speed share: a scripted model, a governed shop, and chats over the websocket."""

import asyncio
import itertools
import json
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from websockets.asyncio.client import ClientConnection, connect

from tests.support import shop
from tests.support.installation import Installation
from tests.support.model_server import ModelServer, Say, call
from tests.support.programs import postgres_server, redis_server

# The limit differs each time, so that no cache has seen the SQL.
QUERY = (
    "SELECT c.name, sum(o.amount) AS total FROM orders o JOIN customers c ON c.id = o.customer_id"
    " GROUP BY c.name LIMIT {}"
)
# By route. A question with a number of its own is never in the cache; number 0 is, once the model has answered it.
QUESTIONS = {
    "model": "Which customer buys the most, take {}?",
    "certified": "sales by region",
    "cache": "Which customer buys the most, take 0?",
}
TITLES = {"model": "two-call turn", "certified": "certified answer", "cache": "cached answer"}
PATIENCE = 120  # seconds after which a turn counts as lost
_LOG_IN = """
import json
from django.test import Client
from governance.actors import Actor
from governance.models import User
from governance.identity.api_tokens import create_token
browser = Client()
browser.force_login(User.objects.get(username="root"))
tokens = [create_token(Actor.operator(), user, "benchmark")[1] for user in User.objects.filter(groups__name="north")]
print(json.dumps([tokens, {name: cookie.value for name, cookie in browser.cookies.items()}]))
"""


class Model(ModelServer):
    """Calls the SQL tool and then answers, each after `seconds`."""

    seconds = 0.0

    def __init__(self) -> None:
        super().__init__()
        self._limits = itertools.count(10)
        self.http.socket.listen(1024)  # at the default of 5, the kernel drops most of a hundred connections

    def answer(self, request: dict[str, Any]) -> Say:
        time.sleep(self.seconds)
        if request["messages"][-1]["role"] == "tool":
            return Say("Ada buys the most.")
        offered = {tool["function"]["name"] for tool in request["tools"]}
        tool = "run_select_query" if "run_select_query" in offered else "run_sql"
        return call(tool, sql=QUERY.format(next(self._limits)))


class Chats:
    """Steward's websocket, with a user of its own for each chat."""

    def __init__(self, port: int, tokens: Sequence[str] = ()) -> None:
        self.port, self.tokens = port, tokens
        self._takes = itertools.count()

    def open(self, chat: int) -> connect:
        headers = {"Authorization": f"Bearer {self.tokens[chat]}"}
        return connect(f"ws://127.0.0.1:{self.port}/ws/chat/", additional_headers=headers, proxy=None)

    async def read_answer(self, socket: ClientConnection, route: str) -> None:
        while (frame := json.loads(await socket.recv()))["type"] != "done":
            assert frame["type"] != "error", frame
        turn = frame["turn"]
        assert (turn["status"], turn["route"], len(turn["results"])) == ("done", route, 1), turn

    def in_a_row(self, route: str, rounds: int, *, warm_up: int = 0) -> list[float]:
        """Return the seconds that each turn took, from the question to its last event."""

        async def chat() -> list[float]:
            async with self.open(0) as socket:
                return [await self._ask(socket, route) for _round in range(warm_up + rounds)]

        return asyncio.run(chat())[warm_up:]

    def at_once(self, chats: int) -> list[float]:
        """Ask the model one question in each. Those that fail are left out."""

        async def crowd() -> list[float | BaseException]:
            async with AsyncExitStack() as stack:
                sockets = [await stack.enter_async_context(self.open(chat)) for chat in range(chats)]
                return await asyncio.gather(*(self._ask(each, "model") for each in sockets), return_exceptions=True)

        return [seconds for seconds in asyncio.run(crowd()) if isinstance(seconds, float)]

    async def _ask(self, socket: ClientConnection, route: str) -> float:
        began = time.perf_counter()
        async with asyncio.timeout(PATIENCE):
            await socket.send(json.dumps({"message": QUESTIONS[route].format(next(self._takes))}))
            await self.read_answer(socket, route)
        return time.perf_counter() - began


@dataclass
class Shop:
    steward: Installation
    chats: Chats
    admin_cookies: dict[str, str]


@contextmanager
def governed_shop(home: str, *, users: int = 1, **variables: str) -> Iterator[Shop]:
    """Set up, but not yet served. Each user has a row filter, a hidden column and a mask."""
    with Installation(home, **variables) as steward:
        workspace = shop.workspace(shop.sqlite_url(steward.home / "shop.db"))
        workspace["users"] += [workspace["users"][0] | {"name": f"user{number}"} for number in range(1, users)]
        steward.apply(workspace)
        tokens, cookies = json.loads(steward.run("shell", "--no-imports", "--command", _LOG_IN).stdout)
        yield Shop(steward, Chats(steward.port, tokens), cookies)


def on_both_set_ups(measure: Callable[[str, dict[str, str]], None]) -> None:
    """`measure` is given each one's name and variables."""
    measure("Embedded", {})
    with postgres_server(durable=True) as postgres, redis_server() as redis_url:
        measure("PostgreSQL + Redis", {"DATABASE_URL": postgres.create(), "REDIS_URL": redis_url})


def p95(times: Sequence[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1]


def report(measure: str, figures: str, aim: str, *, met: bool) -> None:
    print(f"{measure:44} {figures:52} aim: {aim:22} {'met' if met else 'MISSED'}", flush=True)
