"""API tokens: shown once, stored as a hash."""

import hashlib
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from catalog.errors import NotFound
from governance import audit
from governance.actors import Actor, require_role
from governance.models import ApiToken, Role, User
from governance.runtime.db import select

LAST_USED_PRECISION = timedelta(minutes=1)  # spares most requests a write
# By hand, because a websocket asks again for everything that it sends.
_RECENT_HOLDER = """
    WHERE is_active
    AND id IN (SELECT user_id FROM governance_apitoken WHERE digest = %s AND NOT mcp_only AND last_used_at > %s)
"""


def _digest(secret: str) -> str:
    # A fast hash is enough: the secret is 256 random bits, not a password.
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def create_token(actor: Actor, user: User, name: str, *, mcp_only: bool = False) -> tuple[ApiToken, str]:
    """Return the token and its secret, which cannot be read again."""
    if user.pk != actor.user.pk:
        require_role(actor, Role.ADMIN)
    secret = f"stw_{secrets.token_urlsafe(32)}"
    token = ApiToken.objects.create(user=user, name=name, digest=_digest(secret), hint=secret[:8], mcp_only=mcp_only)
    audit.record(actor, audit.Event.TOKEN_CREATED, token, user=user.username, mcp_only=mcp_only)
    return token, secret


@transaction.atomic
def revoke_token(actor: Actor, token_id: int) -> None:
    """Users revoke their own tokens, and admins anyone's."""
    tokens = ApiToken.objects.all() if actor.has_role(Role.ADMIN) else actor.user.tokens.all()
    token = tokens.filter(pk=token_id).first()
    if token is None:
        raise NotFound(_("There is no such token."))
    tokens.filter(pk=token_id).delete()
    audit.record(actor, audit.Event.TOKEN_REVOKED, token, user=token.user.username)


def token_user(secret: str) -> User | None:
    """Return the active user whose token this is, unless it is only for MCP."""
    for user in select(User, _RECENT_HOLDER, _digest(secret), timezone.now() - LAST_USED_PRECISION):
        return user
    token = find_token(secret)
    if token is None or token.mcp_only:
        return None
    note_use(token)
    return token.user


def find_token(secret: str) -> ApiToken | None:
    """Return an active user's token, of either kind."""
    return ApiToken.objects.select_related("user").filter(digest=_digest(secret), user__is_active=True).first()


def note_use(token: ApiToken) -> None:
    now = timezone.now()
    if token.last_used_at is None or token.last_used_at < now - LAST_USED_PRECISION:
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
