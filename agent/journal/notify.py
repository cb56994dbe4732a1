"""Notifies clients of a turn's new events. If a notification is lost, they find the events on their next poll."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from uuid import UUID

from channels.layers import get_channel_layer
from django.db import transaction

from agent import event_loop

logger = logging.getLogger(__name__)
LOOK_AGAIN = 1.0  # seconds after which a follower looks without a notification
GATHER = 0.05  # seconds for which a turn's progress is gathered, so that a burst of it is read once


def _group(user_id: int) -> str:
    return f"user.{user_id}"


def notify(user_id: int, turn_id: UUID, *, ended: bool) -> None:
    """Send it once the current transaction has committed."""
    message = {"type": "notification", "turn_id": str(turn_id), "ended": ended}
    transaction.on_commit(lambda: event_loop.submit(get_channel_layer().group_send(_group(user_id), message)))


class Notifications:
    """The turns of one user that have been notified and not yet looked at."""

    def __init__(self) -> None:
        self._turns: set[UUID] = set()
        self._arrived = asyncio.Event()

    def add(self, turn_id: UUID, *, at_once: bool = True) -> None:
        if at_once:
            self._arrived.set()
        elif not self._turns:
            asyncio.get_running_loop().call_later(GATHER, self._wake)
        self._turns.add(turn_id)

    def _wake(self) -> None:
        if self._turns:
            self._arrived.set()

    async def wait(self) -> set[UUID]:
        """Return the turns notified since the last call, or none after `LOOK_AGAIN`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOK_AGAIN):
                await self._arrived.wait()
        self._arrived.clear()
        turns, self._turns = self._turns, set()
        return turns


@asynccontextmanager
async def listening(user_id: int) -> AsyncIterator[Notifications]:
    notifications = Notifications()
    listener = asyncio.create_task(_listen(_group(user_id), notifications))
    try:
        await asyncio.sleep(0)  # lets it subscribe before the caller starts a turn
        yield notifications
    finally:
        listener.cancel()


async def _listen(group: str, notifications: Notifications) -> None:
    layer = get_channel_layer()
    while True:
        try:
            channel = await layer.new_channel()
            try:
                await layer.group_add(group, channel)
                while True:
                    message = await layer.receive(channel)
                    notifications.add(UUID(message["turn_id"]), at_once=message["ended"])
            finally:
                await layer.group_discard(group, channel)
        except Exception as error:  # each layer has errors of its own
            logger.warning("The channel layer is down; polling instead: %s", error)
            await asyncio.sleep(LOOK_AGAIN)
