"""From an incident to its cause and a checked fix."""

from agent.incidents.analysis.job import analyse, settle_abandoned
from agent.incidents.intake.queueing import JOB
from governance.workbench import jobs

__all__ = ["register", "settle_abandoned"]


def register() -> None:
    jobs.register(JOB, analyse)
