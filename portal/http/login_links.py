"""The two links that let someone in without a password."""

from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from governance.actors import Actor
from governance.identity import accounts
from governance.models import User


def invitation_path(actor: Actor, user: User) -> str:
    """A one-time, expiring link at which `user` sets a password. Only admins make one."""
    token = accounts.invite_user(actor, user)
    return reverse("invitation", args=[urlsafe_base64_encode(str(user.pk).encode()), token])


def setup_path() -> str:
    """A link that creates the first admin. It works only while `accounts.needs_setup()`."""
    return reverse("setup", args=[accounts.setup_token()])
