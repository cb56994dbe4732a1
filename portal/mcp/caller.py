"""Who sent an MCP request, and how work is done for them off the event loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from asgiref.sync import sync_to_async
from django.utils import translation

from governance.actors import Actor
from governance.models import ApiToken
from governance.runtime.db import release_connection

T = TypeVar("T")


@dataclass(frozen=True)
class Caller:
    actor: Actor
    token: ApiToken
    site: str  # Steward's address, for links
    language: str

    async def run(self, work: Callable[..., T], *arguments: Any) -> T:
        return await in_thread(self.language, work, *arguments)


async def in_thread(language: str, work: Callable[..., T], *arguments: Any) -> T:
    """The database connection goes back after each piece of work, so that a request that waits holds none."""

    def run() -> T:
        try:
            with translation.override(language):
                return work(*arguments)
        finally:
            release_connection()

    return await sync_to_async(run)()
