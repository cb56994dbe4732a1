"""A fix in the approval queue: how it gets there, and what a decision on it sets off."""

import hashlib
from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.db.models.signals import post_delete
from django.utils import timezone
from django.utils.translation import gettext, gettext_lazy

from agent.incidents.delivery import outbox
from agent.incidents.intake import scrubbing, selectors
from agent.incidents.models import Fix, Incident
from agent.llm.judge import Judgement
from catalog.errors import Conflict
from governance import approvals
from governance.actors import Actor
from governance.models import ApprovalRequest, Role

KIND = "incident_fix"
Status = ApprovalRequest.Status


@transaction.atomic
def announce(actor: Actor, incident: Incident) -> None:
    """Put a saved analysis before its reviewers, in place of the one before. It calls no outside service."""
    withdraw(actor, incident)
    outbox.refresh_message(actor, incident)
    incident.fixes.update(current=False)
    if incident.edits:
        judgement = Judgement.model_validate(incident.judgement)
        shown = {
            "error": incident.title,
            "cause": incident.cause,
            "judgement": judgement.headline,
            "judge_reason": judgement.reason,
            "diff": incident.diff,
        }
        # The audit trail outlives the incident, so it gets what identifies the fix and none of its text.
        audited = {"commit": incident.commit, "diff_sha256": hashlib.sha256(incident.diff.encode()).hexdigest()}
        request = ApprovalRequest(kind=KIND, subject=str(incident), level=incident.service.level, after=audited)
        request.point_at(incident)
        approvals.propose(actor, request)
        request.after = shown
        request.save(update_fields=["after"])
        Fix.objects.create(request=request, incident=incident, edits=incident.edits)
    incident.status = Incident.Status.REVIEW if incident.edits else Incident.Status.ANALYSED
    incident.save(update_fields=["status"])


@transaction.atomic
def withdraw(actor: Actor, incident: Incident) -> None:
    """For an incident that is closed or analysed anew: take its fix out of review, and have Slack show it."""
    pending = ApprovalRequest.objects.filter(pk__in=incident.fixes.values("pk"), status=Status.PENDING)
    list(pending.select_for_update().values("pk"))  # first, as a decision locks it first
    if incident.status != Incident.Status.CLOSED:  # closing it does not take an acceptance back
        unfinished = incident.fixes.filter(state__in=[Fix.State.OPENING, Fix.State.FAILED])
        unfinished.update(state=Fix.State.DROPPED, due_at=None, error="")
    if incident.fixes.exists():
        outbox.refresh_message(actor, incident)
    approvals.close(actor, pending)


def current_fix(incident: Incident) -> Fix | None:
    return incident.fixes.filter(current=True).select_related("request").first()


def decision_of(incidents: Iterable[Incident]) -> dict[int, tuple[bool, str]]:
    """Whether each one's latest fix was accepted, and why. Those with no decision are left out."""
    decided = Fix.objects.filter(current=True, request__status__in=[Status.APPROVED, Status.REJECTED])
    found = decided.filter(incident__in=list(incidents)).select_related("request")
    return {fix.incident_id: (fix.accepted, scrubbing.scrub(fix.reason)) for fix in found}


def open_pull_request(actor: Actor, fix: Fix) -> None:
    """Have an accepted fix delivered, as a patch if its service is not on GitHub."""
    if fix.incident.service.github_repository:
        fix.state, fix.due_at = Fix.State.OPENING, timezone.now()
        outbox.start(actor, fix)
    else:
        fix.state = Fix.State.PATCH
    fix.tries, fix.error = 0, ""
    fix.save(update_fields=["state", "due_at", "tries", "error"])
    outbox.refresh_message(actor, fix.incident)


def _not_in_review() -> Conflict:
    return Conflict(gettext("This incident has been closed, or is being analysed again."), code="stale_request")


def _review(reviewer: Actor, request: ApprovalRequest, options: approvals.Options) -> approvals.Review:
    incident = request.fix.incident
    if incident.status != Incident.Status.REVIEW:
        raise _not_in_review()
    if not incident.service.github_repository:
        return approvals.Review([gettext("A patch to download from the incident's page.")])
    names = {"branch": request.fix.branch, "repository": incident.service.github_repository}
    return approvals.Review([gettext("The branch %(branch)s and a pull request in %(repository)s.") % names])


def _settle(request: ApprovalRequest, status: Incident.Status) -> bool:
    in_review = Incident.objects.filter(pk=request.fix.incident_id, status=Incident.Status.REVIEW)
    if incident := in_review.select_for_update(no_key=True).first():
        incident.settle(status)
    return incident is not None


def _accept(reviewer: Actor, request: ApprovalRequest, options: approvals.Options) -> None:
    if not _settle(request, Incident.Status.ACCEPTED):
        raise _not_in_review()
    open_pull_request(reviewer, request.fix)


def _reject(reviewer: Actor, request: ApprovalRequest) -> None:
    _settle(request, Incident.Status.REJECTED)
    outbox.refresh_message(reviewer, request.fix.incident)


def _reviewed_by(actor: Actor) -> Q:
    return Q(pk__in=Fix.objects.filter(incident__service__in=selectors.services_approved_by(actor)).values("pk"))


def _forget_request(instance: Fix, **signal: Any) -> None:
    """It holds the incident's error and code, so it goes when the incident does."""
    ApprovalRequest.objects.filter(pk=instance.pk).delete()


def register_kind() -> None:
    kind = approvals.Kind(
        name=KIND,
        label=gettext_lazy("Fix for an incident"),
        role=Role.USER,
        title=lambda request: gettext("Fix for the incident %(incident)s") % {"incident": request.subject},
        review=_review,
        apply=_accept,
        fields={
            "error": gettext_lazy("Error"),
            "cause": gettext_lazy("Cause"),
            "judgement": gettext_lazy("Judge's score"),
            "judge_reason": gettext_lazy("Judge's reason"),
        },
        reviewed_by=_reviewed_by,
        on_reject=_reject,
    )
    approvals.register(kind)
    post_delete.connect(_forget_request, Fix)
