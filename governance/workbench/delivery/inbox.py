"""Each user's notifications: adding one, reading them under today's access, and deleting old ones."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.errors import NotFound
from governance import retention
from governance.access import access_of
from governance.actors import Actor
from governance.gateway import QueryResult
from governance.models import User
from governance.workbench.boards import services as boards
from governance.workbench.delivery import outbox, recipients
from governance.workbench.delivery.channels.letters import Json, Section
from governance.workbench.models.delivery import Content, Delivery, Notification

KEPT = 500  # for each user
A_BATCH = 500
UNUSED_CONTENT_KEPT = timedelta(hours=1)  # a run that is under way may be about to use it again


@transaction.atomic
def notify(
    user: User,
    kind: Notification.Kind,
    key: str,
    *,
    sections: Sequence[Section] = (),
    channels: Iterable[str] | None = None,
    **fields: Any,
) -> Notification | None:
    """Put a notification in the user's inbox, and queue it for their channels. A `key` that they have had does nothing.

    Call it in the transaction that makes the news true. `fields` are those of `Notification`.
    """
    own = Notification.objects.filter(user=user)
    if own.filter(key=key).exists():
        return None
    notification = Notification.objects.create(user=user, kind=kind, key=key, content=_stored(key, sections), **fields)
    for channel in recipients.channels_of(user) if channels is None else channels:
        Delivery.objects.create(notification=notification, channel=channel)
        transaction.on_commit(partial(outbox.start, channel))  # if that is lost, `outbox.resume_due` starts it
    if oldest := list(own.values_list("pk", flat=True)[KEPT:]):
        own.filter(pk__in=oldest).delete()
    return notification


def _stored(key: str, sections: Sequence[Section]) -> Content | None:
    if not sections:
        return None
    written = list(map(asdict, sections))
    digest = hashlib.sha256(json.dumps([key, written]).encode()).hexdigest()
    return Content.objects.defer("sections").get_or_create(digest=digest, defaults={"sections": written})[0]


def rows_of(result: QueryResult) -> Json:
    """What a section keeps of a result. Its SQL and its query stay behind."""
    return {key: value for key, value in result.shown().items() if key in ("columns", "rows", "truncated")}


@dataclass(frozen=True)
class Message:
    """A notification as its user may read it now."""

    notification: Notification  # show its title and its content only through this class
    withheld: bool

    @property
    def title(self) -> str:
        return _("Withheld, because your access has changed") if self.withheld else self.notification.title

    @property
    def sections(self) -> list[Section]:
        content = None if self.withheld else self.notification.content
        return [Section(**each) for each in content.sections] if content else []


def own(actor: Actor) -> QuerySet[Notification]:
    """Newest first. Pass them to `messages` before showing any."""
    return Notification.objects.filter(user=actor.user.pk).select_related("subscription").prefetch_related("deliveries")


def messages(actor: Actor, notifications: Iterable[Notification]) -> list[Message]:
    access, board_ids = access_of(actor), set(boards.visible(actor).values_list("pk", flat=True))

    def readable(each: Notification) -> bool:
        return access.matches(each.fingerprint) and not (
            each.subscription and each.subscription.board_id not in board_ids
        )

    return [Message(each, withheld=not readable(each)) for each in notifications]


def message(actor: Actor, pk: int) -> Message:
    if found := messages(actor, own(actor).filter(pk=pk)):
        return found[0]
    raise NotFound(_("There is no such notification."))


def count_unread(actor: Actor) -> int:
    return own(actor).filter(read_at=None).count()


def mark_read(actor: Actor, ids: Iterable[int] | None = None) -> None:
    """All of them, unless some are named."""
    unread = own(actor).filter(read_at=None)
    (unread if ids is None else unread.filter(pk__in=list(ids))).update(read_at=timezone.now())


def delete(actor: Actor, pk: int) -> None:
    """One that is gone already is no error."""
    own(actor).filter(pk=pk).delete()


def discard_unused_content(older_than: datetime | None = None) -> None:
    moment = older_than or timezone.now() - UNUSED_CONTENT_KEPT
    Content.objects.filter(notifications=None, created_at__lt=moment).only("pk").delete()


def _old(moment: datetime) -> QuerySet[Notification]:
    return Notification.objects.filter(created_at__lt=moment)


def _delete_old(actor: Actor, moment: datetime) -> int:
    batch = list(_old(moment).values_list("pk", flat=True)[:A_BATCH])
    Notification.objects.filter(pk__in=batch).delete()
    discard_unused_content(moment)
    return len(batch)


def register() -> None:
    about = gettext_lazy("Notifications are deleted, with their figures. Subscriptions and alerts stay.")
    retention.register(retention.Target("notifications", gettext_lazy("Notifications"), about, _old, _delete_old))
