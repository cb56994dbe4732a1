from collections.abc import Callable
from typing import cast

from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level
from catalog.models import Source
from governance.models.users import User

REASON_CHARS = 1000
TITLES: dict[str, Callable[["ApprovalRequest"], str]] = {}  # by kind; `approvals.register` fills it


class ApprovalRequest(models.Model):
    """Something that takes effect only once a second person agrees. Its kind says what, and who may agree."""

    class Status(models.TextChoices):
        PENDING = "pending", _("Pending")
        APPROVED = "approved", _("Approved")
        REJECTED = "rejected", _("Rejected")
        WITHDRAWN = "withdrawn", _("Withdrawn")

    # Nobody, if Steward itself proposed it.
    requester = models.ForeignKey(User, models.CASCADE, null=True, related_name="requests", verbose_name=_("requester"))
    request_id = models.CharField(_("request id"), max_length=64)  # the actor's, which leads back to the thread
    created_at = models.DateTimeField(_("asked"), auto_now_add=True)
    reason = models.TextField(_("reason"), blank=True)
    kind = models.CharField(_("kind"), max_length=32)
    payload = models.JSONField(default=dict)  # what the kind needs to carry it out

    # The requester can always read these two, so they hold only what the requester gave or could see.
    subject = models.TextField(_("subject"))
    after = models.JSONField(default=dict)
    before = models.JSONField(default=dict)  # for reviewers only

    # A steward reviews it if the source is theirs, or there is none, and the level is within their clearance.
    source = models.ForeignKey(Source, models.CASCADE, null=True, related_name="+", verbose_name=_("source"))
    level = models.SmallIntegerField(_("security level"), choices=Level, default=Level.PUBLIC)

    # What it would change, or what approving it made.
    object_type = models.CharField(max_length=64, blank=True)
    object_id = models.CharField(max_length=64, blank=True)

    status = models.CharField(_("status"), max_length=16, choices=Status, default=Status.PENDING, db_index=True)
    reviewer = models.CharField(_("reviewer"), max_length=150, blank=True)  # as text, so that it outlives the account
    decided_at = models.DateTimeField(_("decided"), null=True)
    decision_reason = models.TextField(_("reviewer's reason"), blank=True)
    self_approved = models.BooleanField(_("self-approved"), default=False)

    class Meta:
        ordering = ["-pk"]
        verbose_name = _("approval request")
        verbose_name_plural = _("approval requests")
        indexes = [models.Index(fields=["object_type", "object_id"])]

    def __str__(self) -> str:
        return TITLES[self.kind](self)

    @property
    def pending(self) -> bool:
        return self.status == self.Status.PENDING

    @property
    def asker(self) -> User:
        """The requester, for the kinds that only people ask for."""
        return cast(User, self.requester)

    @property
    def requester_name(self) -> str | None:
        return self.requester.username if self.requester else None

    def point_at(self, obj: models.Model) -> None:
        self.object_type, self.object_id = obj._meta.label_lower, str(obj.pk)

    def outcome_text(self) -> str:
        """Tell the requester what the reviewer decided. It is plain text, with people's own words in it."""
        if self.status == self.Status.REJECTED:
            sentence = gettext("%(reviewer)s rejected your request “%(title)s”: %(reason)s")
        elif self.decision_reason:
            sentence = gettext("%(reviewer)s approved your request “%(title)s”: %(reason)s")
        else:
            sentence = gettext("%(reviewer)s approved your request “%(title)s”.")
        return sentence % {"reviewer": self.reviewer, "title": self, "reason": " ".join(self.decision_reason.split())}
