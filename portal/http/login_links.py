"""The two links that let someone in without a password."""

from django.urls import reverse

from governance.actors import Actor
from governance.identity import accounts
from governance.models import User
from governance.runtime.links import Link


def invitation_path(actor: Actor, user: User) -> str:
    """A one-time, expiring link at which `user` sets a password. Only admins make one."""
    return Link.INVITATION.to(user.pk, accounts.invite_user(actor, user))


def setup_path() -> str:
    """A link that creates the first admin. It works only while `accounts.needs_setup()`."""
    return reverse("setup", args=[accounts.setup_token()])
