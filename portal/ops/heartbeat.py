"""Each process's heartbeat: what it runs, and what its machine lacks."""

import logging
import os
import socket
import threading
import time
import uuid
from datetime import timedelta

from django.conf import settings
from django.db import connection
from django.db.models import QuerySet
from django.db.models.functions import Now

from catalog.engines import ENGINES, engine_for
from catalog.engines.files import FileEngine
from catalog.models import Source
from catalog.search import embedding
from governance.models.operations import Heartbeat
from governance.workbench.jobs import AWAITED_QUEUE
from portal.runtime.workers import CHAT, JOBS

logger = logging.getLogger(__name__)
WEB, BEAT = "web", "beat"
ROLES = (WEB, CHAT, AWAITED_QUEUE, JOBS, BEAT)
INTERVAL = 5  # seconds
SILENCE = timedelta(seconds=30)  # after which a process counts as gone
_ID = uuid.uuid4()


def start(role: str) -> None:
    """`role` is the main thread's. Each other one has a thread of its name, and counts while that thread lives."""
    threading.Thread(target=_keep_beating, args=[role], name="pulse", daemon=True).start()


def living() -> QuerySet[Heartbeat]:
    return Heartbeat.objects.filter(seen_at__gte=Now() - SILENCE).order_by("name")


def await_web_on_sqlite() -> None:
    """A worker with a SQLite file of its own would take the web process's tasks from Redis, and drop them."""

    def alone() -> bool:
        return not any(WEB in process.roles for process in living())

    if connection.vendor == "sqlite" and alone():
        logger.warning(
            "Waiting for `steward serve` to run on %s. Without DATABASE_URL, all processes need one machine and one"
            " STEWARD_HOME.",
            connection.settings_dict["NAME"],
        )
        while alone():
            time.sleep(1)


def beat_once(role: str) -> None:
    running = {role, *(thread.name for thread in threading.enumerate())}
    state = {
        "name": f"{socket.gethostname()}:{os.getpid()}",
        "roles": [each for each in ROLES if each in running],
        "embeddings": _embeddings() if CHAT in running else "",
        "lacks": _missing_files() if running & set(ROLES) - {BEAT} else [],
        "seen_at": Now(),
    }
    if not Heartbeat.objects.filter(pk=_ID).update(**state):
        Heartbeat.objects.filter(seen_at__lt=Now() - SILENCE).delete()
        Heartbeat.objects.create(pk=_ID, **state)


def _keep_beating(role: str) -> None:
    pause = 1  # the pools are still starting at the first beat
    while True:
        try:
            beat_once(role)
        except Exception as error:
            logger.warning("Could not write this process's heartbeat: %s", error)
        connection.close()
        time.sleep(pause)
        pause = INTERVAL


def _embeddings() -> str:
    if settings.STEWARD_EMBEDDING_MODEL.casefold() == "none":
        return "off"
    embedder = embedding.embedder()
    return "failed" if embedder is None else "loaded" if embedder.loaded else "loading"


def _missing_files() -> list[int]:
    kinds = [name for name, engine in ENGINES.items() if issubclass(engine, FileEngine)]
    engines = {source.pk: engine_for(source.url) for source in Source.objects.filter(engine__in=kinds) if source.url}
    return [pk for pk, engine in engines.items() if not os.path.isfile(engine.location)]  # noqa: PTH113 - never raises
