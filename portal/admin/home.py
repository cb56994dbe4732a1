"""The admin site's home page: the first steps until they are done, and the dashboard.

No figure reads the audit trail, which can be very long.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Count
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from agent.evaluation import reports
from agent.feedback.inbox import count_open
from agent.llm import active_model, cost
from agent.models import ChatModel, Turn
from agent.models.evaluation import EvaluationRun
from catalog.models import (
    Dimension,
    Metric,
    Source,
    Table,
)
from catalog.models.schema import MART_STORE
from fewshot.models import EvaluationSet
from governance import approvals, compliance, curation
from governance.actors import Actor
from governance.compliance.periods import Period
from governance.curation.grants import closed_grants
from governance.models import ApprovalRequest, Grant, RetentionRule, Role, User
from governance.retention import TARGETS
from governance.workbench import pipelines, quality, schema_changes
from governance.workbench.models.jobs import UNFINISHED, Job
from governance.workbench.models.quality import Status
from portal.admin.base import actor, admin_url
from portal.admin.oversight import charts

COST_DAYS = 7


@dataclass(frozen=True)
class Tile:
    title: str
    figure: float | None
    link: str = ""
    note: str = ""
    urgent: bool = True  # anything but zero asks for a person
    unit: str = ""


def dashboard(reader: Actor) -> dict[str, Any]:
    shown: dict[str, Any] = {"queues": _waiting(reader), "oversight": [_evaluation(reader), _exposed(reader)]}
    if reader.has_role(Role.ADMIN):
        shown["oversight"] += [_retention(), *_under_way()]
        summary = cost.summarise(reader, Period.of(timezone.localdate() - timedelta(COST_DAYS - 1)))
        shown |= {"charts": charts(summary) if summary.finest else [], "cost_days": COST_DAYS}
    return shown


def _waiting(reader: Actor) -> list[Tile]:
    runs = [each.last_run for each in pipelines.list_pipelines(reader) if each.last_run]
    return [
        Tile(_("Approvals waiting"), approvals.count_waiting(reader), admin_url(ApprovalRequest)),
        Tile(_("Feedback inbox"), count_open(reader), reverse("inbox"), _("Thumbs-down, failed or declined")),
        Tile(
            _("Unreviewed personal data"),
            compliance.unreviewed_columns(reader).count(),
            reverse("compliance", query={"section": "unreviewed"}),
            _("Columns flagged or not sampled"),
        ),
        Tile(
            _("Schema changes"),
            schema_changes.count_unreviewed(reader),
            reverse("schema_changes"),
            _("Broken things to review"),
        ),
        Tile(
            _("Failing quality"),
            sum(report.status == Status.FAILED for report in quality.reports_for(reader)),
            reverse("quality"),
            _("Of the tables that you may read"),
        ),
        Tile(_("Failed pipelines"), sum(run.status == Job.Status.FAILED for run in runs), reverse("pipelines")),
    ]


def _evaluation(reader: Actor) -> Tile:
    title = _("Latest evaluation")
    run: Any = reports.latest(reader)
    if run is None or not run.cases:
        return Tile(title, None, admin_url(EvaluationSet), _("Accuracy has not been measured yet"), urgent=False)
    facts = {"name": run.name, "right": run.right, "cases": run.cases, "day": timezone.localdate(run.finished_at)}
    note = _("%(name)s: %(right)d of %(cases)d right, on %(day)s") % facts
    link = admin_url(EvaluationRun, "change", run.pk)
    return Tile(title, 100 * run.right / run.cases, link, note, urgent=False, unit="%")


def _exposed(reader: Actor) -> Tile:
    title, note = _("Users who see personal data"), _("Unmasked, through a grant or a mart")
    return Tile(title, compliance.count_exposed_users(reader), reverse("compliance"), note, urgent=False)


def _retention() -> Tile:
    rules = [rule for rule in RetentionRule.objects.order_by("days") if rule.kind in TARGETS]
    kept = (_("%(title)s: %(days)d d") % {"title": TARGETS[rule.kind].title, "days": rule.days} for rule in rules)
    note = ", ".join(kept) or _("Everything is kept for ever")
    return Tile(_("Retention rules"), len(rules), reverse("retention"), note, urgent=False)


def _under_way() -> list[Tile]:
    jobs = dict(Job.objects.filter(status__in=UNFINISHED).order_by().values_list("status").annotate(Count("pk")))
    turns = Turn.objects.filter(status=Turn.Status.RUNNING)
    queued = turns.filter(starts=0).count()
    return [
        Tile(
            _("Jobs running"),
            jobs.get(Job.Status.RUNNING, 0),
            reverse("pipelines"),
            _("Queued: %(count)d") % {"count": jobs.get(Job.Status.QUEUED, 0)},
            urgent=False,
        ),
        Tile(
            _("Questions being answered"),
            turns.filter(starts__gt=0).count(),
            note=_("Queued: %(count)d") % {"count": queued},
            urgent=False,
        ),
    ]


@dataclass(frozen=True)
class Step:
    title: str
    text: str
    link: str  # empty while an earlier step stands in the way
    done: bool


def overview(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    reader = actor(request)
    context["title"] = _("Overview")
    context["totals"] = [
        (capfirst(model._meta.verbose_name_plural), curation.visible(reader, model).count(), admin_url(model))
        for model in (Source, Table, Metric, Dimension, Grant, User)
        if reader.has_role(curation.reading_role(model))
    ]
    context["closed_grants"] = len(closed_grants(curation.visible(reader, Grant)))
    context["steps"] = steps = _admin_steps() if reader.has_role(Role.ADMIN) else _steward_steps(request)
    context["steps_done"] = sum(step.done for step in steps)
    context["next_step"] = next((step for step in steps if step.link and not step.done), None)
    return context | dashboard(reader)


def _admin_steps() -> list[Step]:
    sources = Source.objects.exclude(name=MART_STORE)
    source = sources.filter(synced_at=None).first() or sources.first()
    synced = sources.exclude(synced_at=None).first()
    return [
        Step(
            _("Connect a source"),
            _("PostgreSQL, MySQL, Trino, SQLite or DuckDB. Oracle too, though not verified on a live server."),
            admin_url(Source, "add"),
            bool(source),
        ),
        Step(
            _("Sync it"),
            _("Steward reads its tables, columns and keys."),
            admin_url(Source, "change", source.pk) if source else "",
            bool(synced),
        ),
        _metric_step(synced, done=Metric.objects.exists()),
        Step(
            _("Grant access"),
            _("Without a grant nobody reads a table, not even an admin."),
            admin_url(Grant, "add", source=synced.pk) if synced else "",
            Grant.objects.exists(),
        ),
        Step(
            _("Invite people"),
            _("Each gets a link at which to choose a password."),
            admin_url(User, "add"),
            User.objects.count() > 1,
        ),
        Step(
            _("Connect a model"),
            _("It answers the questions that metrics do not cover."),
            admin_url(ChatModel, "add"),
            active_model() is not None,
        ),
    ]


def _steward_steps(request: HttpRequest) -> list[Step]:
    reader = actor(request)
    if not reader.stewarded_sources().exists():
        return []
    return [
        Step(
            _("Describe the tables"),
            _("Say what they hold, in the words that people use."),
            admin_url(Table),
            curation.visible(reader, Table).exclude(description="").exists(),
        ),
        _metric_step(reader.stewarded_sources().first(), done=curation.visible(reader, Metric).exists()),
        Step(
            _("Define a dimension"),
            _("Something to group or filter a metric by."),
            admin_url(Dimension, "add"),
            curation.visible(reader, Dimension).exists(),
        ),
    ]


def _metric_step(source: Source | None, *, done: bool) -> Step:
    text = _("Accept those that the quick start proposes. Questions about them get certified answers, with no model.")
    return Step(_("Define metrics"), text, reverse("quickstart", args=[source.pk]) if source else "", done)
