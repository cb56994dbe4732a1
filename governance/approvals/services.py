"""Who sees and reviews a request, and how it is submitted and then approved, rejected or withdrawn, once."""

import copy
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Invalid, NotFound, Refused, StewardError
from governance import audit
from governance.access.clearance import stewarded_by
from governance.access.quoting import Redactor, without, words_of
from governance.actors import Actor, inactive_account
from governance.approvals.kinds import KINDS, Review, kind_of
from governance.curation import as_invalid
from governance.models import ApprovalRequest, Role, User
from governance.models.approvals import REASON_CHARS


def mine(actor: Actor) -> QuerySet[ApprovalRequest]:
    # The operator has no id, and what nobody asked for is not theirs.
    return ApprovalRequest.objects.filter(requester=actor.user.pk, requester__isnull=False)


def reviewable(actor: Actor) -> QuerySet[ApprovalRequest]:
    """Pending and decided ones alike."""
    kinds = [kind for kind in KINDS.values() if actor.has_role(kind.role)]
    theirs = Q(kind__in=[kind.name for kind in kinds if not kind.reviewed_by])
    if not actor.has_role(Role.ADMIN):
        theirs &= stewarded_by(actor, or_no_source=True)
    for kind in kinds:
        if kind.reviewed_by:
            theirs |= Q(kind.reviewed_by(actor), kind=kind.name)
    return ApprovalRequest.objects.filter(theirs)


def as_shown(actor: Actor, requests: Iterable[ApprovalRequest]) -> list[ApprovalRequest]:
    """For display. A copy stands in for each request whose SQL has constants that the actor may not read."""
    redactor, shown = Redactor(actor), []
    for request in requests:
        sql, source = request.after.get("sql"), redactor.source(request.source_id)
        if sql and request.requester_id != actor.user.pk and (bare := redactor.sql(sql, source)) != sql:
            withheld = partial(without, words_of(sql) - words_of(bare))
            request = copy.copy(request)
            request.after = request.after | {"sql": bare}
            request.after |= {key: withheld(request.after[key]) for key in ("question", "note") if key in request.after}
            request.reason, request.decision_reason = withheld(request.reason), withheld(request.decision_reason)
            if "question" in request.after:
                request.subject = withheld(request.subject)
        shown.append(request)
    return shown


def count_waiting(actor: Actor) -> int:
    """Count those that wait for this person, which their own do only if nobody else can review them."""
    pending = reviewable(actor).filter(status=ApprovalRequest.Status.PENDING)
    own = set(pending.filter(requester=actor.user.pk).values_list("pk", flat=True))
    return pending.exclude(requester=actor.user.pk).count() + len(_left_to(actor, own))


def review(actor: Actor, request: ApprovalRequest, options: Mapping[str, Any] | None = None) -> Review:
    """Say what approving a pending request would do. It is for one of `reviewable(actor)` only."""
    try:
        with as_invalid():
            require_approvable(actor, request)
            return kind_of(request).review(actor, request, kind_of(request).read_options(options))
    except StewardError as error:
        return Review(obstacle=error.message)


def require_approvable(actor: Actor, request: ApprovalRequest) -> None:
    if request.requester is None:
        return
    if request.requester_id == actor.user.pk and not _left_to(actor, {request.pk}):
        raise Refused(_("This is your own request, so another reviewer has to approve it."), code="own_request")
    if not request.requester.is_active:
        raise Conflict(_("The requester's account is no longer active. Reject the request."), code="inactive_requester")


def _left_to(actor: Actor, requests: set[int]) -> set[int]:
    """Those of the requests that nobody else can review."""
    others = User.objects.filter(is_active=True).exclude(role=Role.USER).exclude(pk=actor.user.pk)
    for user in others if requests else ():
        theirs = reviewable(Actor(user, actor.entry_point)).filter(pk__in=requests)
        if not (requests := requests.difference(theirs.values_list("pk", flat=True))):
            break
    return requests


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
    if trial := kind_of(request).trial:
        require_approvable(actor, request)
        trial(actor, request)
    with transaction.atomic():
        request = _lock_pending(reviewable(actor), pk)
        require_approvable(actor, request)
        request.decision_reason = reason
        with as_invalid():
            made = kind_of(request).apply(actor, request, kind_of(request).read_options(options))
        if made:
            request.point_at(made)
        request.self_approved = request.requester == actor.user
        return _decide(actor, request, Status.APPROVED, reason)


@transaction.atomic
def reject(actor: Actor, pk: int, reason: str) -> ApprovalRequest:
    request = _lock_pending(reviewable(actor), pk)
    if not (reason := checked_reason(reason)):
        raise Invalid(_("Give a reason for rejecting. The requester will read it."), code="reason_required")
    if on_reject := kind_of(request).on_reject:
        on_reject(actor, request)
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
