from typing import Annotated

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Notice, Tier, ToolContext, tool
from governance.approvals import access_requests
from governance.approvals.access_requests import NAME_CHARS, Days
from governance.models import ApprovalRequest
from governance.models.approvals import REASON_CHARS
from governance.runtime.links import Link


@tool(gettext_lazy("Request access"), tier=Tier.CONFIRM, destructive=False)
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
