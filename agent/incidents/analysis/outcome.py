"""How long an analysis may take, and what it leaves on its incident."""

from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.errors import TimedOut

# What an analysis leaves on its incident.


@dataclass
class Outcome:
    """It is filled on the way, so that a model that fails loses neither its steps nor a cause that it gave."""

    cause: str = ""
    edits: list[dict[str, str]] = field(default_factory=list)
    diff: str = ""
    no_fix: str = ""
    judgement: dict[str, Any] = field(default_factory=dict)
    steps: list[dict[str, str]] = field(default_factory=list)


# A time limit on model calls, which look at their cancellation while they wait.

LAST_CALL_SECONDS = 60  # for each call after the agent's own time: a last attempt, its retry, the judge


class Deadline(Cancellation):
    def __init__(self, job: Cancellation, seconds: float) -> None:
        super().__init__()
        self._job, self._end = job, monotonic() + seconds

    def check(self) -> None:
        self._job.check()
        if monotonic() > self._end:
            raise TimedOut(_("The time for this analysis is over."), code="analysis_timeout")
