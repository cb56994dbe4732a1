"""Sends the stored notifications by e-mail and Slack, at most once each. Each channel has one job at a time.

Neither SMTP nor Slack can say afterwards whether a message arrived. So a delivery is marked as being sent before its
message leaves. One that is found so after a crash is shown as unconfirmed, and only a person sends it again.
"""

import json
import logging
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from catalog.errors import Cancelled, Conflict, NotFound, StewardError, TooMany, Unavailable
from governance import audit
from governance.access import access_of
from governance.access.clearance import ceiling_named
from governance.actors import Actor, EntryPoint
from governance.charts.images import png
from governance.models import Role, User
from governance.runtime.db import DATABASE_DOWN, release_connection
from governance.runtime.links import Link
from governance.workbench import jobs
from governance.workbench.delivery import recipients
from governance.workbench.delivery.channels.letters import Json, Letter, Part, Unconfirmed, address, letter_for
from governance.workbench.delivery.recipients import CHANNELS
from governance.workbench.models.delivery import Delivery, Notification
from governance.workbench.models.jobs import Job

logger = logging.getLogger(__name__)
Status = Delivery.Status
JOB = "deliveries"
FIRST_PAUSE, LONGEST_PAUSE = 60, 3600  # seconds
MAX_TRIES = 30  # about a day
JOBS_KEPT = timedelta(days=1)


def next_try(tries: int, asked_for: float = 0) -> datetime:
    """Back off, and wait at least as many seconds as the other side has asked for."""
    return timezone.now() + timedelta(seconds=max(min(FIRST_PAUSE * 2 ** (tries - 1), LONGEST_PAUSE), asked_for))


def start(channel: str) -> None:
    # It is Steward's work, in Steward's language: it must not end with the account of whoever caused it.
    with translation.override(settings.LANGUAGE_CODE):
        jobs.start(Actor.operator(EntryPoint.SCHEDULE), JOB, key=channel)


def resume_due() -> None:
    for channel in set(Delivery.objects.filter(due_at__lte=timezone.now()).values_list("channel", flat=True)):
        start(channel)


def troubled() -> QuerySet[Delivery]:
    """Those of the last week that have failed, or may have. Some are still being tried."""
    recent = Delivery.objects.filter(notification__created_at__gt=timezone.now() - timedelta(days=7))
    return recent.filter(status__in=(Status.WAITING, Status.FAILED, Status.UNCONFIRMED)).exclude(error="")


@transaction.atomic
def send_again(actor: Actor, delivery_id: int) -> Delivery:
    """Its recipient or an admin has it tried anew, once it has failed or was left unconfirmed."""
    mine = {} if actor.has_role(Role.ADMIN) else {"notification__user": actor.user.pk}
    if not (delivery := Delivery.objects.select_for_update(of=["self"]).filter(pk=delivery_id, **mine).first()):
        raise NotFound(_("There is no such delivery."))
    if not delivery.can_be_repeated:
        raise Conflict(_("Only a delivery that failed or was not confirmed can be sent again."))
    before = delivery.status
    delivery.status, delivery.tries, delivery.due_at, delivery.error = Status.WAITING, 0, timezone.now(), ""
    delivery.save()
    start(delivery.channel)
    audit.record(actor, audit.Event.OBJECT_CHANGED, delivery, before={"status": before}, after={"status": "waiting"})
    return delivery


