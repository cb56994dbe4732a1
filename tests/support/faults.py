"""An installation to break, and work that stands still while it is broken."""

import threading
from contextlib import ExitStack, closing, contextmanager

import psycopg

from tests.support import shop
from tests.support.installation import Installation
from tests.support.model_server import ModelServer, Say, sql
from tests.support.programs import Redis, postgres_server, wait_until
from tests.support.sockets import open_socket, read_until, send

TOTAL = "SELECT sum(amount) AS total FROM orders"
ANSWER = "Let me see. The table has it."


class Site:
    """Its model answers by what it is sent, and not from a script, so a turn may be taken up any number of times."""

    def __init__(self, stack, home, source_url, **variables):
        self.source_url, self.gate, self.asked = source_url, threading.Event(), 0
        self.model = stack.enter_context(ModelServer(self._reply))
        self.steward = stack.enter_context(Installation(home, **self.model.variables, **variables).migrated())
        workspace = shop.workspace(source_url)
        workspace["users"][1]["role"] = "admin"
        self.steward.apply(workspace)
        self.worker = self.steward.start("worker") if "REDIS_URL" in variables else None
        self.web = self.steward.serve()
        self.token = self.steward.token("omar")
        self.api = stack.enter_context(self.steward.client(self.token))

    def _reply(self, request):
        if request["messages"][-1]["role"] != "tool":
            return sql(TOTAL)
        return Say("Let me see. The", hold=self.gate, rest=" table has it.")

    def socket(self):
        return open_socket(self.steward, self.token)

    def begin_turn(self, socket):
        """Return the events of a turn that has run its query, and is mid-sentence until `gate` is set."""
        self.gate, self.asked = threading.Event(), self.asked + 1
        send(socket, message=f"What do the orders come to? ({'i' * self.asked})")
        return read_until(socket, "text")

    def rest_of(self, events):
        with self.socket() as socket:
            send(socket, type="resume", turn_id=events[0]["turn_id"], after=events[-1]["seq"])
            return read_until(socket)

    def ended(self, job):
        def read():
            found = self.api.get(f"/jobs/{job['id']}").json()
            return found["status"] not in ("queued", "running") and found

        return wait_until(read, seconds=120)

    def records(self, event):
        return self.api.get("/audit", params={"event": event}).json()["count"]


@contextmanager
def cluster(home, **variables):
    """Web and worker on Redis and one PostgreSQL server, which holds the source and the marts too."""
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(postgres_server()), stack.enter_context(Redis())
        urls = {"DATABASE_URL": postgres.create(), "STEWARD_MART_URL": postgres.create(), "REDIS_URL": redis.url}
        site = Site(stack, home, postgres.create(shop.SCRIPT), **urls, **variables)
        site.postgres, site.redis, site.urls = postgres, redis, urls
        yield site


@contextmanager
def locked(url, table, mode):
    """Hold a lock. Gives a function that returns once somebody waits for it."""
    with closing(psycopg.connect(url)) as holder:
        holder.execute(f"LOCK TABLE {table} IN {mode} MODE")
        waiting = "SELECT count(*) FROM pg_locks WHERE relation = %s::regclass AND NOT granted"
        yield lambda: wait_until(lambda: holder.execute(waiting, [table]).fetchone()[0], seconds=120)


# Each fault lasts for its block.


@contextmanager
def worker_killed(site):
    site.worker.kill()
    site.worker.wait()
    try:
        yield
    finally:
        site.worker = site.steward.start("worker")


@contextmanager
def web_killed(site):
    site.web.kill()
    site.web.wait()
    try:
        yield
    finally:
        site.web = site.steward.serve()


@contextmanager
def _stopped(server):
    server.stop()
    try:
        yield
    finally:
        server.start()


def redis_down(site):
    return _stopped(site.redis)


def postgres_down(site):
    return _stopped(site.postgres)
