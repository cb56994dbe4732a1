"""A request is submitted, and then approved, rejected or withdrawn, once."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Invalid, NotFound
from governance import audit
from governance.actors import Actor, inactive_account
from governance.approvals.reviewers import mine, require_approvable, reviewable
from governance.curation import as_invalid
from governance.models import ApprovalRequest, User
from governance.models.approvals import REASON_CHARS

Status = ApprovalRequest.Status
MAX_PENDING = 100  # for each requester
_EVENTS = {
    Status.APPROVED: audit.Event.APPROVAL_GRANTED,
    Status.REJECTED: audit.Event.APPROVAL_REJECTED,
    Status.WITHDRAWN: audit.Event.APPROVAL_WITHDRAWN,
}

submitted = Signal()  # sent with `actor` and `request` once it is queued, inside that transaction
decided = Signal()  # sent with `request` once it is approved or rejected, inside that transaction


@transaction.atomic
def submit(actor: Actor, request: ApprovalRequest) -> ApprovalRequest:
    """Queue an unsaved request, which its kind's own service has filled in and checked."""
    request.reason = checked_reason(request.reason)
    # The lock makes a double click one request.
    if not User.objects.select_for_update(no_key=True).filter(pk=actor.user.pk, is_active=True):
        raise inactive_account()
    if any(_contents(earlier) == _contents(request) for earlier in mine(actor).filter(status=Status.PENDING)):
        raise Conflict(_("You have asked for this already, and it is waiting for review."), code="already_requested")
    require_room(actor)
    request.requester = actor.user
    return propose(actor, request)


def require_room(actor: Actor) -> None:
    if mine(actor).filter(status=Status.PENDING).count() >= MAX_PENDING:
        message = _("You have %(limit)d requests waiting for review. Withdraw one, or wait for a decision.")
        raise Conflict(message % {"limit": MAX_PENDING}, code="too_many_requests")


@transaction.atomic
def propose(actor: Actor, request: ApprovalRequest) -> ApprovalRequest:
    """Queue what Steward itself came up with, which has no requester. What a person asks for goes through `submit`."""
    request.request_id = actor.request_id
    request.save()
    details = {"kind": request.kind, "reason": request.reason, "before": request.before, "after": request.after}
    # With no source, only admins read the record: it can hold what is above a steward's clearance.
    audit.record(actor, audit.Event.APPROVAL_REQUESTED, request, **details)
    submitted.send(ApprovalRequest, actor=actor, request=request)
    return request


def approve(actor: Actor, pk: int, reason: str = "", options: Mapping[str, Any] | None = None) -> ApprovalRequest:
    """Carry it out as the reviewer. If that fails, it stays pending. Call it outside any transaction."""
    reason = checked_reason(reason)
    request = _pending(reviewable(actor), pk)
    if request.rules.trial:
        require_approvable(actor, request)
        request.rules.trial(actor, request)
    with transaction.atomic():
        request = _lock_pending(reviewable(actor), pk)
        require_approvable(actor, request)
        request.decision_reason = reason
        with as_invalid():
            made = request.rules.apply(actor, request, request.rules.read_options(options))
        if made:
            request.point_at(made)
        request.self_approved = request.requester == actor.user
        return _decide(actor, request, Status.APPROVED, reason)


@transaction.atomic
def reject(actor: Actor, pk: int, reason: str) -> ApprovalRequest:
    request = _lock_pending(reviewable(actor), pk)
    if not (reason := checked_reason(reason)):
        raise Invalid(_("Give a reason for rejecting. The requester will read it."), code="reason_required")
    if request.rules.on_reject:
        request.rules.on_reject(actor, request)
    return _decide(actor, request, Status.REJECTED, reason)


@transaction.atomic
def withdraw(actor: Actor, pk: int) -> ApprovalRequest:
    return _close(actor, _lock_pending(mine(actor), pk), Status.WITHDRAWN)


def close(actor: Actor, requests: QuerySet[ApprovalRequest]) -> None:
    """Withdraw pending requests, whoever made them, for a service that has just changed what they are about."""
    for request in requests.select_for_update().filter(status=Status.PENDING):
        _close(actor, request, Status.WITHDRAWN)


def _contents(request: ApprovalRequest) -> tuple[object, ...]:
    return request.kind, request.object_id, request.payload, request.before


def checked_reason(reason: str) -> str:
    if len(reason) > REASON_CHARS or "\0" in reason:
        raise Invalid(_("A reason is plain text of at most %(limit)d characters.") % {"limit": REASON_CHARS})
    return reason.strip()


def _lock_pending(among: QuerySet[ApprovalRequest], pk: int) -> ApprovalRequest:
    return _pending(among.select_for_update(of=["self"]), pk)


def _pending(among: QuerySet[ApprovalRequest], pk: int) -> ApprovalRequest:
    request = among.filter(pk=pk).first()
    if request is None:
        raise NotFound(_("There is no such request, or it is not yours to decide."))
    if not request.pending:
        message = _("This request is closed already. Its status is “%(status)s”.")
        raise Conflict(message % {"status": request.get_status_display()}, code="already_decided")
    return request


def _decide(actor: Actor, request: ApprovalRequest, status: Status, reason: str) -> ApprovalRequest:
    request.reviewer, request.decision_reason = actor.user.username, reason
    decided.send(ApprovalRequest, request=_close(actor, request, status))
    return request


def _close(actor: Actor, request: ApprovalRequest, status: Status) -> ApprovalRequest:
    request.status, request.decided_at = status, timezone.now()
    request.save()
    audit.record(
        actor,
        _EVENTS[status],
        request,
        kind=request.kind,
        requester=request.requester_name,
        reason=request.decision_reason,
        self_approved=request.self_approved,
    )
    return request
