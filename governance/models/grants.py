from datetime import datetime

from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from catalog.fields import NamesField
from catalog.models import Source, Table
from governance.models.users import User

EVERYTHING = "*"


class GrantQuerySet(models.QuerySet["Grant"]):
    def unexpired(self) -> "GrantQuerySet":
        return self.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()))

    def held_by(self, user: User, *, at: datetime) -> "GrantQuerySet":
        return self.filter(Q(user=user.pk) | Q(group__user=user.pk), Q(expires_at=None) | Q(expires_at__gt=at))


class Grant(models.Model):
    """Lets a group, or one user, read one table or a whole source."""

    group = models.ForeignKey(
        Group, models.CASCADE, null=True, blank=True, related_name="grants", verbose_name=_("group")
    )
    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="grants", verbose_name=_("user"))
    source = models.ForeignKey(Source, models.CASCADE, related_name="grants", verbose_name=_("source"))
    table = models.ForeignKey(
        Table,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="grants",
        verbose_name=_("table"),
        help_text=_("Leave it empty to grant the whole source."),
    )
    hide = NamesField(_("hidden columns"))
    mask = models.JSONField(_("masked columns"), default=dict, blank=True)  # column -> "full" or "partial"
    reveal = NamesField(_("revealed personal data"))  # columns, or [EVERYTHING]
    rows = models.TextField(
        _("row filter"), blank=True, help_text=_("A SQL condition, such as region = :region with a user attribute.")
    )
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True)

    objects = GrantQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        verbose_name = _("grant")
        verbose_name_plural = _("grants")
        constraints = [
            models.CheckConstraint(
                condition=Q(group__isnull=True, user__isnull=False) | Q(group__isnull=False, user__isnull=True),
                name="grant_has_one_holder",
                violation_error_message=_("Choose either a group or a user."),
            )
        ]

    def __str__(self) -> str:
        return f"{self.group or self.user} → {self.table or f'{self.source}: {EVERYTHING}'}"

    @property
    def holder(self) -> tuple[int | None, int | None]:
        return self.group_id, self.user_id

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def restricts(self) -> bool:
        return bool(self.hide or self.mask or self.rows)
