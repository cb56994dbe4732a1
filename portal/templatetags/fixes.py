from typing import Any

from django import template

from agent.incidents import delivery
from agent.incidents.models import Incident, SlackMessage

register = template.Library()


@register.simple_tag
def delivery_of(incident: Incident) -> dict[str, Any]:
    """For an incident that the reader may see: its fix, any earlier pull request, and a Slack message that failed."""
    return {
        "fix": None if incident.under_way else delivery.current_fix(incident),
        "earlier": incident.fixes.filter(current=False).exclude(pull_url="").first(),
        "unsent": SlackMessage.objects.filter(incident=incident).exclude(error="").first(),
    }
