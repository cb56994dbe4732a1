"""A server that has frozen, or has no connection to spare, on every network engine."""

import os
import signal
import socket
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from urllib.parse import urlsplit

import psycopg
import pytest

from catalog.cancellation import Cancellation
from catalog.engines import GuardedQuery, Limits, engine_for, supervision
from catalog.errors import Cancelled, TimedOut, Unavailable
from governance.sources.sampling import sample
from governance.workbench.marts.stores.postgresql import PostgreSQLStore
from tests.catalog.engines.databases import LIMITS, change, counting, create, run
from tests.support.programs import wait_until

SHORT = Limits(10, timeout=0.2)


class Relay:
    """Passes bytes to a server until it is frozen. Then it accepts connections and says nothing, as a stopped one."""

    def __init__(self, stack, port):
        self.flowing, self.held = threading.Event(), threading.Event()
        self.flowing.set()
        self._stack, self._target = stack, port
        self._listener = self._owned(socket.create_server(("127.0.0.1", 0)))
        self.port = self._listener.getsockname()[1]
        stack.callback(self.flowing.set)
        threading.Thread(target=self._accept, daemon=True).start()

    def _owned(self, end):
        self._stack.enter_context(end)
        self._stack.callback(self._shut, end)
        return end

    def _shut(self, end):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._owned(self._listener.accept()[0])
                server = self._owned(socket.create_connection(("127.0.0.1", self._target)))
                for ends in (client, server), (server, client):
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                if not self.flowing.is_set():
                    self.held.set()
                self.flowing.wait()
                target.sendall(data)
        self._shut(target)


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(supervision, "GRACE_SECONDS", 0.1)
    monkeypatch.setattr(supervision, "MAX_QUERIES", 2)


@pytest.fixture(params=["postgresql", "mysql", "trino"])
def relayed(request):
    url = create(request, request.param, "CREATE TABLE notes (note TEXT)")
    with ExitStack() as stack:
        relay = Relay(stack, port := urlsplit(url).port)
        relay.url = url.replace(f":{port}/", f":{relay.port}/")
        assert run(relay.url, "SELECT 1").rows == [[1]]
        yield relay


def test_a_frozen_server_times_out_more_queries_than_it_has_slots_and_is_used_once_it_thaws(relayed):
    relayed.flowing.clear()
    for _query in range(3):
        with pytest.raises(TimedOut, match=r"did not answer within 0\.2 seconds"):
            run(relayed.url, "SELECT 1", SHORT)
    with pytest.raises(TimedOut):
        engine_for(relayed.url).explain(GuardedQuery("SELECT 1"), SHORT, Cancellation())
    relayed.flowing.set()
    assert run(relayed.url, "SELECT 2").rows == [[2]]


def test_stop_ends_a_query_on_a_frozen_server(relayed):
    relayed.flowing.clear()
    cancellation = Cancellation()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, relayed.url, "SELECT 1", Limits(10, 3600), cancellation)
        assert relayed.held.wait(60)
        cancellation.request()
        assert isinstance(running.exception(60), Cancelled)


def test_a_stream_ends_when_its_server_freezes_midway(relayed):
    cancellation, query = Cancellation(), GuardedQuery(counting(relayed.url))
    with closing(engine_for(relayed.url).stream(query, Limits(2**40, 3600), cancellation)) as batches:
        next(batches)
        relayed.flowing.clear()
        threading.Timer(0.3, cancellation.request).start()
        with pytest.raises(Cancelled):
            list(batches)


def test_sync_and_sampling_give_up_on_a_frozen_server(relayed, monkeypatch):
    engine = engine_for(relayed.url)
    tables = engine.inspect().tables
    monkeypatch.setattr(supervision, "CHECK_LIMITS", SHORT)
    monkeypatch.setattr(supervision, "CATALOG_LIMITS", SHORT)
    monkeypatch.setattr("catalog.engines.sampling.SECONDS", 0.2)
    relayed.flowing.clear()
    with pytest.raises(Unavailable, match="did not answer"):
        engine.check()
    with pytest.raises(TimedOut):
        engine.inspect()
    with pytest.raises(Unavailable):  # and no column is masked for it
        sample(engine, tables, lambda *_column: True)


