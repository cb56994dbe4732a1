"""Sets passwords, creates the first admin, and audits logins."""

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.tokens import default_token_generator
from django.core import signing
from django.db import transaction
from django.dispatch import Signal
from django.utils.translation import gettext as _

from catalog.errors import Conflict, Refused
from governance import audit
from governance.actors import Actor, EntryPoint, require_role
from governance.models import AuditRecord, Role, User

SETUP_SALT = "steward.setup"
invited = Signal()  # sent with `user`, in the transaction that makes their link


def uses_provider(user: User) -> bool:
    """Whether they log in through single sign-on."""
    return hasattr(user, "identity")


def _refuse_password(user: User) -> None:
    """With one, they could still log in after the provider had shut them out."""
    if uses_provider(user):
        message = _("%(user)s logs in through single sign-on, and so cannot have a password.")
        raise Conflict(message % {"user": user.username}, code="single_sign_on")


@transaction.atomic
def invite_user(actor: Actor, user: User) -> str:
    """Return a token that sets this user's password. It expires, and dies when they set one or log in."""
    require_role(actor, Role.ADMIN)
    if not user.is_active:
        raise Conflict(_("%(user)s is not active. Activate the account first.") % {"user": user.username})
    _refuse_password(user)
    invited.send(User, user=user)
    audit.record(actor, audit.Event.USER_INVITED, user)
    return default_token_generator.make_token(user)


@transaction.atomic
def set_own_password(actor: Actor, password: str) -> None:
    """The caller has checked the old password or an invitation, and the strength of the new one."""
    _refuse_password(actor.user)
    actor.user.set_password(password)
    actor.user.save(update_fields=["password"])
    audit.record(actor, audit.Event.PASSWORD_SET, actor.user)


def needs_setup() -> bool:
    """Whether no admin can log in."""
    admins = User.objects.filter(role=Role.ADMIN, is_active=True)
    if settings.STEWARD_OIDC and admins.filter(identity__issuer=settings.STEWARD_OIDC.issuer).exists():
        return False
    return not admins.exclude(password="").exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).exists()


def _setups_done() -> int:
    # Signed into the token, so that a used link stays dead even if every admin is later removed.
    return AuditRecord.objects.filter(event=audit.Event.ADMIN_SET_UP).values_list("number", flat=True).first() or 0


def setup_token() -> str:
    return signing.dumps(_setups_done(), salt=SETUP_SALT)


def setup_is_open(token: str) -> bool:
    try:
        done = signing.loads(token, salt=SETUP_SALT, max_age=settings.PASSWORD_RESET_TIMEOUT)
    except signing.BadSignature:
        return False
    return done == _setups_done() and needs_setup()


@transaction.atomic
def set_up_admin(entry_point: EntryPoint, token: str, username: str, password: str) -> User:
    """Create the first admin, or give a password to one that a workspace file made without any."""
    if not setup_is_open(token):
        raise Refused(_("This set-up link has expired or was already used."))
    user = User.objects.filter(username=username).first() or User(username=username, role=Role.ADMIN)
    if user.role != Role.ADMIN or not user.is_active:
        raise Conflict(_("That username belongs to another account. Choose a different one."))
    _refuse_password(user)
    user.set_password(password)
    user.save()
    audit.record(Actor(user, entry_point), audit.Event.ADMIN_SET_UP, user)
    return user


def record_failed_login(entry_point: EntryPoint, typed_name: str) -> None:
    # People type passwords into the name field, so only a real user's name is kept.
    user = User.objects.filter(username=typed_name).first()
    audit.record(Actor.stranger(entry_point), audit.Event.LOGIN_FAILED, user)
