"""A mart is private until a steward of its inputs, who is not its owner, approves who else reads it."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import Group
from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.errors import Conflict, Invalid, Refused
from catalog.models import Revision
from governance import approvals, audit
from governance.access.mart_masks import in_the_clear
from governance.actors import Actor, EntryPoint
from governance.models import ApprovalRequest, Role, User
from governance.workbench.marts import notices, sharing_impact
from governance.workbench.marts.selectors import (
    SHARING,
    State,
    inspectable,
    lock,
    lock_own,
    no_such_mart,
    pending,
    states_of,
)
from governance.workbench.models.marts import Cause, Mart, MartNotice

MAX_READERS = 100  # names in one request


@transaction.atomic
def request_sharing(
    actor: Actor,
    pk: int,
    *,
    groups: Sequence[str] = (),
    users: Sequence[str] = (),
    reveal: Sequence[str] = (),
    reason: str = "",
) -> ApprovalRequest:
    """Once approved, these replace its readers. Names are stored as typed: only the reviewer learns if they exist."""
    mart = lock_own(actor, pk)
    _require_open(mart)
    asked = {"groups": _names(groups), "users": _names(users), "reveal": sorted(set(reveal))}
    names = asked["groups"] + asked["users"]
    if not 0 < len(names) <= MAX_READERS or not all(name.isprintable() and len(name) <= 150 for name in names):
        raise Invalid(_("Name 1 to %(limit)d groups or users to share it with.") % {"limit": MAX_READERS})
    if strays := sorted(set(reveal) - set(mart.exposure["personal"])):
        raise Invalid(_("These are not personal columns of the mart: %(columns)s.") % {"columns": ", ".join(strays)})
    request = ApprovalRequest(
        kind=SHARING,
        subject=mart.name,
        reason=reason,
        payload=asked,
        before=_audience(mart) if mart.shared else {},
        after=asked
        | {"reveal": in_the_clear(mart.table_id, asked["reveal"])}
        | ({} if mart.uploaded else {"sql": mart.sql}),
        source_id=mart.source_id,
        level=mart.level,
    )
    request.point_at(mart)
    approvals.close(actor, pending(pk))
    return approvals.submit(actor, request)


@transaction.atomic
def unshare(actor: Actor, pk: int) -> None:
    """For its owner, or a steward of its inputs. It needs no approval."""
    mart = lock(inspectable(actor), pk)
    make_private(actor, mart, Cause.ASKED)
    approvals.close(actor, pending(pk))


def make_private(actor: Actor, mart: Mart, cause: Cause) -> None:
    if mart.shared:
        before = _audience(mart)
        notices.tell_everyone(mart, cause, actor if cause == Cause.ASKED else None)
        mart.reader_ids, mart.named_count = [], 0
        _set_audience(mart, [], [], [], None)
        audit.record(actor, audit.Event.MART_UNSHARED, mart, source_id=mart.source_id, before=before, cause=cause)


@transaction.atomic
def review_readers(pk: int) -> None:
    """For when the groups and users that it is shared with have changed, or its level has."""
    for mart in Mart.objects.select_for_update(no_key=True).filter(pk=pk):
        if mart.groups.exists() or mart.users.exists():
            notices.follow_readers(mart)
        else:
            make_private(Actor.operator(EntryPoint.SCHEDULE), mart, Cause.NO_READERS)


def readers(actor: Actor, pk: int) -> dict[str, list[str]]:
    if mart := inspectable(actor).filter(pk=pk).first():
        return _audience(mart)
    raise no_such_mart()


def _audience(mart: Mart) -> dict[str, list[str]]:
    return {
        "groups": sorted(mart.groups.values_list("name", flat=True)),
        "users": sorted(mart.users.values_list("username", flat=True)),
        "reveal": in_the_clear(mart.table_id, mart.revealed),
    }


def _set_audience(mart: Mart, groups: list[Group], users: list[User], reveal: list[str], exposure: Any) -> None:
    mart.groups.set(groups)
    mart.users.set(users)
    mart.revealed, mart.approved_exposure = reveal, exposure
    mart.save(update_fields=["revealed", "approved_exposure", "reader_ids", "named_count"])
    Revision.bump()


def _names(typed: Sequence[str]) -> list[str]:
    return sorted({name.strip() for name in typed} - {""})


def _require_open(mart: Mart) -> None:
    if states_of([mart])[mart.pk] != State.OPEN:
        raise Conflict(
            _("This mart is not built, or is closed. Its owner has to refresh it first."), code="mart_closed"
        )


def _weigh(reviewer: Actor, request: ApprovalRequest, mart: Mart | None) -> tuple[Mart, list[Group], list[User]]:
    if reviewer.user.pk == request.requester_id:
        raise Refused(_("This is your own mart, so another reviewer has to approve it."), code="own_request")
    if mart is None:  # other SQL, or a build that holds other data, withdraws the request
        raise Conflict(_("The mart has changed since this was asked. Reject the request."), code="mart_changed")
    _require_open(mart)
    groups = list(Group.objects.filter(name__in=request.payload["groups"]))
    users = list(User.objects.filter(username__in=request.payload["users"]))
    unknown = set(request.payload["groups"]) - {group.name for group in groups}
    if unknown := unknown | set(request.payload["users"]) - {user.username for user in users}:
        message = _("There is no group or user named %(names)s. Reject the request.")
        raise Conflict(message % {"names": ", ".join(sorted(unknown))}, code="unknown_reader")
    return mart, groups, users


def _review(reviewer: Actor, request: ApprovalRequest, options: approvals.Options) -> approvals.Review:
    mart, groups, users = _weigh(reviewer, request, Mart.objects.filter(pk=request.object_id).first())
    return sharing_impact.review(mart, groups, users, request.payload["reveal"])


def _apply(reviewer: Actor, request: ApprovalRequest, options: approvals.Options) -> Mart:
    locked = Mart.objects.select_for_update(no_key=True).filter(pk=request.object_id).first()
    mart, groups, users = _weigh(reviewer, request, locked)
    notices.follow_readers(mart)
    _set_audience(mart, groups, users, request.payload["reveal"], mart.exposure)
    notices.follow_readers(mart, Cause.REPLACED)
    MartNotice.objects.filter(mart_id=mart.pk, user=mart.owner_id).delete()
    audit.record(reviewer, audit.Event.MART_SHARED, mart, source_id=mart.source_id, after=_audience(mart))
    return mart


KIND = approvals.Kind(
    name=SHARING,
    label=gettext_lazy("Mart sharing"),
    role=Role.STEWARD,
    title=lambda request: _("Sharing the mart %(name)s") % {"name": request.subject},
    review=_review,
    apply=_apply,
    fields={
        "groups": gettext_lazy("Groups"),
        "users": gettext_lazy("Users"),
        "reveal": gettext_lazy("Personal columns shown unmasked"),
        "sql": gettext_lazy("SQL"),
    },
)
