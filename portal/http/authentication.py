from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest
from django.utils.translation import gettext as _
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from governance.actors import EntryPoint
from governance.identity.api_tokens import find_token, token_user
from governance.identity.login_throttle import record_refused_entry
from governance.models import User


def bearer_secret(header: str) -> str | None:
    scheme, _space, secret = header.strip().partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else None


def own_origin(request: HttpRequest) -> bool:
    """Whether its Origin header names one of Steward's own pages."""
    origin = request.headers.get("Origin", "")
    try:
        host = request.get_host()
        return origin in settings.CSRF_TRUSTED_ORIGINS or urlsplit(origin).netloc == host
    except (DisallowedHost, ValueError):
        return False


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, str] | None:
        secret = bearer_secret(request.headers.get("Authorization", ""))
        if secret is None:
            return None
        user = token_user(secret)
        if user is None and find_token(secret):
            record_refused_entry(EntryPoint.REST, "mcp_only", request.META.get("REMOTE_ADDR", ""))
            message = _("This token opens only /mcp. Make an API token on your account page.")
            raise AuthenticationFailed(message, code="mcp_only")
        if user is None:
            record_refused_entry(EntryPoint.REST, "bad_token", request.META.get("REMOTE_ADDR", ""))
            raise AuthenticationFailed(_("This token is not valid. Make a new one on your account page."))
        return user, secret

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
