"""A time limit on model calls, which look at their cancellation while they wait."""

from time import monotonic

from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.errors import TimedOut

LAST_CALL_SECONDS = 60  # for each call after the agent's own time: a last attempt, its retry, the judge


class Deadline(Cancellation):
    def __init__(self, job: Cancellation, seconds: float) -> None:
        super().__init__()
        self._job, self._end = job, monotonic() + seconds

    def check(self) -> None:
        self._job.check()
        if monotonic() > self._end:
            raise TimedOut(_("The time for this analysis is over."), code="analysis_timeout")
