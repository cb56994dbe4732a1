"""Steward's template tags."""

from typing import Any

from django import template
from django.urls import reverse

from agent.incidents.delivery import review
from agent.incidents.models import Incident, SlackMessage
from governance.actors import EntryPoint
from governance.models import Role
from governance.workbench import marts
from governance.workbench.delivery import inbox
from portal.admin.page_context import context_of
from portal.http.context import actor_of
from portal.http.navigation import DATA_TOOLS, navigation

register = template.Library()


@register.inclusion_tag("pages/ask_ai.html")
def ask_ai(**context: object) -> dict[str, Any]:
    """A button that opens the assistant with this page's context, as in `{% ask_ai page="catalog" table=name %}`."""
    return {"href": reverse("chat", query={name: str(value) for name, value in context.items() if value})}


@register.inclusion_tag("pages/ask_ai.html", takes_context=True)
def admin_ask_ai(context: template.Context) -> dict[str, Any]:
    """The button for a model's list or object, if that model has one."""
    page = context_of(context.get("opts"), context.get("original"))
    return ask_ai(**page) if page else {}


@register.inclusion_tag("pages/nav.html", takes_context=True)
def sidebar_links(context: template.RequestContext) -> dict[str, Any]:
    actor, groups = actor_of(context.request, EntryPoint.PAGE), navigation(context.request)
    mart_notices = marts.notices_for(actor).count()  # the inbox lists them too, until they are dismissed
    return {
        "groups": groups,
        "unread": inbox.count_unread(actor) + mart_notices,
        "folding": str(DATA_TOOLS),
        "unfolded": actor.has_role(Role.STEWARD) or any(link.current for link in groups[str(DATA_TOOLS)]),
        "waiting": context["approvals_waiting"],
        "mart_notices": mart_notices,
    }


@register.simple_tag
def delivery_of(incident: Incident) -> dict[str, Any]:
    """For an incident that the reader may see: its fix, any earlier pull request, and a Slack message that failed."""
    return {
        "fix": None if incident.under_way else review.current_fix(incident),
        "earlier": incident.fixes.filter(current=False).exclude(pull_url="").first(),
        "unsent": SlackMessage.objects.filter(incident=incident).exclude(error="").first(),
    }
