"""Preparing the database and serving."""

import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
from django.conf import settings
from django.core.management import CommandError, call_command
from django.core.management.base import OutputWrapper
from django.core.management.commands.migrate import Command as MigrateCommand
from django.db import OperationalError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from catalog.errors import Conflict
from governance.audit.secret_key import require_key
from governance.runtime.db import fetch
from portal.ops.backups import refuse_newer_database

MIGRATION_LOCK = 0x53544558  # any number but 0x53544557, which older versions left locked in a pooler's sessions
MAX_FRAME_BYTES = 2**20


class _Migrate(MigrateCommand):
    def migration_progress_callback(self, action: str, migration: Any = None, fake: bool = False) -> None:
        """Migrations share a transaction on PostgreSQL, where a table with checks still to run cannot be altered."""
        if action == "apply_success" and connection.in_atomic_block:
            connection.check_constraints()


def migrate(*, any_key: bool = False) -> None:
    """Bring the database up to date, and see that it is this secret key's. Processes that start together take turns."""
    try:
        with _migration_lock():
            executor = MigrationExecutor(connection)
            refuse_newer_database(executor.loader)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command(_Migrate(), verbosity=0, skip_checks=True)
            if not any_key:
                require_key()
    except Conflict as error:
        raise CommandError(error.message) from error
    except OperationalError as error:
        raise CommandError(f"Cannot use Steward's database; check DATABASE_URL. {error}") from error


@contextmanager
def _migration_lock() -> Iterator[None]:
    if connection.vendor != "postgresql":
        with FileLock(settings.STEWARD_HOME / "migrate.lock"):
            yield
        return
    with connection.wrap_database_errors:  # the pool would take half a minute to report a server that is down
        connection.Database.connect(**connection.get_connection_params()).close()  # type: ignore[attr-defined]
    # The lock and the work are one transaction. Behind a pooler a session's lock is never released, and the work
    # could wait for a connection that those who wait for the lock have taken.
    with transaction.atomic():
        fetch("SELECT pg_advisory_xact_lock(%s)", MIGRATION_LOCK)
        yield


def prepare_separate(name: str, output: OutputWrapper) -> None:
    """Get ready to run a worker or a beat in a process of its own."""
    from portal.ops import heartbeat  # slow to import, and most commands do without it

    if not settings.REDIS_URL:
        raise CommandError(f"A separate {name} needs REDIS_URL. Without it, `steward serve` runs its own.")
    migrate()
    heartbeat.await_web_on_sqlite()
    output.write(f"Steward's {name} is running (Ctrl-C stops it)")
    output.flush()


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port} ({error}). Choose another port with --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(listener: socket.socket) -> None:
    """Serve until interrupted, and then end the process."""
    from portal.asgi import application
    from portal.ops import heartbeat
    from portal.runtime.workers import start_beside_web_server

    start_beside_web_server()
    heartbeat.start(heartbeat.WEB)
    config = uvicorn.Config(
        application,
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,  # portal/ops/middleware.py reads them
        ws_max_size=MAX_FRAME_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=2,
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
    # Python would wait for the worker's threads. Their turns are stored, and continue at the next start.
    sys.stdout.flush()
    os._exit(0)
