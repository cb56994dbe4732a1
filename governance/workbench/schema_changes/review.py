"""Ends the review of a thing that schema changes broke."""

from django.db import models, transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Invalid, NotFound
from governance import audit
from governance.actors import Actor
from governance.workbench.lineage import KINDS
from governance.workbench.models.changes import Breakage
from governance.workbench.schema_changes.reading import Viewer

State = Breakage.State


class Decision(models.TextChoices):
    RESTORE = "restore"
    RETIRE = "retire"
    DISMISS = "dismiss"  # for what was never taken out of use


def review(actor: Actor, kind: str, pk: int, decision: str) -> None:
    """Restoring may run a query, so call it outside any transaction."""
    thing = next(iter(Viewer(actor).broken(kind=kind, object_id=pk)), None) if kind in KINDS else None
    if thing is None:
        raise NotFound(_("There is no such broken thing, or it is not yours to review."), code="unknown_breakage")
    if thing.state != State.OPEN:
        raise Conflict(_("It has been reviewed already."), code="wrong_state")
    suspension = KINDS[kind].suspension
    if suspension and decision == Decision.RESTORE:
        suspension.restore(actor, pk)
    elif suspension and decision == Decision.RETIRE:
        suspension.retire(actor, pk, _("A schema change broke it."))
    elif suspension:
        raise Invalid(_("It is out of use. Restore it or retire it."), code="wrong_decision")
    elif decision == Decision.DISMISS:
        settle(actor, kind, pk, State.REVIEWED)
    else:
        raise Invalid(
            _("It was not taken out of use. Fix or delete it, and mark it as reviewed."), code="wrong_decision"
        )


@transaction.atomic
def settle(actor: Actor, kind: str, pk: int, state: Breakage.State) -> None:
    """Close what is open about it. Whatever puts a suspended thing back into use, or retires it, calls this."""
    waiting = Breakage.objects.filter(kind=kind, object_id=pk, state=State.OPEN)
    causes = dict(waiting.select_for_update(of=["self"]).values_list("change", "change__table__source"))
    if causes:
        waiting.update(state=state, reviewed_by=actor.user.username, reviewed_at=timezone.now())
        thing = KINDS[kind].model._default_manager.filter(pk=pk).first()
        source_id = KINDS[kind].audited_source(min(causes.values()))
        audit.record(actor, audit.Event.CHANGE_REVIEWED, thing, source_id=source_id, changes=list(causes), state=state)