@dataclass
class _Sender:
    work: jobs.Work
    images: dict[str, bytes | None] = field(default_factory=dict)  # readers with the same rows get the same chart

    @property
    def deliveries(self) -> QuerySet[Delivery]:
        related = ("notification__user", "notification__subscription__board", "notification__alert")
        return Delivery.objects.filter(channel=self.work.job.key).select_related(*related).order_by("pk")

    def run(self) -> None:
        for interrupted in list(self.deliveries.filter(status=Status.SENDING)):
            self._end(interrupted, Status.UNCONFIRMED, _("Steward stopped while it was sending the message."))
        outage = None
        for pk in list(self.deliveries.filter(due_at__lte=timezone.now()).values_list("pk", flat=True)):
            if not (delivery := self._claim(pk)):
                continue
            # Once the channel is down, the others do not each wait for it in turn.
            if error := outage or self._try(delivery):
                self._failed(delivery, error)
                outage = error if error.code == CHANNELS[delivery.channel].DOWN or isinstance(error, TooMany) else None

    def _claim(self, pk: int) -> Delivery | None:
        """Count the try first, so that a message which kills its worker does not hold up the rest."""
        with self.work.committing():
            if delivery := self.deliveries.filter(pk=pk, status=Status.WAITING).first():
                delivery.tries += 1
                self.deliveries.filter(pk=pk).update(tries=delivery.tries, due_at=next_try(delivery.tries))
        return delivery

    def _try(self, delivery: Delivery) -> StewardError | None:
        try:
            if delivery.tries > MAX_TRIES:
                raise StewardError(_("Steward stopped each time that it prepared this message."))
            self._send(delivery)
        except (Cancelled, *DATABASE_DOWN):
            raise
        except StewardError as error:
            return error
        except Exception:  # the others are still due
            logger.exception("Could not send a notification")
            kind = Unconfirmed if delivery.status == Status.SENDING else Unavailable
            return kind(_("Steward failed unexpectedly. Its log has the cause."))
        return None

    def _send(self, delivery: Delivery) -> None:
        user, channel = delivery.notification.user, CHANNELS[delivery.channel]
        if obstacle := _obstacle(delivery):
            return self._end(delivery, Status.SKIPPED, obstacle)
        with translation.override(recipients.language_of(user)):
            message = channel.write(user, self._letter(delivery))
        release_connection()
        with channel.prepared(message) as send:
            if obstacle := _obstacle(delivery):  # drawing and connecting can take a while
                return self._end(delivery, Status.SKIPPED, obstacle)
            with self.work.committing():
                if not self.deliveries.filter(pk=delivery.pk, status=Status.WAITING).update(status=Status.SENDING):
                    return None  # it has been deleted
            delivery.status = Status.SENDING
            release_connection()
            return self._end(delivery, Status.SENT, send())

    def _letter(self, delivery: Delivery) -> Letter:
        notification = delivery.notification
        if notification.kind != Notification.Kind.INVITATION:
            ceiling = ceiling_named(CHANNELS[delivery.channel].ceiling())
            return letter_for(notification, ceiling, self._draw, address(recipients.unsubscribe_path(delivery)))
        # The link is as good as a password, so it is made here and never stored.
        user = notification.user
        link = address(Link.INVITATION.to(user.pk, default_token_generator.make_token(user)))
        text = _("Your user name is %(user)s. The link works once, within %(days)d days.")
        details = {"user": user.username, "days": settings.PASSWORD_RESET_TIMEOUT // (24 * 3600)}
        return Letter(
            _("Choose your password for Steward"), [Part(text=text % details)], link, _("Choose your password")
        )

    def _draw(self, result: Json, chart: Json | None) -> bytes | None:
        key = json.dumps([result, chart, translation.get_language()])
        if key not in self.images:
            self.images[key] = png(result, chart)
        return self.images[key]

    def _failed(self, delivery: Delivery, error: StewardError) -> None:
        if isinstance(error, Unconfirmed):
            self._end(delivery, Status.UNCONFIRMED, error.message)
        elif isinstance(error, Unavailable | TooMany) and delivery.tries < MAX_TRIES:
            due_at = next_try(delivery.tries, error.retry_after if isinstance(error, TooMany) else 0)
            with self.work.committing():
                self.deliveries.filter(pk=delivery.pk).update(status=Status.WAITING, due_at=due_at, error=error.message)
        else:
            self._end(delivery, Status.FAILED, error.message)

    @transaction.atomic
    def _end(self, delivery: Delivery, status: Delivery.Status, error: str) -> None:
        """That a message was sent is written even if the job is no longer this worker's."""
        with nullcontext() if status == Status.SENT else self.work.committing():
            unsent = Delivery.objects.filter(pk=delivery.pk).exclude(status=Status.SENT)
            unsent.update(status=status, due_at=None, error=error)
        event = audit.Event.NOTIFICATION_SENT if status == Status.SENT else audit.Event.NOTIFICATION_FAILED
        record(self.work.actor, event, delivery.notification, delivery.channel, status=status)


def record(actor: Actor, event: audit.Event, notification: Notification, channel: str, **details: Any) -> None:
    """The record is in the recipient's name, as their queries are. It holds nothing of what the message says."""
    recipient = Actor(notification.user, EntryPoint.SCHEDULE, actor.request_id)
    audit.record(recipient, event, notification.origin, kind=notification.kind, channel=channel, **details)


def _obstacle(delivery: Delivery) -> str:
    """Say why it must not be sent any more. Much can change while a delivery waits."""
    notification = delivery.notification
    user, origin = notification.user, notification.origin
    if not User.objects.filter(pk=user.pk, is_active=True, email=user.email, slack_id=user.slack_id).exists():
        return _("The account has been changed or deactivated.")
    if notification.kind == Notification.Kind.INVITATION:
        age = timezone.now() - notification.created_at
        used = user.last_login and user.last_login > notification.created_at
        if used or age.total_seconds() > settings.PASSWORD_RESET_TIMEOUT:
            return _("The invitation has expired, or is no longer needed.")
        return "" if CHANNELS[delivery.channel].reaches(user) else _("This channel has been turned off.")
    if delivery.channel not in recipients.channels_of(user):
        return _("This channel has been turned off.")
    if origin and not recipients.subscribed(origin).filter(pk=user.pk).exists():
        return _("The recipient is no longer subscribed.")
    if not access_of(Actor(user, EntryPoint.SCHEDULE)).matches(notification.fingerprint):
        return _("The recipient's access changed after the figures were computed.")
    return ""


def _send_due(work: jobs.Work) -> None:
    Job.objects.filter(kind=JOB, finished_at__lt=timezone.now() - JOBS_KEPT).delete()
    _Sender(work).run()


def register() -> None:
    jobs.register(JOB, _send_due)
