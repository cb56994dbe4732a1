"""Who sees which request, and who may approve it."""

import copy
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Refused, StewardError
from governance.actors import Actor
from governance.approvals.kinds import KINDS, Review
from governance.curation import as_invalid
from governance.models import ApprovalRequest, Role, User
from governance.quoting import Reader, without, words_of


def mine(actor: Actor) -> QuerySet[ApprovalRequest]:
    # The operator has no id, and what nobody asked for is not theirs.
    return ApprovalRequest.objects.filter(requester=actor.user.pk, requester__isnull=False)


def reviewable(actor: Actor) -> QuerySet[ApprovalRequest]:
    """Pending and decided ones alike."""
    kinds = [kind for kind in KINDS.values() if actor.has_role(kind.role)]
    theirs = Q(kind__in=[kind.name for kind in kinds if not kind.reviewed_by])
    if not actor.has_role(Role.ADMIN):
        theirs &= Q(Q(source=None) | Q(source__in=actor.stewarded_sources()), level__lte=actor.user.clearance)
    for kind in kinds:
        if kind.reviewed_by:
            theirs |= Q(kind.reviewed_by(actor), kind=kind.name)
    return ApprovalRequest.objects.filter(theirs)


def as_shown(actor: Actor, requests: Iterable[ApprovalRequest]) -> list[ApprovalRequest]:
    """For display. A copy stands in for each request whose SQL has constants that the actor may not read."""
    reader, shown = Reader(actor), []
    for request in requests:
        sql, source = request.after.get("sql"), reader.source(request.source_id)
        if sql and request.requester_id != actor.user.pk and (bare := reader.sql(sql, source)) != sql:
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
            return request.rules.review(actor, request, request.rules.read_options(options))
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
        theirs = reviewable(Actor(user, actor.door)).filter(pk__in=requests)
        if not (requests := requests.difference(theirs.values_list("pk", flat=True))):
            break
    return requests
