"""Runs Celery workers, in a process of their own or inside the web server's."""

import gc
import threading
from contextlib import suppress
from importlib import import_module
from typing import Any

from django.conf import settings
from django.db import connection

from agent import actions, drafting, leases, llm
from agent.tasks import enqueue
from catalog.errors import StewardError
from catalog.search import embedding
from fewshot import cache
from portal.celery import app


def _options() -> dict[str, Any]:
    return {
        "pool": "threads",
        "concurrency": settings.STEWARD_WORKER_THREADS,
        "prefetch_multiplier": 1,
        "without_gossip": True,
        "without_mingle": True,
        "without_heartbeat": True,
    }


def _prepare() -> None:
    leases.start_keeper(_chores)
    threading.Thread(target=_warm_up, name="warm-up", daemon=True).start()


def _chores() -> None:
    leases.sweep(enqueue)
    actions.expire_actions()
    drafting.resume_stalled()
    cache.discard_ended()


def _warm_up() -> None:
    """Import the model's libraries now, so that the first question does not wait seconds for them."""
    with suppress(StewardError):
        if model := llm.active_model():
            import_module("agent.conversation")
            import_module("agent.llm.providers").client_for(model)
    embedding.embedder()
    connection.close()
    gc.freeze()  # what is loaded by now stays for good, so collections need not walk it again


def run_worker() -> None:
    _prepare()
    app.Worker(quiet=True, redirect_stdouts=False, **_options()).start()


def start_beside_web_server() -> None:
    if settings.REDIS_URL:
        leases.start_keeper(_chores)  # so that turns and cards end even while no worker runs
        return
    _prepare()
    threading.Thread(target=app.WorkController(**_options()).start, name="worker", daemon=True).start()
