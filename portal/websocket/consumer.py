"""The chat websocket. It sends what the database holds, so live events and replayed ones are the same."""

import asyncio
import json
import logging
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Any, TypeVar
from uuid import UUID

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.http import HttpResponse
from django.utils import translation

from agent import transcript
from agent.nudges import LOOK_AGAIN, listening
from catalog.errors import StewardError, TooMany
from governance import audit, disk, request_ids
from governance.actors import Actor
from governance.connections import DATABASE_DOWN
from portal.doors import REFUSALS
from portal.failures import database_down
from portal.websocket import frames
from portal.websocket.caller import Caller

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
            self._last_seqs = await _in_thread(transcript.running_turns)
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
        self.nudges = await self.cleanup.enter_async_context(listening(actor.user.pk))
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
            with request_ids.serving(actor.request_id), translation.override(self.caller.language):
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
            if not isinstance(outcome, frames.Follow):
                await self.send_frame(outcome)
                return
            if outcome.after is None:
                self.following.setdefault(outcome.turn_id, sys.maxsize)
            else:
                self.following[outcome.turn_id] = outcome.after
            if outcome.accepted:
                await self.send_frame(outcome.accepted)
            else:
                self.nudges.add(outcome.turn_id)

    async def deliver(self) -> None:
        swept_at = time.monotonic()
        while True:
            nudged = await self.nudges.wait()
            try:
                async with self.sending:
                    if time.monotonic() - swept_at >= LOOK_AGAIN:
                        nudged, swept_at = nudged | await _progress.past(self.following), time.monotonic()
                    for turn_id in nudged & self.following.keys():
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
            events = await self.as_caller(
                lambda actor: transcript.events_after(actor, turn_id, self.following[turn_id])
            )
        except StewardError as error:  # its thread has been deleted
            events = [_error_frame(error, turn_id=str(turn_id))]
        for event in events:
            await self.send_frame(event)
            self.following[turn_id] = event["seq"]
        if events and events[-1]["type"] in ("done", "error"):
            del self.following[turn_id]

    async def send_frame(self, frame: transcript.Json) -> None:
        await self.send(json.dumps(frame, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode())


async def _in_thread(work: Callable[[], T]) -> T:
    result: T = await database_sync_to_async(work, thread_sensitive=False, executor=_threads)()
    return result


def _act(actor: Actor, text: str | None) -> frames.Follow | transcript.Json:
    frame: dict[str, Any] = {}
    try:
        frame = frames.parse(text)
        with disk.named():
            return frames.act(actor, frame)
    except StewardError as error:
        if isinstance(error, REFUSALS):
            audit.record_refusal(actor, error, path=PATH)
        about = {
            key: frame[key] for key in ("idempotency_key", "turn_id", "action_id") if isinstance(frame.get(key), str)
        }
        return _error_frame(error, **about)


def _error_frame(error: StewardError, **about: str) -> transcript.Json:
    wait = {"retry_after": error.retry_after} if isinstance(error, TooMany) else {}
    return {"seq": 0, "type": "error", "code": error.code, "message": error.message, **wait, **about}
