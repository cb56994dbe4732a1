"""Throwaway PostgreSQL and Redis servers, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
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


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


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


class Postgres:
    def __init__(self, port):
        self.port = port

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create(self, script=""):
        """Make a new database, run the script in it and return its URL."""
        name = f"db_{uuid.uuid4().hex[:12]}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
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
        server = Postgres(free_port())
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(server.port), "-k", "", *([] if durable else ["-F"])]
        with subprocess.Popen([initdb.with_name("postgres"), *options], **run) as process:
            try:
                wait_until(lambda: psycopg.connect(server.url()), errors=psycopg.OperationalError).close()
                yield server
            finally:
                process.send_signal(3)  # SIGQUIT: stop at once, whoever is connected


@contextmanager
def redis_server():
    port = free_port()
    command = [need("redis-server", "valkey-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            with redis.Redis("127.0.0.1", port) as client:
                wait_until(client.ping, errors=redis.ConnectionError)
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            process.terminate()
