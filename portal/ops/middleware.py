"""Runs first on every request: gives it an id, finds its real client and protocol, and logs it."""

import logging
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote, urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from governance.runtime.request_id import serving
from portal.http.errors import Handler
from portal.ops.health import PROBES

Application = Callable[[Any, Any, Any], Awaitable[None]]
logger = logging.getLogger("steward.request")


def behind_proxy(application: Application) -> Application:
    """A request for an https STEWARD_URL counts as secure unless a trusted proxy says otherwise.

    Behind a proxy that does not say which protocol the client used, the redirect to HTTPS would else loop.
    """
    public = urlsplit(settings.STEWARD_URL)
    forwarded: Application = ProxyHeadersMiddleware(application, settings.TRUSTED_PROXIES)

    def for_https(scope: Any) -> bool:
        host = split_domain_port(dict(scope["headers"]).get(b"host", b"").decode("latin-1"))[0]
        return scope["type"] == "http" and public.scheme == "https" and host.strip("[]") == public.hostname

    async def presuming(scope: Any, receive: Any, send: Any) -> None:
        await forwarded(scope | {"scheme": "https"} if for_https(scope) else scope, receive, send)

    return presuming


def keep_method_in_redirect(get_response: Handler) -> Handler:
    """Django's redirect to HTTPS is a 301, after which a client repeats a POST as a GET and takes that for success."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if response.status_code == 301 and settings.SECURE_SSL_REDIRECT and not request.is_secure():
            response.status_code = 308
        return response

    return middleware


def with_request_id(application: Application) -> Application:
    """The id is always our own. A client that could choose it could pass its audit records off as another's."""

    async def identified(scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            # Each frame is a request of its own. A connection that is used again may still carry its last one's id.
            with serving(""):
                await application(scope, receive, send)
            return
        request_id, began = uuid.uuid4().hex, time.monotonic()

        async def sending(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
                level = logging.DEBUG if scope["path"] in PROBES else logging.INFO
                line = (scope["method"], quote(scope["path"], safe="/:@+"), message["status"], time.monotonic() - began)
                logger.log(level, "%s %s %d in %.3f s", *line)
            await send(message)

        with serving(request_id):
            await application(scope, receive, sending)

    return identified
