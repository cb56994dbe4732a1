"""Services, and the way of their errors into incidents."""

from agent.incidents.intake import retention, services, sight
from agent.incidents.intake.queueing import start_waiting
from agent.incidents.intake.scrubbing import scrub, scrub_source
from agent.incidents.intake.sight import get_incident, may_approve, services_approved_by, services_seen_by, visible
from governance import duties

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
    retention.register_target()
    duties.SIGHTS["service"] = sight.still_sees
