"""Work that is too long for a request or a turn. It has a queue and a pool of its own, so it never holds up chat."""

from governance.workbench.jobs.running import AWAITED_QUEUE, Work, leaving, register, run_job, sweep, watch
from governance.workbench.jobs.starting import cancel, error_for, errors_for, own_job, start, stop
from governance.workbench.models.jobs import Job

__all__ = [
    "AWAITED_QUEUE",
    "Job",
    "Work",
    "cancel",
    "error_for",
    "errors_for",
    "leaving",
    "own_job",
    "register",
    "run_job",
    "start",
    "stop",
    "sweep",
    "watch",
]
