"""Who may see a service's incidents, and who may approve its fixes."""

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from guardian.shortcuts import get_objects_for_user

from agent.incidents.models.incidents import Incident, Service
from catalog.errors import NotFound
from governance.actors import Actor
from governance.models import Role

SEE = "see_incidents"
APPROVE = "approve_fixes"


def _services(actor: Actor, *permissions: str) -> QuerySet[Service]:
    if actor.has_role(Role.ADMIN):
        return Service.objects.all()
    if not (actor.user.pk and actor.user.is_active):
        return Service.objects.none()
    cleared = Service.objects.filter(level__lte=actor.user.clearance)
    return get_objects_for_user(actor.user, permissions, cleared, any_perm=True, accept_global_perms=False)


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