def test_oracle_that_never_answers_a_sign_in():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(TimedOut, match="did not answer"):
        run(f"oracle://me:secret@127.0.0.1:{silent.getsockname()[1]}/shop", "SELECT 1 FROM dual", SHORT)


def test_steward_hangs_up_on_a_stopped_postgresql_backend(postgres, monkeypatch):
    monkeypatch.setattr("catalog.engines.postgresql.connections.CANCEL_SECONDS", 0.1)
    url = postgres.create()
    [[backend]] = run(url, "SELECT pg_backend_pid()").rows
    before = set(threading.enumerate())
    os.kill(backend, signal.SIGSTOP)
    try:
        with pytest.raises(TimedOut):
            run(url, "SELECT 1", SHORT)
        wait_until(lambda: set(threading.enumerate()) <= before)
        assert run(url, "SELECT pg_backend_pid()").rows != [[backend]]
    finally:
        os.kill(backend, signal.SIGCONT)


@pytest.fixture(params=["postgresql", "mysql"])
def limited(request):
    """Gives the URL of an account that may have one connection, and a function that opens it from outside."""
    url, name = create(request, request.param), f"u{uuid.uuid4().hex[:8]}"
    if request.param == "postgresql":
        change(url, f"CREATE ROLE {name} LOGIN CONNECTION LIMIT 1")
        url = url.replace("postgres@", f"{name}@")
        return url, lambda: wait_until(lambda: psycopg.connect(url), errors=psycopg.OperationalError)
    import pymysql

    account, parts = f"{name}@'127.0.0.1'", urlsplit(url)
    change(url, f"CREATE USER {account} WITH MAX_USER_CONNECTIONS 1; GRANT SELECT ON {parts.path[1:]}.* TO {account}")
    reach = {"host": parts.hostname, "port": parts.port, "user": name}
    return url.replace("root@", f"{name}@"), lambda: wait_until(lambda: pymysql.connect(**reach), errors=pymysql.Error)


def test_queries_take_turns_at_a_connection_limit(limited):
    url, _connect = limited
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: run(url, f"SELECT {n}").rows, range(16))) == [[[n]] for n in range(16)]


def test_a_query_waits_for_another_clients_connection_until_its_limit_or_stop(limited):
    url, connect = limited
    cancellation = Cancellation()
    with ThreadPoolExecutor() as pool:
        with connect():
            waiting = pool.submit(run, url, "SELECT 1")
            with pytest.raises(Unavailable, match=r"No connection to the source came free in 1 seconds: .*connections"):
                run(url, "SELECT 1", Limits(10, 1))
            stopped = pool.submit(run, url, "SELECT 1", LIMITS, cancellation)
            cancellation.request()
            assert isinstance(stopped.exception(), Cancelled)
        assert waiting.result().rows == [[1]]


def test_an_idle_connection_is_given_up_for_other_clients(limited, monkeypatch):
    monkeypatch.setattr("catalog.engines.postgresql.connections.IDLE_SECONDS", 0.1)
    url, connect = limited
    run(url, "SELECT 1")
    with connect() as other, other.cursor() as cursor:
        cursor.execute("SELECT 1")
        assert cursor.fetchone() == (1,)


@pytest.mark.parametrize("relayed", ["postgresql"], indirect=True)
def test_stop_ends_a_write_to_a_frozen_mart_store(relayed):
    def write():
        with PostgreSQLStore.open(relayed.url, cancellation) as store:
            relayed.flowing.clear()
            store.begin_staging(["a"])

    cancellation = Cancellation()
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        assert relayed.held.wait(60)
        cancellation.request()
        assert isinstance(writing.exception(60), Cancelled)
