"""OpenID Connect's authorization code flow, with state, a nonce and PKCE, and what its claims mean here."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.translation import gettext as _
from joserfc.errors import JoseError
from requests import RequestException

from catalog.errors import Refused, Unavailable
from governance.identity.sso import Person
from governance.models import Role
from portal.http.context import absolute_url
from portal.settings.sso import ROLES, Configuration

logger = logging.getLogger(__name__)

Claims = dict[str, Any]
CLOCK_SKEW = 60  # seconds
TIMEOUT = 5  # seconds
MALFORMED = (AttributeError, KeyError, RuntimeError, TypeError, ValueError)  # what an incomplete answer raises


class Flow:
    def __init__(self, request: HttpRequest) -> None:
        assert settings.STEWARD_OIDC
        self.request = request
        self.configuration = given = settings.STEWARD_OIDC
        self.client = OAuth().register(
            "steward",
            issuer=given.issuer,
            client_id=given.client_id,
            client_secret=given.client_secret,
            server_metadata_url=f"{given.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": " ".join(given.scopes),
                "code_challenge_method": "S256",
                "default_timeout": TIMEOUT,
            },
        )

    def begin(self, next_url: str) -> HttpResponse:
        callback = absolute_url(self.request, reverse("sso_callback"))
        with _provider_errors():
            login = self.client.create_authorization_url(callback)
        self.client.save_authorize_data(self.request, redirect_uri=callback, next=next_url, **login)
        return HttpResponseRedirect(login["url"])

    def finish(self) -> tuple[Claims, str]:
        """Return the verified claims, and the `next_url` that this browser began with."""
        state = self.client.framework.get_state_data(self.request.session, self.request.GET.get("state"))
        if state is None:
            raise Refused(_("This login has expired, or began in another browser. Try again."), code="sso_state")
        if "code" not in self.request.GET:
            raise Refused(_("The provider did not log you in. Try again, or ask an admin."), code="sso_denied")
        with _provider_errors():
            provider = self.client.load_server_metadata()
            self.client.client_kwargs["token_endpoint_auth_method"] = _auth_method(provider)
            tokens = self.client.authorize_access_token(self.request, leeway=CLOCK_SKEW)
            claims = dict(tokens["userinfo"])  # the ID token's, which Authlib has verified
            if not (0 < len(claims["sub"]) <= 255 and claims["sub"].isprintable()):
                raise ValueError("The ID token has no usable subject.")
            if self._lacks_something(claims) and "userinfo_endpoint" in provider:
                claims = self.client.userinfo(token=tokens) | claims
        return claims, state["next"]

    def _lacks_something(self, claims: Claims) -> bool:
        maps_groups = self.configuration.groups or self.configuration.roles
        return "preferred_username" not in claims or bool(maps_groups and self.configuration.groups_claim not in claims)


def _auth_method(provider: dict[str, Any]) -> str:
    """The secret goes in the body where it can, as providers disagree on how Basic encodes it."""
    offered = provider.get("token_endpoint_auth_methods_supported", [])
    only_basic = "client_secret_basic" in offered and "client_secret_post" not in offered
    return "client_secret_basic" if only_basic else "client_secret_post"


@contextmanager
def _provider_errors() -> Iterator[None]:
    try:
        yield
    except RequestException as error:
        message = _("The login provider cannot be reached. Try again, or tell an admin.")
        raise Unavailable(message, code="sso_unreachable") from error
    except (AuthlibBaseError, JoseError, *MALFORMED) as error:
        message = _("The login provider's answer could not be verified. Try again, or tell an admin.")
        raise Refused(message, code="sso_unverified") from error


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
