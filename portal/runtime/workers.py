"""Runs Celery's workers and beat, in a process of their own or inside the web server's."""

import gc
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from celery import beat
from celery.signals import worker_shutting_down
from celery.worker import consumer, state
from django.conf import settings
from django.db import connection

from agent import llm
from catalog.errors import StewardError
from catalog.search import embedding
from governance.workbench.jobs import AWAITED_QUEUE, leaving
from portal.runtime import scheduler
from portal.runtime.celery import app, make_app

logger = logging.getLogger(__name__)
CHAT, JOBS = "chat", "jobs"
RECONNECT_SECONDS = 3


class Consumer(consumer.Consumer):
    def ensure_connected(self, connection: Any) -> Any:
        """Celery's own pause between tries grows to 30 s, and has no setting."""
        return connection.ensure_connection(
            lambda error, _pause: logger.warning("The broker is down; trying again: %s", error),
            interval_max=RECONNECT_SECONDS,
            callback=state.maybe_shutdown,
        )


def _options(pool: str) -> dict[str, Any]:
    return {
        "queues": [app.conf.task_default_queue if pool == CHAT else pool],
        "concurrency": settings.STEWARD_WORKER_THREADS if pool == CHAT else settings.STEWARD_JOB_THREADS,
        "pool": "threads",
        "consumer_cls": Consumer,
        "prefetch_multiplier": 1,
        "without_gossip": True,
        "without_mingle": True,
        "without_heartbeat": True,
    }


def _in_thread(name: str, target: Callable[[], object]) -> None:
    threading.Thread(target=target, name=name, daemon=True).start()


def _prepare() -> None:
    scheduler.start()
    _in_thread("warm-up", _warm_up)
    # Every worker has a beat, so none is a single point of failure. The database lets only one start a given run.
    _in_thread("beat", beat.Service(app, scheduler_cls=beat.Scheduler).start)


def _warm_up() -> None:
    """Import the model's libraries now, so that the first question does not wait seconds for them."""
    with suppress(StewardError):
        if model := llm.active_model():
            import_module("agent.routes.model")
            import_module("agent.llm.providers").client_for(model)
    embedding.embedder()
    connection.close()
    gc.freeze()  # what is loaded by now stays for good, so collections need not walk it again


def _start_pool(pool: str) -> None:
    # An app consumes one set of queues, and a process has one event loop: another pool may need both.
    _in_thread(pool, make_app().WorkController(use_eventloop=False, **_options(pool)).start)


@worker_shutting_down.connect
def _hand_back_jobs(**signal: Any) -> None:
    """Turns are short, and may finish. A job could keep the process for an hour, so another worker starts it anew."""
    leaving.set()


def run_worker(only: str | None) -> None:
    _prepare()
    if only != CHAT:
        _start_pool(AWAITED_QUEUE)
    if only is None:
        _start_pool(JOBS)
    app.Worker(quiet=True, redirect_stdouts=False, **_options(only or CHAT)).start()


def start_beside_web_server() -> None:
    if settings.REDIS_URL:
        scheduler.start()  # so that turns and cards end even while no worker runs
        return
    _prepare()
    _start_pool(AWAITED_QUEUE)
    _start_pool(JOBS)
    _in_thread(CHAT, app.WorkController(**_options(CHAT)).start)
