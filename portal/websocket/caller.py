"""Who is on a websocket. It stays open for hours, so this is asked again for everything that passes over it."""

import io
from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.utils import translation

from governance.actors import Actor, Door
from governance.logins import record_refused_entry
from governance.models import User
from governance.tokens import token_user
from portal.api.authentication import bearer_secret, own_origin


class Caller:
    def __init__(self, scope: Mapping[str, Any]) -> None:
        self._request = ASGIRequest({**scope, "method": "GET"}, io.BytesIO())
        self._token = bearer_secret(self._request.headers.get("Authorization", ""))
        self.language = translation.get_language_from_request(self._request)

    def admit(self) -> Actor | None:
        """Decide the handshake. A refusal goes on record, unless the caller merely has no login."""
        origin_allowed = self._origin_allowed()
        actor = self.actor() if origin_allowed else None
        if actor is None and (self._token is not None or ("Origin" in self._request.headers and not origin_allowed)):
            code = "bad_token" if origin_allowed else "bad_origin"
            record_refused_entry(Door.WEBSOCKET, code, self._request.META.get("REMOTE_ADDR", ""))
        return actor

    def _origin_allowed(self) -> bool:
        """A browser sends its cookie from any site's page, so a cookie counts only from ours."""
        if "Origin" in self._request.headers:
            return own_origin(self._request)
        try:
            self._request.get_host()
        except DisallowedHost:
            return False
        return self._token is not None

    def actor(self) -> Actor | None:
        """Return None once the token is revoked, the login has ended or the user is deactivated."""
        if self._token is not None:
            user: object = token_user(self._token)
        else:
            self._request.session = SessionStore(self._request.COOKIES.get(settings.SESSION_COOKIE_NAME))
            user = auth.get_user(self._request)
        return Actor(user, Door.WEBSOCKET, by_token=self._token is not None) if isinstance(user, User) else None
