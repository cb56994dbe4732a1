"""The authorization code flow, by allauth's OpenID Connect provider. Its accounts, views and tables are not used."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jwt
from allauth.socialaccount.internal import jwtkit
from allauth.socialaccount.models import SocialApp
from allauth.socialaccount.providers.oauth2.client import OAuth2Error
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from requests import RequestException

from catalog.errors import Refused, Unavailable
from governance.identity.sso import Person
from governance.models import Role
from portal.http.context import absolute_url
from portal.settings.sso import ROLES, Configuration

Claims = dict[str, Any]
ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
CLOCK_SKEW = 60  # seconds


class Provider(OpenIDConnectProvider):
    def get_oauth2_adapter(self, request: HttpRequest) -> "Flow":
        return Flow(request)


class Flow(OpenIDConnectOAuth2Adapter):
    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request, "steward")
        assert settings.STEWARD_OIDC
        self.configuration = given = settings.STEWARD_OIDC
        self.app = SocialApp(
            provider=Provider.id,
            provider_id=self.provider_id,
            client_id=given.client_id,
            secret=given.client_secret,
            settings={"server_url": given.issuer.rstrip("/"), "scope": given.scopes, "oauth_pkce_enabled": True},
        )

    def get_provider(self) -> Provider:
        return Provider(self.request, self.app)

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return absolute_url(request, reverse("sso_callback"))

    def begin(self, next_url: str) -> HttpResponse:
        nonce = secrets.token_urlsafe()
        with _talking():
            return self.get_provider().redirect(self.request, "login", next_url, nonce, auth_params={"nonce": nonce})

    def finish(self) -> tuple[Claims, str]:
        """Return the verified claims, and the `next_url` that this browser began with."""
        answer = self.request.GET
        try:
            state = self.get_provider().unstash_redirect_state(self.request, answer.get("state", ""))
        except PermissionDenied:
            message = _("This login has expired, or began in another browser. Try again.")
            raise Refused(message, code="sso_state") from None
        if "code" not in answer:
            raise Refused(_("The provider did not log you in. Try again, or ask an admin."), code="sso_denied")
        with _talking():
            client = self.get_client(self.request, self.app)
            tokens = client.get_access_token(answer["code"], state["pkce_code_verifier"])
            claims = self._verified(tokens["id_token"], nonce=state["data"])
            if self._lacks_something(claims) and "userinfo_endpoint" in self.openid_config:
                more = self._fetch_user_info(tokens["access_token"])
                if more["sub"] != claims["sub"]:
                    raise OAuth2Error("The user info is about someone else.")
                claims = more | claims
        return claims, state.get("next", "")

    def _verified(self, token: str, nonce: str) -> Claims:
        """allauth's own check would skip the signature and the nonce, and believe whichever issuer is announced."""
        key = jwtkit.fetch_key(token, self.openid_config["jwks_uri"], jwtkit.lookup_kid_jwk)[1]
        claims = jwt.decode(
            token,
            key,
            ALGORITHMS,
            {"require": ["exp", "sub", "nonce"]},
            issuer=self.configuration.issuer,
            audience=self.app.client_id,
            leeway=CLOCK_SKEW,
        )
        if claims["nonce"] != nonce or claims.get("azp", self.app.client_id) != self.app.client_id:
            raise OAuth2Error("The ID token was made for another login.")
        if not (0 < len(claims["sub"]) <= 255 and claims["sub"].isprintable()):
            raise OAuth2Error("The ID token has no usable subject.")
        return claims

    def _lacks_something(self, claims: Claims) -> bool:
        maps_groups = self.configuration.groups or self.configuration.roles
        return "preferred_username" not in claims or bool(maps_groups and self.configuration.groups_claim not in claims)


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except RequestException as error:
        message = _("The login provider cannot be reached. Try again, or tell an admin.")
        raise Unavailable(message, code="sso_unreachable") from error
    except (OAuth2Error, jwt.PyJWTError, KeyError, TypeError, ValueError) as error:  # the last three: malformed answers
        message = _("The login provider's answer could not be verified. Try again, or tell an admin.")
        raise Refused(message, code="sso_unverified") from error


# What a provider's claims mean here.

logger = logging.getLogger(__name__)


def person_of(claims: dict[str, Any], configuration: Configuration) -> Person:
    name, email = (text if isinstance(text := claims.get(key), str) else "" for key in ("preferred_username", "email"))
    theirs = _groups(claims, configuration)
    roles = [role for group in theirs for role in configuration.roles.get(group, ())]
    return Person(
        issuer=configuration.issuer,
        subject=claims["sub"],
        name=name or email or claims["sub"],
        email=email,
        groups=frozenset(ours for group in theirs for ours in configuration.groups.get(group, ())),
        role=Role(max(roles, key=ROLES.index, default=Role.USER)) if configuration.roles else None,
    )


def _groups(claims: dict[str, Any], configuration: Configuration) -> list[str]:
    """No claim means no groups. Some providers leave out an empty list, and some give a list of one as text."""
    match claims.get(configuration.groups_claim):
        case str(group):
            return [group]
        case list(groups):
            return [group for group in groups if isinstance(group, str)]
    if configuration.groups or configuration.roles:
        logger.warning("A login came without the claim %r, and so with no groups.", configuration.groups_claim)
    return []
