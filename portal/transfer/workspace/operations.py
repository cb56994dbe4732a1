"""The sections about running Steward: `prices`, `retention` and `schedules`."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agent.llm.cost import known_models
from agent.models import ModelPrice
from catalog.errors import NotFound
from governance import retention
from governance.models import RetentionRule
from governance.workbench import maintenance, pipelines
from portal.transfer.workspace.run import Run
from portal.transfer.workspace.schema import PriceEntry, RetentionEntry, ScheduleEntry


def apply_price(run: Run, entry: PriceEntry) -> None:
    run.define((ModelPrice, entry.model, entry.since), "since")
    if entry.model not in known_models(run.actor):  # no fault: a file holds no models, so they may come after it
        message = _("%(model)s has a price, but no model of that name is set up yet. Check the spelling.")
        run.notes.append(message % {"model": entry.model})
    stored = ModelPrice.objects.filter(model=entry.model, since=entry.since).first()
    run.save(stored or ModelPrice(), dict(entry))


def apply_retention(run: Run, entry: RetentionEntry) -> None:
    run.define((RetentionRule, entry.kind), "kind")
    if due := retention.set_rule(run.actor, entry.kind, entry.days).due:
        message = _("With this file, the next retention run removes %(kind)s for good. Due now: %(due)d.")
        run.notes.append(message % {"kind": entry.kind, "due": due})


def apply_schedule(run: Run, entry: ScheduleEntry) -> None:
    key = run.sources.get(entry.source, "source").pk if entry.source else maintenance.KEY
    pipeline_id = f"{entry.pipeline}:{key}"
    run.define(pipeline_id, "pipeline")
    when = pipelines.tidy(entry.when)
    try:
        current = pipelines.get_pipeline(run.actor, pipeline_id).when
    except NotFound:
        if when:
            raise ValidationError({"source": _("This source has no quality rules to check. Add one.")}) from None
        return
    if when != current:
        pipelines.set_schedule(run.actor, pipeline_id, when)
