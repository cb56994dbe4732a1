"""Locks a mart together with what is under way on it."""

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from catalog.errors import Refused
from governance.actors import Actor
from governance.models import ApprovalRequest
from governance.workbench.marts.reading import REFRESH, no_such_mart, visible
from governance.workbench.models.jobs import UNFINISHED, Job
from governance.workbench.models.marts import Mart

SHARING = "mart_sharing"


def running(pk: int) -> QuerySet[Job]:
    return Job.objects.filter(kind=REFRESH, key=str(pk), status__in=UNFINISHED)


def pending(pk: int) -> QuerySet[ApprovalRequest]:
    return ApprovalRequest.objects.filter(kind=SHARING, object_id=str(pk), status=ApprovalRequest.Status.PENDING)


def lock(among: QuerySet[Mart], pk: int) -> Mart:
    """A worker locks its job before the mart, and a reviewer the request, so everyone takes them in that order."""
    list(running(pk).select_for_update().values("pk"))
    list(pending(pk).select_for_update().values("pk"))
    if mart := among.select_for_update(of=["self"], no_key=True).filter(pk=pk).first():
        return mart
    raise no_such_mart()


def lock_own(actor: Actor, pk: int) -> Mart:
    mart = lock(visible(actor), pk)
    if mart.owner_id != actor.user.pk:
        raise Refused(_("Only the mart's owner can do that."))
    return mart
