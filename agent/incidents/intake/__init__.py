"""Services, and the way of their errors into incidents."""

from agent.incidents.intake import services
from agent.incidents.intake.scrubbing import scrub
from agent.incidents.intake.sight import get_incident, may_approve, services_approved_by, services_seen_by, visible

__all__ = ["get_incident", "may_approve", "scrub", "services_approved_by", "services_seen_by", "visible"]


def register() -> None:
    services.register_rule()
