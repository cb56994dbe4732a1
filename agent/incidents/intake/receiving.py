"""Finds the service that a webhook comes from, and counts its reports into incidents.

It starts a limited number of analyses an hour for each service. The other incidents wait in the database.
"""

import hashlib
import hmac
from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone, translation
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext as _

from agent.incidents.intake import grouping
from agent.incidents.intake.formats import Report
from agent.incidents.intake.grouping import Group, group_of
from agent.incidents.models import Incident, SeenEvent, Service
from catalog.errors import NotFound
from governance import audit
from governance.actors import Actor, EntryPoint
from governance.workbench import jobs

JOB = "incident"


def lock(service: Service) -> Service:
    """Whoever opens or starts its incidents holds this, so that two processes never both do."""
    without_secrets = Service.objects.only("name", "hourly_analyses")  # decrypting them would hold the lock longer
    if locked := without_secrets.select_for_update(no_key=True).filter(pk=service.pk).first():
        return locked
    raise NotFound(_("This service has been deleted."))


def start_analysis(actor: Actor, incident_id: int) -> None:
    Incident.objects.filter(pk=incident_id).update(queued_at=timezone.now())
    with translation.override(settings.LANGUAGE_CODE):  # it is written for all of the service's people
        jobs.start(actor, JOB, key=str(incident_id))


def start_within_cap(actor: Actor, service: Service) -> None:
    """Call it with the service locked. The most frequent errors go first."""
    for pk in (
        _waiting().filter(service=service).order_by("-count", "pk").values_list("pk", flat=True)[: _room(service)]
    ):
        start_analysis(actor, pk)


def start_waiting() -> None:
    """For any process to call now and then."""
    for service in Service.objects.filter(pk__in=_waiting().values("service")):
        if _room(service):
            with transaction.atomic():
                start_within_cap(Actor.operator(EntryPoint.WEBHOOK), lock(service))


def _waiting() -> QuerySet[Incident]:
    return Incident.objects.filter(queued_at=None, status=Incident.Status.NEW)


def _room(service: Service) -> int:
    started = service.incidents.filter(queued_at__gt=timezone.now() - timedelta(hours=1)).count()
    return max(service.hourly_analyses - started, 0)


QUIET = timedelta(hours=24)  # so long without the error, and an accepted fix is taken to be deployed
TIME_TO_DEPLOY = timedelta(days=7)
EVENT_MEMORY = timedelta(days=7)
SETTLED = (Incident.Status.ACCEPTED, Incident.Status.REJECTED, Incident.Status.CLOSED)


class Receipt(NamedTuple):
    counted: int
    incidents: list[int]


def service_with_secret(secret: str) -> Service | None:
    """Every service's secret is compared, so the time tells nothing about any."""
    given, services = _digest(secret), Service.objects.only("name", "webhook_secret")
    matching = [each for each in services if constant_time_compare(_digest(each.webhook_secret), given)]
    return matching[0] if matching and secret else None


def service_that_signed(name: str, body: bytes, signature: str) -> Service | None:
    service = Service.objects.filter(name=name.replace("\0", "")).only("name", "sentry_secret").first()
    secret = service.sentry_secret if service else ""
    expected = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return service if constant_time_compare(expected, signature) and secret else None


def receive(service: Service, reports: list[Report]) -> Receipt:
    """Store all of them or none. An analysis is only queued, so this never waits on a model or a repository."""
    grouped = cache(group_of)
    read = [(report.event_id and _digest(report.event_id), grouped(report.text)) for report in reports]
    if not read:
        return Receipt(0, [])
    with transaction.atomic():
        service, now, actor = lock(service), timezone.now(), Actor.operator(EntryPoint.WEBHOOK)
        seen = SeenEvent.objects.filter(service=service)
        ids = {event for event, _group in read if event}
        known = dict(seen.filter(digest__in=ids).values_list("digest", "incident")) if ids else {}
        events, groups = set(known), defaultdict(list)
        owners = grouping.owners(service, [group for _event, group in read])
        for event, group in read:
            if not event or event not in events:
                events.add(event)
                groups[owners.get(group.fingerprint, group.fingerprint)].append((event, group))

        stored = service.incidents.filter(fingerprint__in=groups).order_by("pk")
        latest = {
            each.fingerprint: each
            for each in stored.only("service", "fingerprint", "status", "settled_at", "last_seen")
        }
        counted = {
            key: _count(service, latest.get(key), same[0][1]._replace(fingerprint=key), len(same), now)
            for key, same in groups.items()
        }
        if SeenEvent.objects.bulk_create(
            SeenEvent(service=service, digest=event, incident=counted[key])
            for key, same in groups.items()
            for event, _group in same
            if event
        ):
            seen.filter(at__lt=now - EVENT_MEMORY).delete()
        if opened := [incident for key, incident in counted.items() if incident != latest.get(key)]:
            start_within_cap(actor, service)
        for incident in opened:
            audit.record(actor, audit.Event.INCIDENT_OPENED, incident, regression_of=incident.regression_of_id)
    return Receipt(sum(map(len, groups.values())), sorted({*known.values(), *(each.pk for each in counted.values())}))


def _count(service: Service, latest: Incident | None, group: Group, count: int, now: datetime) -> Incident:
    if latest is None or _has_come_back(latest, now):
        facts = {"fingerprint": group.fingerprint, "title": group.title, "trace": group.trace, "count": count}
        return Incident.objects.create(service=service, regression_of=latest, first_seen=now, last_seen=now, **facts)
    changes: dict[str, object] = {"count": F("count") + count, "last_seen": now}
    if latest.status in SETTLED:
        changes |= {"late_count": F("late_count") + count, "settled_at": latest.settled_at or now}
    Incident.objects.filter(pk=latest.pk).update(**changes)
    return latest


def _has_come_back(incident: Incident, now: datetime) -> bool:
    if incident.status == Incident.Status.ACCEPTED and incident.settled_at:
        silence = now - max(incident.last_seen, incident.settled_at)
        return silence >= QUIET or now - incident.settled_at >= TIME_TO_DEPLOY
    return incident.status == Incident.Status.CLOSED


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
