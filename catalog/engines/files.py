"""What the engines that read a local file share. Their `execute` and `plan` run in a worker process."""

import os
from abc import abstractmethod
from collections.abc import Generator
from pathlib import Path
from typing import Any

from django.db import connection
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.engines.base import Engine, GuardedQuery, Limits, PlanStep, Rows, own_database
from catalog.engines.workers import pool
from catalog.errors import Invalid, Unavailable


class FileEngine(Engine):
    def __init__(self, url: str) -> None:
        scheme = self.schemes[0]
        path = url.removeprefix(f"{scheme}:///")
        if path in (url, "", ":memory:") or "\0" in path:
            message = _("Give the file as %(scheme)s:////absolute/path or %(scheme)s:///relative/path.")
            raise Invalid(message % {"scheme": scheme}, code="invalid_url")
        self.path = Path(path).absolute()
        self.location = str(self.path)

    @abstractmethod
    def plan(self, query: GuardedQuery, limits: Limits) -> list[PlanStep]:
        """Do the work of `explain`. Like `execute`, it is stopped by ending its process."""

    def explain(self, query: GuardedQuery, limits: Limits, cancellation: Cancellation) -> list[PlanStep]:
        [steps] = self._in_worker("_plan_here", (query, limits), limits, cancellation)
        return list(steps)

    def _batches(
        self, query: GuardedQuery, limits: Limits, cancellation: Cancellation, rows_each: int, bytes_each: int
    ) -> Generator[Rows, None, None]:
        return self._in_worker("_batches_here", (query, limits, rows_each, bytes_each), limits, cancellation)

    def _in_worker(
        self, method: str, arguments: tuple[Any, ...], limits: Limits, cancellation: Cancellation
    ) -> Generator[Any, None, None]:
        self._find_file()  # a worker does not know which file is Steward's own
        return pool.results((type(self), f"{self.schemes[0]}:///{self.path}", method, arguments), limits, cancellation)

    def _plan_here(self, query: GuardedQuery, limits: Limits) -> Generator[list[PlanStep], None, None]:
        yield self.plan(query, limits)

    def _batches_here(self, query: GuardedQuery, limits: Limits, *each: int) -> Generator[Rows, None, None]:
        return super()._batches(query, limits, Cancellation(), *each)

    def _find_file(self) -> os.stat_result:
        """Call it before each opening: the path can come to lead somewhere else."""
        if not os.path.isfile(self.path):  # noqa: PTH113 - pathlib's raises if a folder on the way is closed to us
            raise self._unavailable(_("there is no such file"))
        own = Path(connection.settings_dict["NAME"])
        if connection.vendor == "sqlite" and own.exists() and own.samefile(self.path):
            raise own_database()
        return self.path.stat()

    def _unavailable(self, cause: object) -> Unavailable:
        message = _("The file %(file)s cannot be read: %(cause)s. Check the source's URL, or try again.")
        return Unavailable(message % {"file": self.path.name, "cause": cause})
