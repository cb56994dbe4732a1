"""Tools that tell what is built on what, and what has changed under it."""

from typing import Annotated, Any

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Findings, Output, ToolContext, tool
from agent.tools.audiences import reads_or_stewards
from agent.tools.catalog import locate
from agent.tools.listings import listing_fingerprint
from catalog.fields import Level
from governance.access.clearance import may_send
from governance.workbench.lineage import Dependent, Edge, lineage_of
from governance.workbench.schema_changes import Impact, Viewer

LISTED = 100
Name = Annotated[str, Field(max_length=511, pattern=r"^[^\x00]*$")]


@tool(
    gettext_lazy("Show lineage"),
    Output.OTHER,
    offered={"marts": 2, "lineage": 1, "schema-changes": 2},
    listed=reads_or_stewards,
)
def get_lineage(context: ToolContext, table: Name, column: Name | None = None, source: Name | None = None) -> Findings:
    """What a table, mart or column is made from (upstream), and the marts, metrics, saved queries and examples that
    depend on it (downstream). "feeds" passes values on; "uses" only filters, joins or counts."""
    home, held = locate(context, table, source)
    levels: list[int] = [Level.PUBLIC]

    def may_name(dependent: Dependent) -> bool:
        if allowed := may_send(context.ceiling, dependent.level, has_values=dependent.has_values):
            levels.append(dependent.level)
        return allowed

    found = lineage_of(context.actor, home.name, home.short_name(held), column or "", may_name=may_name)
    edges = [_edge("upstream", each) for each in found.upstream] + [_edge("downstream", e) for e in found.downstream]
    caveats = []
    if found.truncated:
        caveats.append(_("There is more than can be shown. Choose a table or a column to see all of its lineage."))
    if found.broken:
        caveats.append(found.broken_note)
    if found.private:
        caveats.append(found.private_note)
    return Findings(edges, caveats=caveats, fingerprint=listing_fingerprint(context), level=max(levels))


def _edge(direction: str, edge: Edge) -> dict[str, Any]:
    described = {
        "direction": direction,
        "from": edge.start.name,
        "relation": edge.relation,
        "to": edge.end.name,
        "kind": edge.end.kind,
        "owner": edge.end.owner,
        "broken": edge.end.broken,
        "feeding_columns": ", ".join(edge.feeds),
        "used_columns": ", ".join(edge.uses),
    }
    return {key: value for key, value in described.items() if value}


@tool(
    gettext_lazy("Show schema changes"),
    Output.OTHER,
    offered={"schema-changes": 1, "sources": 3},
    listed=reads_or_stewards,
)
def get_schema_changes(context: ToolContext, source: Name | None = None, table: Name | None = None) -> Findings:
    """Tables and columns that were added, dropped or retyped, newest first, with what each change broke."""
    viewer = Viewer(context.actor, ceiling=context.ceiling)
    changes = viewer.changes(source or context.source)
    if table:
        changes = changes.filter(table__name__iexact=table.rpartition(".")[2])
    listed = list(changes[: LISTED + 1])
    if not listed:  # a misspelt name must not read as "nothing has changed"; a dropped one has its changes
        context.sources(source)
        if table:
            locate(context, table, source)
    impacts = viewer.impacts(listed[:LISTED])
    more = _("Only the latest %(count)d changes are listed. Name a table, or open the schema changes page.")
    return Findings(
        list(map(_impact, impacts)),
        caveats=[more % {"count": LISTED}] if len(listed) > LISTED else [],
        fingerprint=listing_fingerprint(context),
        level=max((each.level for impact in impacts for each in impact.breaks), default=Level.PUBLIC),
    )


def _impact(impact: Impact) -> dict[str, Any]:
    change = impact.change
    breaks = [
        f"{e.kind} {e.name}{e.owner and f' of {e.owner}'} ({'suspended' if e.suspended else e.state})"
        for e in impact.breaks
    ]
    described = {
        "at": timezone.localtime(change.at).isoformat(timespec="minutes"),
        "source": change.table.source.name,
        "change": change.kind,
        "name": change.name,
        "old_type": change.old_type,
        "new_type": change.new_type,
        "breaks": "; ".join(breaks),
        "breaks_others": impact.others,
    }
    return {key: value for key, value in described.items() if value}
