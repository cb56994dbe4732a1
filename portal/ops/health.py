"""Health probes. Load balancers call by IP address, so this answers before the Host is checked."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, wait
from functools import cache
from typing import NamedTuple

from django.conf import settings
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import translation
from django.utils.translation import gettext as _

from catalog.errors import StewardError, Unavailable
from catalog.models import Revision
from governance.runtime import disk
from portal.http.errors import Handler
from portal.ops.prometheus import metrics

logger = logging.getLogger(__name__)


class Probe(NamedTuple):
    key: Hashable  # of what is asked. Only one question to it is open at a time, so those that hang do not pile up
    ask: Callable[[], object]
    keep: float = 0  # seconds for which its answer is used again


_asked: dict[Hashable, Future[tuple[str, float]]] = {}  # the fault, and until when that holds
_asking = threading.Lock()


def faults(probes: Sequence[Probe], seconds: float) -> list[str | None]:
    """For each probe: a sentence if it failed, an empty text if it passed, and None if it has not answered yet."""
    language = translation.get_language()
    with _asking:
        for key, answer in list(_asked.items()):
            if answer.done() and answer.result()[1] <= time.monotonic():
                del _asked[key]
        for probe in probes:
            if (probe.key, language) not in _asked:
                answer = _asked[probe.key, language] = Future()
                threading.Thread(target=_run, args=[probe, language, answer], name="probe", daemon=True).start()
        answers = [_asked[probe.key, language] for probe in probes]
    wait(answers, seconds)
    return [answer.result()[0] if answer.done() else None for answer in answers]


def _run(probe: Probe, language: str, answer: Future[tuple[str, float]]) -> None:
    fault = ""
    with translation.override(language):
        try:
            probe.ask()
        except StewardError as error:
            fault = error.message
        except Exception as error:  # each driver has its own, which may name hosts
            logger.warning("A check failed: %r", error)
            fault = _("It does not answer. The log has the cause.")
    answer.set_result((fault, time.monotonic() + probe.keep))
    connection.close()


PATIENCE = 3  # seconds
FAULTS = {
    "database": "The database does not answer.",
    "migrations": "The database lacks migrations that this version needs.",
    "disk": "The database's disk is full.",
    "redis": "Redis does not answer.",
}


def livez(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


def healthz(request: HttpRequest) -> JsonResponse:
    return _report(services())


def readyz(request: HttpRequest) -> JsonResponse:
    return _report([*services(), Probe("migrations", _require_migrations), room()])


PROBES: dict[str, Callable[[HttpRequest], HttpResponse]] = {
    "/livez": livez,
    "/healthz": healthz,
    "/readyz": readyz,
    "/metrics": metrics,
}


def answer_probes(get_response: Handler) -> Handler:
    return lambda request: PROBES.get(request.path_info, get_response)(request)


def services() -> list[Probe]:
    database = Probe("database", lambda: Revision.objects.exists())
    return [database, Probe("redis", _ping_redis)] if settings.REDIS_URL else [database]


def room() -> Probe:
    return Probe("disk", disk.probe, keep=0 if connection.vendor == "sqlite" else 5)  # asking a server costs a write


def _report(probes: list[Probe]) -> JsonResponse:
    passed = {str(probe.key): fault == "" for probe, fault in zip(probes, faults(probes, PATIENCE), strict=True)}
    if passed.get("disk") or not passed["database"]:
        passed.pop("disk", None)  # it is named only when it is the cause
    if failed := next((name for name in passed if not passed[name]), None):
        return JsonResponse({"code": "not_ready", "message": FAULTS[failed], "checks": passed}, status=503)
    return JsonResponse({"status": "ok"})


def _ping_redis() -> None:
    from redis import Redis  # slow to import, and no command needs it

    with Redis.from_url(settings.REDIS_URL, socket_timeout=2, socket_connect_timeout=2) as broker:
        broker.ping()


def _require_migrations() -> None:
    """Those of a newer version do no harm here: the old processes serve on while the new ones start."""
    if _needed_migrations() - MigrationRecorder(connection).applied_migrations().keys():
        raise Unavailable(FAULTS["migrations"])


@cache
def _needed_migrations() -> set[tuple[str, str]]:
    return set(MigrationLoader(None).graph.leaf_nodes())
