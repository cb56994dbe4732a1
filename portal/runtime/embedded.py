"""In-process stand-ins for Redis, for an installation that is one process."""

import asyncio
import sys
import threading
import time
from queue import Empty
from typing import Any

from channels.layers import InMemoryChannelLayer
from kombu.transport import memory

_arrival = threading.Condition()


class _WakingChannel(memory.Channel):
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        with _arrival:
            super()._put(queue, message, **options)
            _arrival.notify_all()


class WakingTransport(memory.Transport):
    """Celery's in-memory broker, woken by each task instead of polling for it."""

    Channel = _WakingChannel

    def drain_events(self, connection: Any, timeout: float | None = None, **options: Any) -> None:
        assert self.cycle is not None
        deadline = time.monotonic() + (timeout or 1)
        with _arrival:
            while True:
                try:
                    self.cycle.get(self._deliver, timeout=timeout)
                except Empty:
                    if not _arrival.wait(deadline - time.monotonic()):
                        raise TimeoutError from None
                else:
                    return


class ThreadSafeChannelLayer(InMemoryChannelLayer):
    """Hands a worker's sends to the listeners' event loop, which a plain queue would not wake."""

    def __init__(self) -> None:
        super().__init__(group_expiry=sys.maxsize)  # a tab stays open for more than a day, and leaves its group itself
        self._loop: asyncio.AbstractEventLoop | None = None

    async def group_add(self, group: str, channel: str) -> None:
        self._loop = asyncio.get_running_loop()
        await super().group_add(group, channel)

    async def group_send(self, group: str, message: dict[str, Any]) -> None:
        if self._loop and self._loop.is_running():
            asyncio.run_coroutine_threadsafe(super().group_send(group, message), self._loop)
