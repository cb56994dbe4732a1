"""The sections about running Steward: `services`, `prices`, `retention` and `schedules`."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from agent.incidents.intake.services import SECRETS, dropped_tokens, shown_repository
from agent.incidents.models import Service
from agent.llm.cost import known_models
from agent.models import ModelPrice
from catalog.errors import NotFound
from catalog.models import Source
from catalog.models.schema import MART_STORE
from governance import curation, retention
from governance.models import RetentionRule
from governance.workbench import maintenance, pipelines
from governance.workbench.maintenance import PII_SCAN, SYNC, USUAL_SCAN
from governance.workbench.models.jobs import Schedule
from governance.workbench.models.quality import QualityRule
from governance.workbench.quality.checks import PIPELINE as QUALITY
from governance.workbench.quality.resources import QUALITY_RULE
from portal.transfer.workspace.access import expand
from portal.transfer.workspace.run import Entries, Export, Run, filled, level_name
from portal.transfer.workspace.schema import (
    PriceEntry,
    RetentionEntry,
    ScheduleEntry,
    ServiceEntry,
)

SETTINGS = ("branch", "level", "hourly_analyses", "slack_channel", "slack_url", "github_repository", "github_url")
USERS, GROUPS = ("viewers", "approvers"), ("viewer_groups", "approver_groups")


def apply_service(run: Run, entry: ServiceEntry) -> None:
    run.define((Service, entry.name.casefold()))
    service = Service.objects.filter(name__iexact=entry.name).first() or Service(name=entry.name)
    values = entry.given(*SETTINGS) | {key: expand(text, key) for key, text in entry.given(*SECRETS).items()}
    users = {key: [run.user(name, key) for name in names] for key, names in entry.given(*USERS).items()}
    groups = {key: [run.group(name, key) for name in names] for key, names in entry.given(*GROUPS).items()}
    run.save(service, values | dict.fromkeys(dropped_tokens(service, values), ""), **users, **groups)


def export_services(export: Export) -> Entries:
    """No secret is written out."""
    for service in Service.objects.all():
        repository = service.repository
        if not repository or repository != shown_repository(service):
            variable = f"SERVICE_{service.pk}_REPOSITORY"
            repository = f"${{{variable}}}"
            message = _("Before applying the file, set %(variable)s to the repository of the service %(service)s.")
            export.notes.append(message % {"variable": variable, "service": service})
        yield {
            "name": service.name,
            "repository": repository,
            **filled(**{key: getattr(service, key) for key in SETTINGS}),
            "level": level_name(service.level),
            **{key: sorted(map(str, curation.related(service, key))) for key in (*USERS, *GROUPS)},
        }


def apply_price(run: Run, entry: PriceEntry) -> None:
    run.define((ModelPrice, entry.model, entry.since), "since")
    if entry.model not in known_models(run.actor):  # no fault: a file holds no models, so they may come after it
        message = _("%(model)s has a price, but no model of that name is set up yet. Check the spelling.")
        run.notes.append(message % {"model": entry.model})
    stored = ModelPrice.objects.filter(model=entry.model, since=entry.since).first()
    run.save(stored or ModelPrice(), dict(entry))


def export_prices(export: Export) -> Entries:
    for price in ModelPrice.objects.order_by("model", "since"):
        given = {key: getattr(price, key) for key in ("input_price", "output_price", "cached_price")}
        amounts = {key: f"{amount.normalize():f}" for key, amount in given.items() if amount is not None}
        yield {"model": price.model, "since": price.since, **amounts}


def apply_retention(run: Run, entry: RetentionEntry) -> None:
    run.define((RetentionRule, entry.kind), "kind")
    if due := retention.set_rule(run.actor, entry.kind, entry.days).due:
        message = _("With this file, the next retention run removes %(kind)s for good. Due now: %(due)d.")
        run.notes.append(message % {"kind": entry.kind, "due": due})


def export_retention(export: Export) -> Entries:
    yield from map(dict, RetentionRule.objects.order_by("kind").values("kind", "days"))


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


def export_schedules(export: Export) -> Entries:
    """A source, a quality rule and a retention rule each start a schedule, so one that was ended is written empty."""
    stored = {(each.kind, each.key): each.when for each in Schedule.objects.all()}
    rules = QUALITY_RULE.rows(QualityRule.objects.all())
    checked = {rule.source for rule in rules if not QUALITY_RULE.export_fault(rule)}
    for source in Source.objects.exclude(name=MART_STORE).order_by("name"):
        for kind in (SYNC, PII_SCAN, QUALITY):
            when = stored.get((kind, str(source.pk)), "")
            if {SYNC: when, PII_SCAN: when != USUAL_SCAN, QUALITY: source in checked}[kind]:
                yield {"pipeline": kind, "source": source.name, "when": when}
    when = stored.get((maintenance.KIND, maintenance.KEY), "")
    if when or RetentionRule.objects.exists():
        yield {"pipeline": maintenance.KIND, "when": when}
