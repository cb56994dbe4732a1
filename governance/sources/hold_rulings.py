"""Lists held data for stewards, and keeps or releases it."""

from collections.abc import Collection

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import Conflict
from catalog.fields import Level
from catalog.models import Column, Hold, Source
from catalog.models.holds import HoldQuerySet
from catalog.snapshot import describe_hold
from governance import audit, curation
from governance.access.policies import GrantTerms, relies_on
from governance.actors import Actor, require_role
from governance.holds.inheritance import FOLLOWED, describe, level_of, pass_on, unflag
from governance.models import Role


def listed_holds(actor: Actor) -> HoldQuerySet:
    """Those in force in the actor's sources: the waiting ones, and those that were kept."""
    require_role(actor, Role.STEWARD)
    return Hold.objects.in_force().filter(table__source__in=actor.stewarded_sources()).select_related(*FOLLOWED)


@transaction.atomic
def rule_on_holds(actor: Actor, hold_ids: Collection[int], *, keep: bool) -> int:
    """Keep the protection of all of them, or release it, or change none. Return how many there were."""
    chosen = listed_holds(actor).filter(pk__in=hold_ids)
    sources = list(Source.objects.filter(pk__in=chosen.values("table__source")))
    Source.lock(*(source.pk for source in sources))
    ids = list(chosen.values_list("pk", flat=True))
    if len(ids) < len(set(hold_ids)):
        raise Conflict(_("Some of these are no longer held, or are not yours to rule on. Nothing was changed."))
    for pk in ids:
        hold = Hold.objects.select_related(*FOLLOWED).get(pk=pk)  # afresh: several can be on one column
        ended = _keep(actor, hold) if keep else _release(actor, hold)
        hold.ruled, hold.closes_grants = True, False
        hold.save()
        details = describe(hold) | {"kept": keep, "ended_grants": ended}
        audit.record(actor, audit.Event.HOLD_RULED, hold.held, source_id=hold.table.source_id, **details)
    for source in sources:
        pass_on(actor, source)
    return len(ids)


def _keep(actor: Actor, hold: Hold) -> list[str]:
    """Return the grants that this ends: they were meant for other data."""
    column, origin = hold.column, hold.origin_column
    if column and origin and hold.flagged and column.personal == Column.Personal.FLAGGED:
        column.personal, column.personal_mask = Column.Personal.CONFIRMED, origin.personal_mask
        curation.save(actor, column)
    now = timezone.now()
    current = hold.table.source.grants.exclude(expires_at__lte=now) if hold.closes_grants else ()
    ended = [grant for grant in current if relies_on(GrantTerms.of(grant), describe_hold(hold))]
    for grant in ended:
        grant.expires_at = now
        grant.save(update_fields=["expires_at"])
    return list(map(str, ended))


def _release(actor: Actor, hold: Hold) -> list[str]:
    held, others = hold.held, Hold.objects.filter(table=hold.table, column=hold.column).exclude(pk=hold.pk)
    if hold.level_before is not None and level_of(held) == hold.level:
        level = max([hold.level_before, *others.exclude(level_before=None).values_list("level", flat=True)])
        if isinstance(held, Column):
            held.level = None if level == Level.PUBLIC else level
        else:
            held.level = level
        with curation.as_invalid():  # it takes the clearance that lowering any level does
            curation.save(actor, held)
    if hold.column and hold.flagged and not others.filter(flagged=True).exists():
        unflag(hold.column)
    hold.level_before, hold.flagged, hold.binds_grants = None, False, False
    return []
