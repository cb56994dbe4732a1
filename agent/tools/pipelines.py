"""Tools for the scheduled jobs. A run's error can name hosts and quote data, so they give only its code."""

from datetime import datetime
from typing import Annotated

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import Field

from agent.tool_registry import Findings, Output, Plan, Tier, ToolContext, tool
from catalog.errors import Invalid, NotFound
from governance.access import Access
from governance.access.clearance import may_send
from governance.access.dependencies import role_fingerprint
from governance.actors import Actor
from governance.runtime.links import Link
from governance.workbench import pipelines
from governance.workbench.pipelines import Pipeline

RUNS_SHOWN = 20
Named = Annotated[str, Field(min_length=1, max_length=200, description="Its id, or its source's or mart's name.")]


def _follows_a_pipeline(actor: Actor, access: Access) -> bool:
    return bool(pipelines.list_pipelines(actor))


def _may_run_a_pipeline(actor: Actor, access: Access) -> bool:
    return any(each.subject.may_run for each in pipelines.list_pipelines(actor))


@tool(
    gettext_lazy("List pipelines"),
    Output.OTHER,
    offered={"cdc": 2, "pipelines": 1, "dashboard": 4, "sources": 4},
    listed=_follows_a_pipeline,
)
def list_pipelines(context: ToolContext) -> Findings:
    """List the scheduled jobs (sync, mart refresh, quality, personal data scan, retention) and how each last ran."""
    found = _readable(context)
    rows = [
        {
            "id": each.id,
            "pipeline": str(each),
            "schedule": each.when_in_words,
            "next_run": _time(each.schedule.next_at if each.schedule else None),
            "last_run": _time(each.last_run.created_at if each.last_run else None),
            "status": each.last_run.status if each.last_run else None,
        }
        for each in found
    ]
    return Findings(rows, fingerprint=role_fingerprint(context.actor), level=_level(found))


@tool(
    gettext_lazy("Show a pipeline's runs"),
    Output.OTHER,
    offered={"marts": 4, "cdc": 3, "pipelines": 2},
    listed=_follows_a_pipeline,
)
def get_pipeline_runs(context: ToolContext, pipeline: Named) -> Findings:
    """Give the recent run history of a scheduled job: when, how long, and whether it succeeded or failed."""
    found = _named(context, pipeline)
    rows = [
        {
            "pipeline": name,
            "started": _time(run.created_at),
            "status": run.status,
            "seconds": None if run.seconds is None else round(run.seconds, 1),
            "outcome": run.error_code or run.summary,
        }
        for name, run in ((str(each), run) for each in found for run in each.runs()[:RUNS_SHOWN])
    ]
    rows.sort(key=lambda row: str(row["started"]), reverse=True)
    return Findings(rows[:RUNS_SHOWN], fingerprint=role_fingerprint(context.actor), level=_level(found))


@tool(
    gettext_lazy("Run a pipeline"), Output.OTHER, tier=Tier.PLAN, offered={"pipelines": 3}, listed=_may_run_a_pipeline
)
def run_pipeline(context: ToolContext, pipeline: Named) -> Plan:
    """Plan running a scheduled job now, such as a source's sync or a mart's refresh. A person starts it."""
    found, *others = _named(context, pipeline)
    if others:
        choices = ", ".join(f"{each.id} ({each})" for each in (found, *others))
        raise Invalid(_("Several pipelines have that name. Give one's id: %(choices)s.") % {"choices": choices})
    if not found.subject.may_run:
        steps = [_("You may follow this pipeline, but not run or change it."), _("Ask its owner or an admin.")]
    elif found.running:
        steps = [_("It is running already. Follow it on its page.")]
    else:
        steps = [_("Open the page of “%(name)s”.") % {"name": found}, _("Press Run now. It will run as you.")]
    return Plan(steps, Link.PIPELINE.to(found.id))


def _readable(context: ToolContext) -> list[Pipeline]:
    return [each for each in pipelines.list_pipelines(context.actor) if may_send(context.ceiling, each.subject.level)]


def _named(context: ToolContext, name: str) -> list[Pipeline]:
    wanted = name.strip().casefold()
    found = [
        each
        for each in _readable(context)
        if wanted in (each.id, each.kind.name, each.subject.name.casefold(), str(each).casefold())
    ]
    if not found:
        raise NotFound(_("No such pipeline is available to you."))
    return found


def _level(some: list[Pipeline]) -> int:
    return max((each.subject.level for each in some), default=0)


def _time(moment: datetime | None) -> str | None:
    return timezone.localtime(moment).strftime("%Y-%m-%d %H:%M:%S") if moment else None
