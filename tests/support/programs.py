"""Throwaway PostgreSQL, PgBouncer and Redis servers, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections import deque
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
import redis


def need(*names, also=()):
    """Return the path of the first program found. Without one the test is skipped, or fails in CI."""
    path = os.pathsep.join([os.environ["PATH"], *map(str, also)])
    for name in names:
        if found := shutil.which(name, path=path):
            return Path(found)
    if os.environ.get("CI"):
        pytest.fail(f"{names[0]} is not installed")
    return pytest.skip(f"{names[0]} is not installed")


_promised = deque(maxlen=100)


def free_port():
    """Not one of the last that were given out, whose server may be starting or stopped for now."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _promised:
            _promised.append(port)
            return port


def wait_until(condition, *, errors=(), seconds=60):
    """Return the condition's first true value. The limit only ends a hang: it is no measure of speed."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except errors:
            pass
        time.sleep(0.05)
    raise AssertionError(f"still false after {seconds} s")


class Server:
    """Runs within a `with` block, where it can be stopped and started again on its port."""

    def __init__(self, port, command, **options):
        self.port, self.command, self.options = port, command, options

    def start(self):
        self.process = subprocess.Popen(self.command, **self.options)
        try:
            self.wait_for_start()
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # at once, whoever is connected; the next start recovers as from a crash

    def wait_for_start(self):
        wait_until(lambda: psycopg.connect(self.url()), errors=psycopg.OperationalError).close()

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create(self, script=""):
        """Make a new database, run the script in it and return its URL."""
        name = f"db_{uuid.uuid4().hex[:12]}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            strategy = " STRATEGY FILE_COPY" * (connection.info.server_version >= 150000)  # a third quicker
            connection.execute(f"CREATE DATABASE {name}{strategy}")
        if script:
            with psycopg.connect(self.url(name)) as connection:
                connection.execute(script)
        return self.url(name)


@contextmanager
def postgres_server(*, durable=False):
    initdb = need("initdb", also=sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)).resolve()
    owner = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="steward-pg-") as folder:
        if owner:
            shutil.chown(folder, owner)
        run = {"user": owner, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        setup = ["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, *setup], check=True, **run)
        port = free_port()
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", *([] if durable else ["-F"])]
        with Postgres(port, [initdb.with_name("postgres"), *options], **run) as server:
            yield server


class PgBouncer(Server):
    stop_signal = signal.SIGKILL

    def wait_for_start(self):
        wait_until(lambda: socket.create_connection(("127.0.0.1", self.port)), errors=OSError).close()

    def pooled(self, url):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{url.rpartition('/')[2]}"


@contextmanager
def pgbouncer(postgres, pool_size=1):
    """In transaction mode, before every database of a server. With one connection, all clients share a session."""
    program, port = need("pgbouncer", also=["/usr/sbin"]), free_port()
    owner = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="steward-pgbouncer-") as folder:
        if owner:
            shutil.chown(folder, owner)
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = transaction\ndefault_pool_size = {pool_size}\nserver_round_robin = 1\n"
        )
        with PgBouncer(port, [program, "pgbouncer.ini"], user=owner, cwd=folder, stderr=subprocess.DEVNULL) as server:
            yield server


class Redis(Server):
    """It keeps nothing, so a restart loses every queued task."""

    stop_signal = signal.SIGKILL

    def __init__(self):
        port = free_port()
        command = [need("redis-server", "valkey-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        super().__init__(port, command, stdout=subprocess.DEVNULL)
        self.url = f"redis://127.0.0.1:{port}/0"

    def wait_for_start(self):
        with redis.Redis.from_url(self.url) as client:
            wait_until(client.ping, errors=redis.ConnectionError)


@contextmanager
def redis_server():
    with Redis() as server:
        yield server.url
