"""Tells a mart's owner and readers when they lose it, and why."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from django.db.models import QuerySet

from governance.access import Clearance
from governance.actors import Actor
from governance.models import User
from governance.workbench.models.marts import CLOSINGS, Cause, Mart, MartNotice

_OUTDATE_ONLY_THEIR_LIKE = (CLOSINGS, (Cause.READERS_BARRED,), (Cause.READER_DELETED,))


@dataclass
class Audience:
    """Whom a mart is shared with, as things stand."""

    named: int = 0  # groups and users
    members: set[int] = field(default_factory=set)
    readers: set[int] = field(default_factory=set)  # the members who are cleared for it

    def is_recorded_on(self, mart: Mart) -> bool:
        return (self.named, sorted(self.readers)) == (mart.named_count, mart.reader_ids)


def audiences(marts: Sequence[Mart]) -> dict[int, Audience]:
    by_id = {mart.pk: mart for mart in marts}
    users = Mart.users.through.objects.filter(mart__in=by_id).values_list("mart", "pk", "user", "user__clearance")
    members = Mart.groups.through.objects.filter(mart__in=by_id).values_list(
        "mart", "pk", "group__user", "group__user__clearance"
    )
    found = {pk: Audience() for pk in by_id}
    for rows in (users, members):
        links = defaultdict(set)
        for pk, link, user, clearance in rows:
            links[pk].add(link)
            if user not in (None, by_id[pk].owner_id):
                found[pk].members.add(user)
                if Clearance(clearance).covers(by_id[pk].level):
                    found[pk].readers.add(user)
        for pk, named in links.items():
            found[pk].named += len(named)
    return found


def follow_readers(mart: Mart, cause: Cause | None = None) -> None:
    """Tell those who have lost it since the last call. With no `cause`, what changed is they, or its level."""
    now = audiences([mart])[mart.pk]
    lost = set(mart.reader_ids) - now.readers
    if cause:
        tell(mart, cause, lost)
    else:
        tell(mart, Cause.LEFT_GROUP, lost - now.members)
        if lost & now.members:
            tell(mart, Cause.CLEARANCE, lost & now.members)
            tell(mart, Cause.READERS_BARRED, [mart.owner_id])
        if now.named < mart.named_count:
            tell(mart, Cause.READER_DELETED, [mart.owner_id])
    MartNotice.objects.filter(mart_id=mart.pk, user__in=now.readers - set(mart.reader_ids)).delete()
    mart.reader_ids, mart.named_count = sorted(now.readers), now.named
    mart.save(update_fields=["reader_ids", "named_count"])


def tell_everyone(mart: Mart, cause: Cause, actor: Actor | None = None) -> None:
    tell(mart, cause, {mart.owner_id, *mart.reader_ids, *audiences([mart])[mart.pk].readers}, actor)


def tell(mart: Mart, cause: Cause, user_ids: Iterable[int], actor: Actor | None = None) -> None:
    """The `actor` did it on purpose, and needs no telling. A notice replaces those that it outdates."""
    user_ids = set(user_ids)
    earlier = MartNotice.objects.filter(mart_id=mart.pk, user__in=user_ids)
    alike = next((causes for causes in _OUTDATE_ONLY_THEIR_LIKE if cause in causes), Cause.values)
    earlier.filter(cause__in=alike).delete()
    by = actor.user.username if actor else ""
    MartNotice.objects.bulk_create(
        MartNotice(user_id=pk, mart_id=mart.pk, mart_name=mart.name, cause=cause, by=by)
        for pk in User.objects.filter(pk__in=user_ids).exclude(username=by).values_list("pk", flat=True)
    )


def notices_for(actor: Actor) -> QuerySet[MartNotice]:
    """Newest first."""
    return MartNotice.objects.filter(user=actor.user.pk)


def dismiss_notice(actor: Actor, pk: int) -> None:
    """One that is gone already is no error."""
    notices_for(actor).filter(pk=pk).delete()
