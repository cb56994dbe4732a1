"""A worker holds a row, such as a turn or a job, for a while, and keeps renewing for as long as it lives."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from catalog.cancellation import Cancellation

Key = tuple[UUID, int]  # a row's id, and the attempt that claimed it


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.STEWARD_LEASE_SECONDS)


class Leases:
    """Those that this process holds on rows with `attempt` and `lease_until`. One that leaves `running` is lost."""

    def __init__(self, running: QuerySet[Any]) -> None:
        self._running = running
        self._held: dict[Key, Cancellation] = {}

    @contextmanager
    def holding(self, row: Any) -> Iterator[Cancellation]:
        """Keep the lease during the block. The cancellation fires if the row stops being this attempt's."""
        key = (row.pk, row.attempt)
        self._held[key] = Cancellation()
        try:
            yield self._held[key]
        finally:
            del self._held[key]

    def watch(self, *, renew: bool) -> None:
        """Interrupt the work on each row that has been stopped or taken over, and renew the others if asked."""
        held = self._held.copy()
        if not held:
            return
        for key in held.keys() - set(self._running.filter(pk__in=[pk for pk, _ in held]).values_list("pk", "attempt")):
            held[key].request()
        if renew:
            self.update(lease_until=lease_end())

    def update(self, **fields: object) -> None:
        """Write to the rows that are still this process's."""
        if ours := [Q(pk=pk, attempt=attempt) for pk, attempt in self._held.copy()]:
            self._running.filter(Q(*ours, _connector=Q.OR)).update(**fields)
