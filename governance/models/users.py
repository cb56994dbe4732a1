"""Users, their groups and API tokens, their single sign-on identities, and attempts to log in."""

import math
from typing import Any, ClassVar

from django.contrib.auth.models import AbstractUser, UserManager
from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from catalog.fields import Level


class Role(models.TextChoices):
    USER = "user", _("User")
    STEWARD = "steward", _("Steward")
    ADMIN = "admin", _("Admin")


class RoleManager(UserManager["User"]):
    def create_superuser(self, *args: Any, **fields: Any) -> "User":
        return super().create_superuser(*args, role=Role.ADMIN, **fields)


class User(AbstractUser):
    role = models.CharField(_("role"), max_length=16, choices=Role, default=Role.USER)
    attributes = models.JSONField(
        _("attributes"), default=dict, blank=True, help_text=_("Values that row filters refer to, such as :region.")
    )
    clearance = models.SmallIntegerField(_("clearance"), choices=Level, default=Level.INTERNAL)
    daily_tokens = models.PositiveIntegerField(
        _("daily token budget"), null=True, blank=True, help_text=_("Leave it empty for the installation's default.")
    )
    slack_id = models.CharField(
        _("Slack member id"),
        max_length=32,
        blank=True,
        default="",
        validators=[
            RegexValidator(r"\A[UW][A-Z0-9]+\Z", _("Give the id from their Slack profile, such as U0123ABCD."))
        ],
        help_text=_("Whoever has this id in Slack accepts and rejects fixes as this user."),
    )

    objects: ClassVar[RoleManager] = RoleManager()

    class Meta:
        ordering = ["username"]
        verbose_name = _("user")
        verbose_name_plural = _("users")
        constraints = [
            models.UniqueConstraint(
                fields=["slack_id"],
                condition=~models.Q(slack_id=""),
                name="one_user_a_slack_id",
                violation_error_message=_("Another user has this Slack member id."),
            )
        ]

    def save(self, *args: Any, **options: Any) -> None:
        self.follow_role()
        super().save(*args, **options)

    def follow_role(self) -> None:
        """The role is the one thing to set; Django's two flags follow it."""
        self.is_staff = self.role != Role.USER
        self.is_superuser = self.role == Role.ADMIN

    def clean(self) -> None:
        super().clean()
        if not isinstance(self.attributes, dict):
            raise ValidationError({"attributes": _("Give names with their values, such as region: north.")})
        for name, value in self.attributes.items():
            if not (isinstance(name, str) and name.isidentifier()):
                message = _("%(name)s cannot name an attribute. Use letters, digits and _, starting with a letter.")
                raise ValidationError({"attributes": message % {"name": name}})
            if not all(map(_is_scalar, value if isinstance(value, list) else [value])):
                message = _("The attribute %(name)s must be text, a number, true or false, or a list of those.")
                raise ValidationError({"attributes": message % {"name": name}})


def _is_scalar(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) or (isinstance(value, str) and "\0" not in value)


class ApiToken(models.Model):
    """Only a hash is kept. Revoking a token deletes it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens", verbose_name=_("user"))
    name = models.CharField(_("name"), max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField(_("starts with"), max_length=16, editable=False)
    mcp_only = models.BooleanField(
        _("MCP only"), default=False, help_text=_("It opens only /mcp, where results are filtered as for a model.")
    )
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    last_used_at = models.DateTimeField(_("last used"), null=True, editable=False)

    class Meta:
        ordering = ["-pk"]
        verbose_name = _("API token")
        verbose_name_plural = _("API tokens")

    def __str__(self) -> str:
        return f"{self.name} ({self.hint}…)"


class Identity(models.Model):
    """Who a user is at the single sign-on provider. A user who has one has no password."""

    user = models.OneToOneField(User, models.CASCADE, related_name="identity", verbose_name=_("user"))
    issuer = models.CharField(_("issuer"), max_length=255)
    subject = models.CharField(_("subject"), max_length=255)
    # The ids of membership rows, not of groups: one that an admin removes and makes again is the admin's.
    memberships = models.JSONField(default=list, blank=True, editable=False)

    class Meta:
        ordering = ["pk"]
        verbose_name = _("single sign-on identity")
        verbose_name_plural = _("single sign-on identities")
        constraints = [
            models.UniqueConstraint(
                fields=["issuer", "subject"],
                name="one_user_an_identity",
                violation_error_message=_("Another user has this identity."),
            )
        ]

    def __str__(self) -> str:
        return str(self.user)


class LoginAttempt(models.Model):
    """A recent login that failed, or is being checked. Names are keyed hashes: people type passwords into them."""

    account = models.CharField(max_length=64, db_index=True)
    address = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(db_index=True)
    reported = models.BooleanField(default=False)  # the lockout that it brought about is audited

    def __str__(self) -> str:
        return f"{self.address} {self.at}"
