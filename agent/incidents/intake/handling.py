"""What a service's approvers do with an incident, apart from deciding on its fix."""

from django.db import transaction
from django.utils.translation import gettext as _

from agent.incidents.delivery.review import withdraw
from agent.incidents.intake.queueing import JOB, start_analysis
from agent.incidents.intake.sight import get_incident, may_approve
from agent.incidents.models.incidents import Incident
from catalog.errors import Conflict, Refused
from governance import audit, pace
from governance.actors import Actor
from governance.models import ApprovalRequest
from governance.workbench import jobs
from governance.workbench.models.jobs import UNFINISHED

_RESET = ("status", "cause", "edits", "diff", "no_fix", "judgement", "steps", "settled_at", "late_count")


def analyse_again(actor: Actor, incident_id: int) -> Incident:
    """A fix that awaits review is withdrawn. The hourly cap is for what machines start, and holds no person up."""
    incident = _theirs(actor, incident_id)
    pace.count_call(actor)
    with transaction.atomic():
        if _lock(incident) or not incident.may_be_analysed:
            raise Conflict(_("This incident is being analysed, is closed, or has its pull request already."))
        Incident.objects.filter(pk=incident.pk).update(**{name: getattr(Incident(), name) for name in _RESET})
        start_analysis(actor, incident.pk)
        withdraw(actor, incident)
        change = {"before": {"status": incident.status}, "after": {"status": Incident.Status.NEW}}
        audit.record(actor, audit.Event.OBJECT_CHANGED, incident, source_id=None, **change)
    return get_incident(actor, incident_id)


@transaction.atomic
def close(actor: Actor, incident_id: int) -> Incident:
    """A fix that awaits review is withdrawn. The error's next report opens a new incident."""
    incident = _theirs(actor, incident_id)
    running = _lock(incident)
    if incident.status == Incident.Status.CLOSED:
        raise Conflict(_("This incident is closed already."))
    incident.settle(Incident.Status.CLOSED)
    withdraw(actor, incident)
    for job in running:
        jobs.stop(actor, job)
    audit.record(actor, audit.Event.INCIDENT_CLOSED, incident)
    return incident


def _theirs(actor: Actor, incident_id: int) -> Incident:
    incident = get_incident(actor, incident_id)
    if not may_approve(actor, incident.service):
        raise Refused(_("Only someone who approves this service's fixes can do that."))
    return incident


def _lock(incident: Incident) -> list[jobs.Job]:
    """Return its unfinished job. That and its requests are locked first, as the worker and a reviewer do."""
    running = list(jobs.Job.objects.filter(kind=JOB, key=incident.pk, status__in=UNFINISHED).select_for_update())
    list(ApprovalRequest.objects.filter(pk__in=incident.fixes.values("pk")).select_for_update())
    incident.refresh_from_db(from_queryset=Incident.objects.select_for_update(no_key=True))
    return running
