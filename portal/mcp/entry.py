"""Authenticates a request to /mcp by its Host, its Origin and its token. Cookies are ignored."""

import io
import logging
from importlib import import_module
from typing import Any

from asgiref.sync import ThreadSensitiveContext
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, JsonResponse
from django.utils import translation
from django.utils.translation import gettext as _

from governance.actors import Actor, EntryPoint
from governance.identity import api_tokens
from governance.identity.login_throttle import record_refused_entry
from governance.runtime.db import DATABASE_DOWN
from portal.http.authentication import bearer_secret, own_origin
from portal.http.context import absolute_url
from portal.http.errors import database_down
from portal.mcp.caller import Caller, in_thread

logger = logging.getLogger(__name__)
PATH = "/mcp"


async def mcp(scope: Any, receive: Any, send: Any) -> None:
    request = ASGIRequest(scope, io.BytesIO())
    language = translation.get_language_from_request(request)
    async with ThreadSensitiveContext():  # a thread for this request alone, as Django gives its own
        try:
            admitted = await in_thread(language, _admit, request)
        except DATABASE_DOWN as error:
            logger.warning("The database is down; an MCP request is turned away: %s", error)
            admitted = await in_thread(language, database_down)
        if isinstance(admitted, Caller):
            # In a thread, as the first import takes a second.
            protocol = await in_thread(language, import_module, "portal.mcp.protocol")
            await protocol.serve(admitted, scope, receive, send)
        else:
            headers = [(name.encode(), value.encode()) for name, value in admitted.items()]
            await send({"type": "http.response.start", "status": admitted.status_code, "headers": headers})
            await send({"type": "http.response.body", "body": admitted.content})


def _admit(request: HttpRequest) -> Caller | JsonResponse:
    try:
        request.get_host()
    except DisallowedHost:
        message = _("Steward does not answer at this address. An admin can set it as STEWARD_URL.")
        return _refuse(request, 421, "bad_host", message)
    if "Origin" in request.headers and not own_origin(request):
        return _refuse(request, 403, "bad_origin", _("Pages of other sites cannot call Steward."))
    secret = bearer_secret(request.headers.get("Authorization", ""))
    if secret is None:
        message = _("Send a token as Authorization: Bearer. Make one on your account page.")
        return _error(401, "not_authenticated", message)
    token = api_tokens.find_token(secret)
    if token is None:
        return _refuse(request, 401, "bad_token", _("This token is not valid. Make a new one on your account page."))
    api_tokens.note_use(token)
    actor = Actor(token.user, EntryPoint.MCP, by_token=True)
    return Caller(actor, token, absolute_url(request, "/").removesuffix("/"), translation.get_language())


def _refuse(request: HttpRequest, status: int, code: str, message: str) -> JsonResponse:
    record_refused_entry(EntryPoint.MCP, code, request.META.get("REMOTE_ADDR", ""))
    return _error(status, code, message)


def _error(status: int, code: str, message: str) -> JsonResponse:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JsonResponse({"code": code, "message": message}, status=status, headers=headers)
