"""Builds marts anew after a restore or a move, when the store may hold other rows than those on record."""

from django.db import transaction

from governance.actors import Actor, Door, require_role
from governance.mart_store import require_store
from governance.models import Role
from governance.workbench import jobs
from governance.workbench.marts import closing
from governance.workbench.marts.locking import lock
from governance.workbench.marts.reading import REFRESH
from governance.workbench.models.marts import Cause, Mart


@transaction.atomic
def rebuild_all(actor: Actor) -> int:
    """Close each open mart, and queue its full refresh as its owner. Return how many there are."""
    require_role(actor, Role.ADMIN)
    marts = [lock(Mart.objects.all(), pk) for pk in Mart.objects.exclude(table=None).values_list("pk", flat=True)]
    for mart in marts:
        require_store()
        jobs.start(Actor(mart.owner, Door.SCHEDULE, metered=False), REFRESH, key=str(mart.pk))
        closing.close(actor, mart, Cause.REBUILD)
    return len(marts)
