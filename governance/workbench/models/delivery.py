"""Subscriptions and alerts, the notifications that they and others send, and each one's delivery by e-mail or Slack."""

from typing import ClassVar

from django.contrib.auth.models import Group
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from catalog.fields import ExactJSONField, Level
from catalog.models import Source
from governance.models import User
from governance.runtime.links import Link
from governance.workbench.models.boards import Board
from governance.workbench.models.translated import TranslatedField

NAME_CHARS = 200


class Recurring(models.Model):
    """A subscription or an alert. Each is a pipeline of its owner's, which holds its schedule."""

    KIND: ClassVar[str]  # of that pipeline

    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    unsubscribed = models.ManyToManyField(User, related_name="+")
    # While a run is put off because a source is down: how often it has been, and the id of its first job.
    postponed = models.PositiveSmallIntegerField(default=0)
    postponed_run = models.CharField(max_length=36, blank=True)

    class Meta:
        abstract = True

    @property
    def pipeline_id(self) -> str:
        return f"{self.KIND}:{self.pk}"


class Subscription(Recurring):
    KIND = "subscription"

    board = models.ForeignKey(Board, models.CASCADE, related_name="subscriptions")
    to_readers = models.BooleanField(default=False)  # to everyone who has the board, and not only to its own owner

    class Meta:
        ordering = ["pk"]
        verbose_name = _("subscription")
        verbose_name_plural = _("subscriptions")
        constraints = [models.UniqueConstraint(fields=["board", "owner"], name="one_subscription_per_board_and_owner")]

    def __str__(self) -> str:
        return f"board {self.board_id}"

    @property
    def link(self) -> str:
        return Link.BOARD.to(self.board_id)


class Condition(models.TextChoices):
    FALLS = "falls", _("falls by a percentage")
    RISES = "rises", _("rises by a percentage")
    CHANGES = "changes", _("rises or falls by a percentage")
    BELOW = "below", _("is below a value")
    ABOVE = "above", _("is above a value")
    UNUSUAL = "unusual", _("leaves its usual range")


class Alert(Recurring):
    KIND = "alert"

    name = models.CharField(max_length=NAME_CHARS)
    source = models.ForeignKey(Source, models.CASCADE, related_name="+")
    query = models.JSONField()  # its metric and filters, by id, so that it outlives a renaming
    grain = models.CharField(max_length=16, blank=True)  # none: the figure over all rows, as it stands
    condition = models.CharField(max_length=16, choices=Condition)
    threshold = models.CharField(max_length=64, blank=True)  # as text, because SQLite would round a decimal
    users = models.ManyToManyField(User, related_name="+")
    groups = models.ManyToManyField(Group, related_name="+")

    class Meta:
        ordering = ["name", "pk"]
        verbose_name = _("alert")
        verbose_name_plural = _("alerts")
        constraints = [models.UniqueConstraint(fields=["owner", "name"], name="one_alert_per_owner_and_name")]

    def __str__(self) -> str:
        return self.name


class AlertState(models.Model):
    """What the last check found for one recipient. Each has their own rows, so it can fire for one and not another."""

    alert = models.ForeignKey(Alert, models.CASCADE, related_name="states")
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    firing = models.BooleanField(default=False)
    period = models.DateField(null=True)  # the first day of the one that was judged
    fingerprint = models.JSONField(default=dict)  # of the access under which it was
    problem = models.CharField(max_length=64, blank=True)  # the code of the error, if the last check judged nothing
    checked_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["alert", "user"], name="one_state_per_alert_and_user")]

    def __str__(self) -> str:
        return f"alert {self.alert_id} for user {self.user_id}"


class Content(models.Model):
    """The figures in a notification. Recipients who got the same ones in one run share a row."""

    digest = models.CharField(max_length=64, primary_key=True)
    sections = ExactJSONField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.digest


class Notification(models.Model):
    """Read it through `delivery.inbox`, which withholds what its user may no longer see."""

    class Kind(models.TextChoices):
        SUBSCRIPTION = "subscription", _("Subscription")
        ALERT = "alert", _("Alert")
        APPROVAL = "approval", _("Request")
        INVITATION = "invitation", _("Invitation")

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16, choices=Kind)
    key = models.CharField(max_length=100)  # names the occasion, so that work which is repeated notifies once
    title = TranslatedField()
    link = models.TextField(blank=True)
    level = models.SmallIntegerField(default=Level.INTERNAL)  # of its title
    content = models.ForeignKey(Content, models.PROTECT, null=True, related_name="notifications")
    fingerprint = models.JSONField(default=dict)
    subscription = models.ForeignKey(Subscription, models.CASCADE, null=True, related_name="notifications")
    alert = models.ForeignKey(Alert, models.CASCADE, null=True, related_name="notifications")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    read_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]
        verbose_name = _("notification")
        verbose_name_plural = _("notifications")
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_notification_per_occasion")]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"

    @property
    def origin(self) -> Subscription | Alert | None:
        return self.subscription or self.alert


class Channel(models.TextChoices):
    EMAIL = "email", _("E-mail")
    SLACK = "slack", "Slack"


class Delivery(models.Model):
    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        SENDING = "sending", _("Sending")  # committed before the message leaves, so that a crash cannot repeat it
        SENT = "sent", _("Sent")
        FAILED = "failed", _("Failed")
        UNCONFIRMED = "unconfirmed", _("May not have arrived")
        SKIPPED = "skipped", _("Not sent")

    notification = models.ForeignKey(Notification, models.CASCADE, related_name="deliveries")
    channel = models.CharField(_("channel"), max_length=8, choices=Channel)
    status = models.CharField(_("status"), max_length=16, choices=Status, default=Status.WAITING)
    tries = models.PositiveSmallIntegerField(_("tries"), default=0)
    due_at = models.DateTimeField(_("next try"), null=True, default=timezone.now, db_index=True)  # none once it ends
    error = models.TextField(_("error"), blank=True)  # it quotes no host, address or figure

    class Meta:
        ordering = ["-pk"]
        verbose_name = _("delivery")
        verbose_name_plural = _("deliveries")
        constraints = [models.UniqueConstraint(fields=["notification", "channel"], name="one_delivery_per_channel")]

    def __str__(self) -> str:
        return f"{self.channel} {self.pk}"

    @property
    def can_be_repeated(self) -> bool:
        return self.status in (self.Status.FAILED, self.Status.UNCONFIRMED)


class Preferences(models.Model):
    """How a user is notified. One who has no row gets the defaults."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="+")
    language = models.CharField(max_length=8, blank=True)  # in which they last used Steward
    email = models.BooleanField(default=True)
    slack = models.BooleanField(default=True)

    def __str__(self) -> str:
        return f"user {self.pk}"
