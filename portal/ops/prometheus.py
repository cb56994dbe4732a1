"""Prometheus metrics. They are read from the database, so every web process gives those of the whole installation."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import product
from math import ceil
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db.models import Count, Min, QuerySet, Sum
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from agent.models import ModelUse, Turn
from governance.audit import Event
from governance.models import AuditHead, AuditRecord
from governance.workbench.models.jobs import UNFINISHED, Job
from portal.http.authentication import bearer_secret
from portal.ops import heartbeat

if TYPE_CHECKING:
    from prometheus_client import Metric

RECENT = timedelta(minutes=5)
ENDINGS = (Turn.Status.DONE, Turn.Status.FAILED, Turn.Status.CANCELLED)
PERCENTILES = (50, 95, 100)


def metrics(request: HttpRequest) -> HttpResponse:
    secret = bearer_secret(request.headers.get("Authorization", ""))
    if not (secret and constant_time_compare(secret, settings.STEWARD_METRICS_TOKEN)):
        error = {"code": "not_authenticated", "message": "Send STEWARD_METRICS_TOKEN as Authorization: Bearer."}
        return JsonResponse(error, status=401, headers={"WWW-Authenticate": "Bearer"})
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

    return HttpResponse(generate_latest(_Installation()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Installation:
    """Retention removes rows, so their counts would be no counters. Rates are given for the last five minutes."""

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily

        now = timezone.now()
        roles = Counter(role for process in heartbeat.living() for role in process.roles)
        yield _gauge("processes", "Living processes.", ["role"], {(role,): roles[role] for role in heartbeat.ROLES})
        yield from _waiting(now)
        yield from _recent_turns(now - RECENT)

        spent = ModelUse.objects.filter(at__gte=now - RECENT).aggregate(
            input=Sum("input_tokens", default=0), output=Sum("output_tokens", default=0)
        )
        tokens = {(direction,): count for direction, count in spent.items()}
        yield _gauge("recent_model_tokens", "Tokens in the last five minutes.", ["direction"], tokens)
        # Counted here: asked to group, SQLite walks the whole index of events instead of five minutes of time.
        counts = Counter(AuditRecord.objects.filter(at__gte=now - RECENT).order_by().values_list("event", flat=True))
        events = {(event,): counts[event] for event in Event.values}
        yield _gauge("recent_audit_events", "Audit records of the last five minutes.", ["event"], events)
        head = AuditHead.objects.values_list("number", flat=True).first() or 0
        yield CounterMetricFamily("steward_audit_records", "Audit records ever written.", head)


def _waiting(now: datetime) -> Iterator["Metric"]:
    turns, jobs = Turn.objects.filter(status=Turn.Status.RUNNING), Job.objects.filter(status__in=UNFINISHED)
    queues: dict[str, tuple[QuerySet[Any], QuerySet[Any]]] = {
        "turn": (turns, turns.filter(starts=0)),
        "job": (jobs, jobs.filter(status=Job.Status.QUEUED)),
    }
    work, waits = {}, {}
    for kind, (unfinished, queued) in queues.items():
        found = queued.aggregate(count=Count("*"), oldest=Min("created_at"))
        work[kind, "queued"], work[kind, "running"] = found["count"], max(unfinished.count() - found["count"], 0)
        waits[kind,] = (now - (found["oldest"] or now)).total_seconds()
    yield _gauge("work", "Unfinished turns and jobs.", ["kind", "state"], work)
    yield _gauge("oldest_queued_seconds", "The age of the oldest that no worker has taken.", ["kind"], waits)


def _recent_turns(since: datetime) -> Iterator["Metric"]:
    ended = Turn.objects.filter(finished_at__gte=since, results_removed=False)  # the second is the index's condition
    turns = list(ended.order_by().values_list("route", "status", "created_at", "finished_at"))
    counts = Counter(turn[:2] for turn in turns)
    outcomes = {labels: counts[labels] for labels in product(Turn.Route.values, ENDINGS)}
    yield _gauge("recent_turns", "Turns that ended in the last five minutes.", ["route", "status"], outcomes)
    times: dict[tuple[str, int], float] = {}
    for route in Turn.Route.values:
        if seconds := sorted((end - start).total_seconds() for way, _, start, end in turns if way == route and end):
            times |= {(route, rank): seconds[ceil(rank * len(seconds) / 100) - 1] for rank in PERCENTILES}
    yield _gauge("recent_turn_seconds", "How long those took.", ["route", "percentile"], times)


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> "Metric":
    from prometheus_client.core import GaugeMetricFamily

    family = GaugeMetricFamily(f"steward_{name}", meaning, labels=labels)
    for key, value in values.items():
        family.add_metric(list(map(str, key)), value)
    return family
