"""Tools for data marts. A mart's SQL and its watermark can hold stored values, so neither is returned."""

from typing import Annotated, Any

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Findings, Notice, Output, Tier, ToolContext, source_of, tool
from agent.tools.listings import listing_fingerprint
from catalog.models.schema import MART_STORE
from governance.access.clearance import Clearance
from governance.gateway import cut_off_caveat
from governance.runtime.links import Link
from governance.workbench import marts

LISTED = 100


@tool(
    gettext_lazy("Create a data mart"),
    Output.OTHER,
    tier=Tier.CONFIRM,
    destructive=False,
    useful=lambda access: bool(access.policies),
    offered={"sql-editor": 5, "marts": 3},
)
def create_data_mart(
    context: ToolContext,
    name: Annotated[str, Field(min_length=1, description="Its table name: letters, digits and _.")],
    sql: Annotated[str, Field(min_length=1, description="One SELECT, with a name for each column.")],
    schedule: Annotated[
        str, Field(description="manual, hourly, daily 06:30, weekly, monthly or cron. Always give it.")
    ] = "manual",
    source: Annotated[str | None, Field(description="The source that holds the tables.")] = None,
    description: str | None = None,
    key_columns: Annotated[list[str] | None, Field(description="Only for incremental refresh.")] = None,
    change_column: Annotated[str | None, Field(description="Only for incremental refresh.")] = None,
) -> Notice:
    """Keep a query's result as a data mart: a private table, refreshed on a schedule, that can be asked about."""
    mart = marts.create_mart(
        context.actor,
        name,
        source or source_of(context, sql),
        sql,
        description=description or "",
        schedule="" if schedule.strip().casefold() in ("manual", "none", "수동") else schedule,
        key_columns=key_columns or (),
        change_column=change_column or "",
    )
    sentence = _("The mart %(name)s is being built. Once it is ready you can ask about it; it is private until shared.")
    return Notice(sentence % {"name": mart.name}, Link.MART.to(mart.pk))


@tool(
    gettext_lazy("List data marts"),
    Output.OTHER,
    offered={"marts": 1, "cdc": 1},
    listed=lambda actor, access: marts.visible(actor).exists(),
)
def list_marts(context: ToolContext) -> Findings:
    """List the data marts that the user owns, reads or stewards: state, sharing, schedule and last refresh."""
    theirs = marts.visible(context.actor).filter(Clearance(context.ceiling).covering())
    found = marts.describe(context.actor, theirs[:LISTED])
    notices = marts.notices_for(context.actor).count()
    told = _("You have notices of marts that were closed, deleted or made private. Read them on the Data marts page.")
    return Findings(
        [_row(mart) for mart in found],
        caveats=[cut_off_caveat(LISTED)] * theirs[LISTED:].exists() + [told] * bool(notices),
        fingerprint=listing_fingerprint(context),
        level=max((mart.level for mart in found), default=0),
    )


def _row(mart: marts.MartView) -> dict[str, Any]:
    row = {
        "name": mart.name,
        "description": mart.description,
        "owner": mart.owner,
        "state": mart.state.value,
        "shared": mart.shared,
        "refresh": "incremental" if mart.incremental else "full",
        "refreshed_at": mart.refreshed_at and timezone.localtime(mart.refreshed_at).strftime("%Y-%m-%d %H:%M"),
    }
    if mart.closed_because:
        row["closed_because"] = mart.closed_because
    if mart.masks:
        row["masked"] = sorted(mart.masks)
    if mart.readable:
        row |= {"source": MART_STORE, "columns": [column.name for column in mart.columns], "rows": mart.rows}
    if mart.pipeline:
        run = mart.pipeline.last_run
        row |= {"schedule": mart.pipeline.when_in_words, "last_run": run and (run.error_code or run.status)}
    return row
