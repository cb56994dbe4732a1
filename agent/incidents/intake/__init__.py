"""Services, and the way of their errors into incidents."""

from agent.incidents.intake import selectors as sight
from agent.incidents.intake import services as retention
from agent.incidents.intake.queueing import start_waiting
from agent.incidents.intake.scrubbing import scrub, scrub_source
from agent.incidents.intake.selectors import get_incident, may_approve, services_approved_by, services_seen_by, visible
from governance.access import dependencies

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
    retention.register_rule()
    retention.register_target()
    dependencies.SIGHTS["service"] = sight.still_sees
