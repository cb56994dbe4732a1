from typing import Any

from django.utils.translation import gettext_lazy

from agent.tool_registry import ToolContext, tool


@tool(gettext_lazy("Who am I?"))
def whoami(context: ToolContext) -> dict[str, Any]:
    """Tell who is asking: user name, role, groups, attributes and the sources they can read."""
    user = context.actor.user
    return {
        "user": user.username,
        "role": user.role,
        "groups": sorted(user.groups.values_list("name", flat=True)),
        "attributes": user.attributes,
        "sources": list(context.access.sources),
    }
