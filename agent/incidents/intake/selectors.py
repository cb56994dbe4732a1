"""Who may see a service's incidents, and who may approve its fixes."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from guardian.shortcuts import get_objects_for_user

from agent.incidents.models import Incident, Service
from catalog.errors import NotFound
from governance.access import Clearance, Fingerprint, On
from governance.actors import Actor
from governance.models import Role

SEE = "see_incidents"
APPROVE = "approve_fixes"


def _services(actor: Actor, *permissions: str) -> QuerySet[Service]:
    if actor.has_role(Role.ADMIN):
        return Service.objects.all()
    if not (actor.user.pk and actor.user.is_active):
        return Service.objects.none()
    cleared = Service.objects.filter(Clearance.to_read(actor).covering())
    return get_objects_for_user(actor.user, list(permissions), cleared, any_perm=True, accept_global_perms=False)


def services_seen_by(actor: Actor) -> QuerySet[Service]:
    return _services(actor, SEE, APPROVE)


def services_approved_by(actor: Actor) -> QuerySet[Service]:
    return _services(actor, APPROVE)


def may_approve(actor: Actor, service: Service) -> bool:
    return services_approved_by(actor).filter(pk=service.pk).exists()


def visible(actor: Actor) -> QuerySet[Incident]:
    return Incident.objects.filter(service__in=services_seen_by(actor)).select_related("service")


def get_incident(actor: Actor, incident_id: int) -> Incident:
    if incident := visible(actor).filter(pk=incident_id).first():
        return incident
    raise NotFound(_("There is no such incident."))


def listed(actor: Actor, *, service: str = "", status: str = "", search: str = "") -> QuerySet[Incident]:
    """`status` may also be "open". The long texts are not loaded."""
    found = visible(actor).defer("trace", "cause", "edits", "diff", "steps")
    service, status, search = (text.replace("\0", "")[:200] for text in (service, status, search))
    if status == "open":
        found = found.exclude(status__in=[Incident.Status.ACCEPTED, Incident.Status.CLOSED])
    elif status:
        found = found.filter(status=status)
    if service:
        found = found.filter(service__name__iexact=service)
    return found.filter(Q(title__icontains=search) | Q(cause__icontains=search)) if search else found


def past_cases(incident: Incident) -> list[Incident]:
    """Those that still exist, the most similar first."""
    found = incident.service.incidents.in_bulk(incident.similar)
    return [found[pk] for pk in incident.similar if pk in found]


def fingerprint_of(actor: Actor, services: Iterable[Service]) -> Fingerprint:
    """For stored text that quotes their incidents. It stops matching when the actor may no longer see one of them."""
    return {On.SERVICE.key(service.pk, user=actor.user.pk): str(service.level) for service in services}


def still_sees(actor: Actor, service_id: int, level: str) -> bool:
    """A level that has been raised since may be above the ceiling of the model that reads the thread."""
    return services_seen_by(actor).filter(pk=service_id, level__lte=level).exists()
