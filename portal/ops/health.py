"""What load balancers and monitors ask. They come by IP address, so this answers before the Host is checked."""

from collections.abc import Callable
from functools import cache

from django.conf import settings
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.http import HttpRequest, HttpResponse, JsonResponse

from catalog.errors import Unavailable
from catalog.models import Revision
from governance import disk
from portal.metrics import metrics
from portal.probing import Probe, faults
from portal.refusals import Handler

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
