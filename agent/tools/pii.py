from typing import Annotated

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Notice, Tier, ToolContext, tool
from catalog import snapshot
from catalog.errors import NotFound
from governance.models import Role
from governance.runtime.links import Link
from governance.sources.personal_columns import rescan


@tool(gettext_lazy("Scan for personal data"), tier=Tier.CONFIRM, role=Role.STEWARD, atomic=False)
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
