"""What approvers do with an incident and its fix. A decision names the fix that they saw, never just its incident."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from agent.incidents import edits
from agent.incidents.delivery import outbox, review
from agent.incidents.delivery.pull_requests import head_of, stale_message
from agent.incidents.delivery.review import withdraw
from agent.incidents.intake import selectors
from agent.incidents.intake.receiving import JOB, start_analysis
from agent.incidents.intake.selectors import get_incident, may_approve
from agent.incidents.models import Fix, Incident, Service, SlackMessage
from catalog.errors import Conflict, Invalid, NotFound, Refused
from governance import approvals, audit
from governance.actors import Actor
from governance.gateway import rate_limit
from governance.models import ApprovalRequest
from governance.workbench import jobs
from governance.workbench.models.jobs import UNFINISHED, Job


def visible_fixes(actor: Actor) -> QuerySet[Fix]:
    """Whoever sees an incident may know what became of its fixes."""
    found = Fix.objects.filter(incident__service__in=selectors.services_seen_by(actor))
    return found.select_related("request", "incident__service")


def get_fix(actor: Actor, fix_id: int) -> Fix:
    if fix := visible_fixes(actor).filter(pk=fix_id).first():
        return fix
    raise NotFound(_("There is no such request, or it is not yours to decide."))


def accept(actor: Actor, fix_id: int) -> None:
    approvals.approve(actor, _theirs(actor, fix_id).pk)


def reject(actor: Actor, fix_id: int, reason: str) -> None:
    if not reason.strip():
        raise _no_reason()
    approvals.reject(actor, _theirs(actor, fix_id).pk, reason)


@transaction.atomic
def reject_unexplained(actor: Actor, fix_id: int) -> None:
    """For a button that cannot insist on a reason. `explain` adds one."""
    approvals.reject(actor, _theirs(actor, fix_id).pk, _("No reason was given."))
    Fix.objects.filter(pk=fix_id).update(unexplained=True)


@transaction.atomic
def explain(actor: Actor, fix_id: int, reason: str) -> None:
    fix = _theirs(actor, fix_id)
    if not (reason := approvals.checked_reason(reason.strip())):
        raise _no_reason()
    if fix.request.reviewer not in ("", actor.user.username):
        raise Refused(_("Only the person who decided can give their reason."))
    if not Fix.objects.filter(pk=fix.pk, unexplained=True).update(unexplained=False):
        raise Conflict(_("This fix is not waiting for a reason."), code="already_explained")
    fix.request.decision_reason = reason
    fix.request.save(update_fields=["decision_reason"])
    outbox.refresh_message(actor, fix.incident)
    audit.record(actor, audit.Event.OBJECT_CHANGED, fix.request, before={"reason": ""}, after={"reason": reason})


@transaction.atomic
def try_again(actor: Actor, fix_id: int) -> None:
    """Start the pull request again after it failed."""
    fix = _theirs(actor, fix_id)
    failed = Fix.objects.select_for_update().filter(pk=fix.pk, state=Fix.State.FAILED)
    if not failed.values("pk"):
        raise Conflict(_("Only a pull request that has failed can be tried again."), code="not_failed")
    review.open_pull_request(actor, fix)
    audit.record(actor, audit.Event.OBJECT_CHANGED, fix.request, before={"state": "failed"}, after={"state": fix.state})


@transaction.atomic
def send_again(actor: Actor, incident_id: int) -> None:
    """Try Slack again now, after it failed."""
    incident = selectors.get_incident(actor, incident_id)
    _require_approver(actor, incident.service)
    if not SlackMessage.objects.filter(incident=incident).exclude(error="").update(error=""):
        raise Conflict(_("Sending this incident to Slack has not failed."), code="not_failed")
    outbox.refresh_message(actor, incident)


def patch_of(actor: Actor, fix_id: int) -> tuple[str, str]:
    """Return a file name, and the patch for the branch's head. Its context is unfiltered code: approvers only."""
    fix = _theirs(actor, fix_id)
    if not fix.accepted:
        raise Conflict(_("A fix has a patch once it is accepted."), code="not_accepted")
    service = fix.incident.service
    tree = head_of(service)
    try:
        text = edits.patch(tree, fix.edits)
    except (Invalid, NotFound) as error:
        message = stale_message(service.branch)
        Fix.objects.filter(pk=fix.pk, state=Fix.State.PATCH).update(state=Fix.State.STALE, error=message)
        raise Conflict(message, code="stale_fix") from error
    audit.record(actor, audit.Event.PATCH_DOWNLOADED, fix.incident, fix=fix.pk, commit=tree.commit)
    return f"steward-fix-{fix.incident_id}.patch", text


def _theirs(actor: Actor, fix_id: int) -> Fix:
    fix = get_fix(actor, fix_id)
    _require_approver(actor, fix.incident.service)
    return fix


def _require_approver(actor: Actor, service: Service) -> None:
    if not selectors.may_approve(actor, service):
        raise Refused(_("Only those who may approve this service's fixes can do that."))


def _no_reason() -> Invalid:
    return Invalid(_("Give a reason for rejecting. Later analyses learn from it."), code="reason_required")


_RESET = ("status", "cause", "edits", "diff", "no_fix", "judgement", "steps", "settled_at", "late_count")


def analyse_again(actor: Actor, incident_id: int) -> Incident:
    """A fix that awaits review is withdrawn. The hourly cap is for what machines start, and holds no person up."""
    incident = _their_incident(actor, incident_id)
    rate_limit.count_call(actor)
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
    incident = _their_incident(actor, incident_id)
    running = _lock(incident)
    if incident.status == Incident.Status.CLOSED:
        raise Conflict(_("This incident is closed already."))
    incident.settle(Incident.Status.CLOSED)
    withdraw(actor, incident)
    for job in running:
        jobs.stop(actor, job)
    audit.record(actor, audit.Event.INCIDENT_CLOSED, incident)
    return incident


def _their_incident(actor: Actor, incident_id: int) -> Incident:
    incident = get_incident(actor, incident_id)
    if not may_approve(actor, incident.service):
        raise Refused(_("Only someone who approves this service's fixes can do that."))
    return incident


def _lock(incident: Incident) -> list[Job]:
    """Return its unfinished job. That and its requests are locked first, as the worker and a reviewer do."""
    running = list(Job.objects.filter(kind=JOB, key=incident.pk, status__in=UNFINISHED).select_for_update())
    list(ApprovalRequest.objects.filter(pk__in=incident.fixes.values("pk")).select_for_update())
    incident.refresh_from_db(from_queryset=Incident.objects.select_for_update(no_key=True))
    return running
