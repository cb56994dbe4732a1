"""The figures on the admin site's home. None of them reads the audit trail, which can be very long."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import Count
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from agent import cost
from agent.evaluation import reports
from agent.inbox.groups import count_open
from agent.models import Turn
from agent.models.evaluation import EvaluationRun
from fewshot.models.evaluation import EvaluationSet
from governance import approvals, compliance
from governance.actors import Actor
from governance.models import ApprovalRequest, RetentionRule, Role
from governance.periods import Period
from governance.retention.targets import TARGETS
from governance.workbench import pipelines, quality, schema_changes
from governance.workbench.models.jobs import UNFINISHED, Job
from governance.workbench.models.quality import Status
from portal.admin.base import admin_url
from portal.admin.cost import charts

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
    title, note = _("Users who see personal data"), _("In the clear, by a grant or a mart")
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
