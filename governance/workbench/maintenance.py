"""The pipelines that every installation has: each source's sync and scan for personal data, and retention."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.db.models.signals import post_delete, post_save
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.errors import NotFound
from catalog.models import Source
from governance import retention
from governance.actors import Actor
from governance.gateway.bulkhead import place_on
from governance.models import Role
from governance.sources.personal_columns import rescan
from governance.sources.services import sync_source
from governance.workbench import pipelines
from governance.workbench.exports import EXPORT, LONG_QUERY
from governance.workbench.jobs import Work
from governance.workbench.models.jobs import UNFINISHED, Job, Schedule
from governance.workbench.models.translated import in_any_language

SYNC, PII_SCAN = "sync", "pii_scan"
USUAL_SCAN = pipelines.tidy("daily")


def _sources(actor: Actor, role: Role) -> list[pipelines.Subject]:
    may_run = actor.has_role(role)
    return [pipelines.Subject(str(each.pk), each.name, may_run, each.pk) for each in actor.stewarded_sources()]


def _source(work: Work) -> Source:
    if source := Source.objects.filter(pk=work.job.key).first():
        return source
    raise NotFound(_("The source has been deleted."))


def _sync(work: Work) -> str:
    with place_on(source := _source(work), work.cancellation):
        report = sync_source(work.actor, source)
    counts = {"added": len(report.added), "removed": len(report.removed), "changed": len(report.changed)}
    message = gettext_lazy("Tables: %(tables)d. Added: %(added)d. Removed: %(removed)d. Changed: %(changed)d.")
    return in_any_language(lambda: message % {"tables": report.tables, **counts})


def _scan(work: Work) -> str:
    with place_on(source := _source(work), work.cancellation):
        report = rescan(work.actor, source)
    return in_any_language(lambda: report.summary)


def _schedule_scan(instance: Source, *, created: bool, raw: bool, **signal: Any) -> None:
    """Personal values can arrive in a column at any time. It runs as the operator, so it ends with nobody's account."""
    if created and not raw and not instance.managed:
        first = pipelines.next_after(USUAL_SCAN, timezone.now())
        Schedule.objects.create(
            kind=PII_SCAN, key=str(instance.pk), when=USUAL_SCAN, language=settings.LANGUAGE_CODE, next_at=first
        )


def _forget(instance: Source, **signal: Any) -> None:
    for kind in (SYNC, PII_SCAN):
        pipelines.forget(kind, str(instance.pk))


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
    pipelines.register(pipelines.Kind(SYNC, gettext_lazy("Sync"), lambda actor: _sources(actor, Role.ADMIN)), _sync)
    scan = pipelines.Kind(PII_SCAN, gettext_lazy("Personal data scan"), lambda actor: _sources(actor, Role.STEWARD))
    pipelines.register(scan, _scan)
    post_save.connect(_schedule_scan, Source)
    post_delete.connect(_forget, Source)
    about = gettext_lazy("Exported files and the results of long queries are deleted.")
    retention.register(retention.Target("exports", gettext_lazy("Exports"), about, _old_exports, _delete_exports))
    pipelines.register(pipelines.Kind(KIND, gettext_lazy("Retention"), _subjects), _apply)
    retention.rule_added.connect(_schedule)
