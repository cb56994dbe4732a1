"""Sets up services, receives their errors and groups them into incidents."""

from agent.incidents.intake import services
from agent.incidents.intake.queueing import start_waiting
from agent.incidents.intake.scrubbing import scrub, scrub_source
from agent.incidents.intake.selectors import (
    get_incident,
    may_approve,
    services_approved_by,
    services_seen_by,
    still_sees,
    visible,
)
from governance.access.dependencies import USER_CHECKS, On

__all__ = [
    "get_incident",
    "may_approve",
    "scrub",
    "scrub_source",
    "services_approved_by",
    "services_seen_by",
    "start_waiting",
    "visible",
]


def register() -> None:
    services.register_rule()
    services.register_target()
    USER_CHECKS[On.SERVICE] = still_sees
