"""Identities at a single sign-on provider, and attempts to log in."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from governance.models.users import User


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
