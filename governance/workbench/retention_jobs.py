"""The pipeline that applies the retention rules."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from governance import retention
from governance.actors import Actor
from governance.models import Role
from governance.workbench import pipelines
from governance.workbench.exports import EXPORT, LONG_QUERY
from governance.workbench.jobs import Work
from governance.workbench.models.jobs import UNFINISHED, Job
from governance.workbench.models.translated import in_any_language

KIND, KEY = "retention", "all"
PIPELINE = f"{KIND}:{KEY}"
EXPORTS_A_BATCH = 5  # each can be hundreds of megabytes


def _subjects(actor: Actor) -> list[pipelines.Subject]:
    return [pipelines.Subject(KEY, _("All rules"), may_run=True)] if actor.has_role(Role.ADMIN) else []


def _apply(work: Work) -> str:
    removed = Counter[retention.Target]()
    for target, count in retention.apply_rules(work.actor, work.committing):
        removed[target] += count
        work.progress(removed.total())
    return in_any_language(lambda: _told(removed))


def _told(removed: Counter[retention.Target]) -> str:
    if not removed:
        return _("Nothing was due.")
    counts = ", ".join(f"{target.title}: {count}" for target, count in removed.items())
    return _("Removed. %(counts)s.") % {"counts": counts}


def _schedule(actor: Actor, **signal: Any) -> None:
    if not pipelines.get_pipeline(actor, PIPELINE).when:
        # As the operator, so that the rules go on holding after the admin who set them has left.
        pipelines.set_schedule(actor.as_operator(), PIPELINE, "daily")


def _old_exports(moment: datetime) -> QuerySet[Job]:
    """By their jobs, which outlast a result in the editor's history, with an error that may quote data."""
    return Job.objects.filter(kind__in=(EXPORT, LONG_QUERY), created_at__lt=moment).exclude(status__in=UNFINISHED)


def _delete_exports(actor: Actor, moment: datetime) -> int:
    jobs = list(_old_exports(moment).values_list("pk", flat=True)[:EXPORTS_A_BATCH])
    Job.objects.filter(pk__in=jobs).delete()  # an export goes with its job
    return len(jobs)


def register() -> None:
    about = gettext_lazy("Exported files and the results of long queries are deleted.")
    retention.register(retention.Target("exports", gettext_lazy("Exports"), about, _old_exports, _delete_exports))
    pipelines.register(pipelines.Kind(KIND, gettext_lazy("Retention"), _subjects), _apply)
    retention.rule_added.connect(_schedule)
