"""Starts analyses, so many an hour for each service. The others wait in the database for their turn."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agent.incidents.models import Incident, Service
from catalog.errors import NotFound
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
