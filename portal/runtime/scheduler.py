"""The threads that renew this process's leases, deliver stop requests, and requeue abandoned work."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db import connection

from agent.incidents.analysis.job import settle_abandoned
from agent.incidents.delivery import outbox as incident_outbox
from agent.incidents.intake.receiving import start_waiting
from agent.journal import leases
from agent.tasks import enqueue
from agent.turns import confirmations
from fewshot import sql_cache
from governance.runtime import disk
from governance.runtime.db import DATABASE_DOWN, release_connection, restarted_within
from governance.workbench import editor, jobs, marts
from governance.workbench.delivery import inbox, outbox

logger = logging.getLogger(__name__)
WATCH_INTERVAL = 0.2  # seconds from pressing Stop, in any process, to the query being interrupted
POOL_INTERVAL = 2  # seconds
TIDY_INTERVAL = 3600  # seconds
PERIODIC_TASKS = (
    disk.keep_reserve,
    marts.close_lapsed,
    start_waiting,
    settle_abandoned,
    incident_outbox.resume_due,
    outbox.resume_due,
    confirmations.expire_actions,
    sql_cache.discard_ended,
)


def start() -> None:
    """Leases have threads to themselves, so that a chore which waits for a lock or for Redis holds none up."""
    renewal = settings.STEWARD_LEASE_SECONDS / 5
    _repeat(WATCH_INTERVAL, _renewing(leases.watch, renewal))
    _repeat(WATCH_INTERVAL, _renewing(jobs.watch, renewal))
    _repeat(renewal, _sweep)
    _repeat(renewal, *PERIODIC_TASKS)
    _repeat(TIDY_INTERVAL, editor.discard_unlisted_jobs, inbox.discard_unused_content)
    if pool := getattr(connection, "pool", None):
        # After a restart every idle connection is dead, and a request would pause longer after each that it finds.
        _repeat(POOL_INTERVAL, pool.check)


def _repeat(seconds: float, *duties: Callable[[], object]) -> None:
    def keep() -> None:
        while True:
            do_each(*duties)
            time.sleep(seconds)

    threading.Thread(target=keep, name="keeper", daemon=True).start()


def do_each(*duties: Callable[[], object]) -> None:
    """One that fails every time does not keep the others from being done."""
    for duty in duties:
        try:
            duty()
            release_connection()
        except DATABASE_DOWN as error:
            logger.warning("The database is down; trying again: %s", error)
            connection.close()
        except Exception:
            logger.exception("A duty of the keeper failed; trying again")
            connection.close()


def _renewing(watch: Callable[..., None], seconds: float) -> Callable[[], None]:
    renew_at = 0.0

    def look() -> None:
        nonlocal renew_at
        due = time.monotonic() >= renew_at
        watch(renew=due)
        if due:
            renew_at = time.monotonic() + seconds

    return look


def _sweep() -> None:
    # Nobody could renew a lease while the database was down, so those who hold one get the time to.
    if not restarted_within(timedelta(seconds=settings.STEWARD_LEASE_SECONDS)):
        leases.sweep(enqueue)
        jobs.sweep()
