"""Tools about access: who is asking, asking for more, and finding the personal data to mask."""

from typing import Annotated, Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Notice, Offer, Output, Priority, Tier, ToolContext, tool
from agent.tools.audiences import stewards_a_source
from catalog import snapshot
from catalog.errors import NotFound
from governance.approvals import access_requests
from governance.approvals.access_requests import NAME_CHARS, Days
from governance.models import ApprovalRequest, Role
from governance.models.approvals import REASON_CHARS
from governance.runtime.links import Link
from governance.sources.personal_columns import rescan


@tool(
    gettext_lazy("Request access"),
    Output.OTHER,
    tier=Tier.CONFIRM,
    destructive=False,
    priority=Priority.HIGH,
    offered={"catalog": 5},
)
def request_access(
    context: ToolContext,
    source: Annotated[str, Field(min_length=1, max_length=NAME_CHARS, description="The source's name.")],
    table: Annotated[str, Field(min_length=1, max_length=NAME_CHARS, description="A table, or * for all of them.")],
    reason: Annotated[str, Field(min_length=1, max_length=REASON_CHARS, description="What the data is needed for.")],
    days: Annotated[Days, Field(description="For how long. Leave it out for no end.")] | None = None,
) -> Notice:
    """Ask an admin to let the user read a table. Use the names and the reason that the user gave."""
    return queued(access_requests.request_access(context.actor, source, table, reason, days))


def queued(request: ApprovalRequest) -> Notice:
    sentence = _("Your request “%(title)s” is waiting for review. Nothing changes until it is approved.")
    return Notice(sentence % {"title": request}, Link.REQUESTS.to())


@tool(gettext_lazy("Who am I?"), Output.OTHER, offered={Offer.ALWAYS: 7})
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


@tool(
    gettext_lazy("Scan for personal data"),
    Output.OTHER,
    tier=Tier.CONFIRM,
    role=Role.STEWARD,
    atomic=False,
    priority=Priority.LOW,
    offered={"pii": 4},
    listed=stewards_a_source,
)
def scan_pii(
    context: ToolContext,
    source: Annotated[str, Field(max_length=64, pattern=r"^[\w-]+$")],
    table: Annotated[str, Field(max_length=511, description="Leave it out for the whole source.")] | None = None,
) -> Notice:
    """Sample a source or one table again for personal data. What it finds is masked until a steward rules on it."""
    stewarded = context.actor.stewarded_sources().filter(name=source).first()
    if stewarded is None:
        raise NotFound(_("You are not the steward of a source named %(source)s.") % {"source": source})
    chosen = None
    if table:
        if (found := snapshot.current().sources[source].find_table(table)) is None:
            raise NotFound(_("%(source)s has no table named %(table)s.") % {"source": source, "table": table})
        chosen = stewarded.tables.get(pk=found.id)
    # Counts only: a steward curates columns whose names their own grants, and so the model, may not show.
    summary = rescan(context.actor, stewarded, chosen).summary
    return Notice(summary, Link.PERSONAL_COLUMNS.to(stewarded.pk))
