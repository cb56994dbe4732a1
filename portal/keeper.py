"""The thread that renews this process's leases, passes on stops, and now and then takes up what was dropped."""

import logging
import threading
import time

from django.conf import settings
from django.db import connection

from agent import actions, drafting, leases
from agent.incidents import analysis, delivery
from agent.incidents.intake import start_waiting
from agent.tasks import enqueue
from fewshot import cache
from governance.connections import release_connection
from governance.workbench import history, jobs, marts

logger = logging.getLogger(__name__)
WATCH_INTERVAL = 0.2  # seconds from pressing Stop, in any process, to the query being interrupted
TIDY_INTERVAL = 3600  # seconds


def start() -> None:
    threading.Thread(target=_keep, name="keeper", daemon=True).start()


def _keep() -> None:
    renew_at = tidy_at = 0.0
    while True:
        try:
            due = time.monotonic() >= renew_at
            leases.watch(renew=due)
            jobs.watch(renew=due)
            if due:
                renew_at = time.monotonic() + settings.STEWARD_LEASE_SECONDS / 5
                _chores()
            if time.monotonic() >= tidy_at:
                tidy_at = time.monotonic() + TIDY_INTERVAL
                history.discard_unlisted_jobs()
            release_connection()
        except Exception:
            logger.exception("Could not keep leases; trying again")
            connection.close()
            time.sleep(1)
        time.sleep(WATCH_INTERVAL)


def _chores() -> None:
    leases.sweep(enqueue)
    jobs.sweep()
    marts.close_lapsed()
    start_waiting()
    analysis.settle_abandoned()
    delivery.resume_due()
    actions.expire_actions()
    drafting.resume_stalled()
    cache.discard_ended()
