"""From an incident to its cause and a checked fix."""

from agent.incidents.analysis.job import KIND, analyse, settle_abandoned
from governance.workbench import jobs

__all__ = ["register", "settle_abandoned"]


def register() -> None:
    jobs.register(KIND, analyse)
