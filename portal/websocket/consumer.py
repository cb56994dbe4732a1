"""The chat websocket. It sends what the database holds, so live events and replayed ones are the same.

Each frame from a client names the turn to follow and the last event that the client has seen. A socket stays open for
hours, so its user is authenticated again for everything that passes over it.
"""

import asyncio
import io
import json
import logging
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.exceptions import DisallowedHost
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponse
from django.utils import translation
from django.utils.translation import gettext as _
from rest_framework import serializers

from agent.journal.notify import LOOK_AGAIN, listening
from agent.models import Turn
from agent.turns import confirmations, services
from agent.turns.events import Json, accepted_event, events_after, running_turns
from catalog.errors import Invalid, StewardError, TooMany
from governance.actors import Actor, EntryPoint
from governance.identity.api_tokens import token_user
from governance.identity.login_throttle import record_refused_entry
from governance.models import User
from governance.runtime import disk, request_id
from governance.runtime.db import DATABASE_DOWN
from portal.api.serializers import Body, ConfirmationSerializer, QuestionSerializer
from portal.http.authentication import bearer_secret, own_origin
from portal.http.context import record_if_refusal
from portal.http.errors import database_down
from portal.http.validation import require_storable


class Follow(NamedTuple):
    turn_id: UUID
    after: int | None  # None: from where this socket is, if it follows the turn already
    accepted: Json | None = None  # the first event of a turn that has no others yet


class TurnFrame(Body):
    turn_id = serializers.UUIDField()
    after = serializers.IntegerField(min_value=0, default=0)


def parse(text: str | None) -> dict[str, Any]:
    try:
        frame = json.loads(text or "")
    except (ValueError, RecursionError):
        frame = None
    if not isinstance(frame, dict):
        raise Invalid(_("A frame must be a JSON object, sent as text."))
    require_storable(frame)
    return frame


def act(actor: Actor, frame: dict[str, Any]) -> Follow:
    handler = HANDLERS.get(str(frame.get("type", "ask")))
    if handler is None:
        raise Invalid(_("A frame's type must be one of: %(types)s.") % {"types": ", ".join(HANDLERS)})
    return handler(actor, frame)


def _ask(actor: Actor, frame: dict[str, Any]) -> Follow:
    turn = services.start_turn(actor, QuestionSerializer.question(frame))
    is_new = turn.status == Turn.Status.RUNNING and turn.last_seq == 1
    return Follow(turn.pk, 1, accepted_event(turn)) if is_new else Follow(turn.pk, 0)


def _resume(actor: Actor, frame: dict[str, Any]) -> Follow:
    body = TurnFrame.read(frame)
    return Follow(services.get_turn(actor, body["turn_id"]).pk, body["after"])


def _stop(actor: Actor, frame: dict[str, Any]) -> Follow:
    return Follow(services.cancel_turn(actor, TurnFrame.read(frame)["turn_id"]).pk, None)


def _confirm(actor: Actor, frame: dict[str, Any]) -> Follow:
    decided = confirmations.decide(actor, **ConfirmationSerializer.read(frame))
    return Follow(decided.turn_id, decided.after)


HANDLERS: dict[str, Callable[[Actor, dict[str, Any]], Follow]] = {
    "ask": _ask,
    "resume": _resume,
    "stop": _stop,
    "confirm": _confirm,
}


class Caller:
    def __init__(self, scope: Mapping[str, Any]) -> None:
        self._request = ASGIRequest({**scope, "method": "GET"}, io.BytesIO())
        self._token = bearer_secret(self._request.headers.get("Authorization", ""))
        self.language = translation.get_language_from_request(self._request)

    def admit(self) -> Actor | None:
        """Decide the handshake. A refusal is audited, unless the caller merely has no login."""
        origin_allowed = self._origin_allowed()
        actor = self.actor() if origin_allowed else None
        if actor is None and (self._token is not None or ("Origin" in self._request.headers and not origin_allowed)):
            code = "bad_token" if origin_allowed else "bad_origin"
            record_refused_entry(EntryPoint.WEBSOCKET, code, self._request.META.get("REMOTE_ADDR", ""))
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
        return Actor(user, EntryPoint.WEBSOCKET, by_token=self._token is not None) if isinstance(user, User) else None


T = TypeVar("T")
logger = logging.getLogger(__name__)
PATH = "/ws/chat/"
LOGGED_OUT, SERVER_ERROR = 4401, 1011
IDLE_CHECK_SECONDS = 5  # how soon a socket with nothing to send is closed after its login ends

_threads = ThreadPoolExecutor(8, thread_name_prefix="websocket")


class LoggedOut(Exception):
    pass


class Progress:
    """How far the running turns are. One look serves all the sockets of a process, which may be hundreds."""

    def __init__(self) -> None:
        self._last_seqs: dict[UUID, int] = {}
        self._read_at = 0.0

    async def past(self, following: Mapping[UUID, int]) -> set[UUID]:
        """Those that may have ended, or have an event after the one given."""
        if following and time.monotonic() - self._read_at > LOOK_AGAIN / 4:
            self._read_at = time.monotonic()
            self._last_seqs = await _in_thread(running_turns)
        return {turn_id for turn_id, seq in following.items() if self._last_seqs.get(turn_id, seq + 1) > seq}


_progress = Progress()


class ChatConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = "unused"  # `listening` holds the subscription, and outlives a channel layer that is down

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async with AsyncExitStack() as self.cleanup:
            await super().__call__(scope, receive, send)

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would first tidy the connections of a thread that this consumer never uses.
        await getattr(self, message["type"].replace(".", "_"))(message)

    async def connect(self) -> None:
        self.caller = Caller(self.scope)
        self.following: dict[UUID, int] = {}  # turn -> the last event sent
        self.sending = asyncio.Lock()
        self.checked_at = time.monotonic()
        try:
            actor = await _in_thread(self.caller.admit) if self.scope["path"] == PATH else None
        except DATABASE_DOWN as error:
            logger.warning("The database is down; a websocket is turned away: %s", error)
            await self.turn_away(database_down())
            return
        if actor is None:
            await self.close()
            return
        self.notifications = await self.cleanup.enter_async_context(listening(actor.user.pk))
        await self.accept()
        self.cleanup.callback(asyncio.create_task(self.deliver()).cancel)

    async def turn_away(self, response: HttpResponse) -> None:
        """Closing before the handshake would give 403, which a client takes for a bad token."""
        headers = [(name.encode(), value.encode()) for name, value in response.items()]
        await self.base_send(
            {"type": "websocket.http.response.start", "status": response.status_code, "headers": headers}
        )
        await self.base_send({"type": "websocket.http.response.body", "body": response.content})

    async def as_caller(self, work: Callable[[Actor], T]) -> T:
        def run() -> T:
            actor = self.caller.actor()
            if actor is None:
                raise LoggedOut
            with request_id.serving(actor.request_id), translation.override(self.caller.language):
                return work(actor)

        self.checked_at = time.monotonic()
        return await _in_thread(run)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        async with self.sending:
            try:
                outcome = await self.as_caller(lambda actor: _act(actor, text_data))
            except LoggedOut:
                await self.close(LOGGED_OUT)
                return
            except DATABASE_DOWN as error:  # a client that connects again repeats what was not acknowledged
                logger.warning("The database is down; the websocket is closed: %s", error)
                await self.close(SERVER_ERROR)
                return
            if not isinstance(outcome, Follow):
                await self.send_frame(outcome)
                return
            if outcome.after is None:
                self.following.setdefault(outcome.turn_id, sys.maxsize)
            else:
                self.following[outcome.turn_id] = outcome.after
            if outcome.accepted:
                await self.send_frame(outcome.accepted)
            else:
                self.notifications.add(outcome.turn_id)

    async def deliver(self) -> None:
        swept_at = time.monotonic()
        while True:
            notified = await self.notifications.wait()
            try:
                async with self.sending:
                    if time.monotonic() - swept_at >= LOOK_AGAIN:
                        notified, swept_at = notified | await _progress.past(self.following), time.monotonic()
                    for turn_id in notified & self.following.keys():
                        await self.catch_up(turn_id)
                    if time.monotonic() - self.checked_at > IDLE_CHECK_SECONDS:
                        await self.as_caller(lambda actor: None)
            except DATABASE_DOWN as error:
                logger.warning("The database is down; the websocket will look again: %s", error)
            except LoggedOut:
                await self.close(LOGGED_OUT)
                return
            except Exception:
                logger.exception("Could not deliver events")
                await self.close(SERVER_ERROR)
                return

    async def catch_up(self, turn_id: UUID) -> None:
        try:
            events = await self.as_caller(lambda actor: events_after(actor, turn_id, self.following[turn_id]))
        except StewardError as error:  # its thread has been deleted
            events = [_error_frame(error, turn_id=str(turn_id))]
        for event in events:
            await self.send_frame(event)
            self.following[turn_id] = event["seq"]
        if events and events[-1]["type"] in ("done", "error"):
            del self.following[turn_id]

    async def send_frame(self, frame: Json) -> None:
        await self.send(json.dumps(frame, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode())


async def _in_thread(work: Callable[[], T]) -> T:
    result: T = await database_sync_to_async(work, thread_sensitive=False, executor=_threads)()
    return result


def _act(actor: Actor, text: str | None) -> Follow | Json:
    frame: dict[str, Any] = {}
    try:
        frame = parse(text)
        with disk.named():
            return act(actor, frame)
    except StewardError as error:
        record_if_refusal(actor, error, path=PATH)
        about = {
            key: frame[key] for key in ("idempotency_key", "turn_id", "action_id") if isinstance(frame.get(key), str)
        }
        return _error_frame(error, **about)


def _error_frame(error: StewardError, **about: str) -> Json:
    wait = {"retry_after": error.retry_after} if isinstance(error, TooMany) else {}
    return {"seq": 0, "type": "error", "code": error.code, "message": error.message, **wait, **about}
