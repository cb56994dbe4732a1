"""The two pipelines that every source has: its sync, and its scan for personal data."""

from typing import Any

from django.conf import settings
from django.db.models.signals import post_delete, post_save
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.errors import NotFound
from catalog.models import Source
from governance.actors import Actor
from governance.bulkhead import place_on
from governance.models import Role
from governance.pii.columns import rescan
from governance.sources import sync_source
from governance.workbench import pipelines, timetable
from governance.workbench.jobs import Work
from governance.workbench.models.jobs import Schedule
from governance.workbench.models.translated import in_any_language

SYNC, PII_SCAN = "sync", "pii_scan"
USUAL_SCAN = timetable.tidy("daily")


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
        first = timetable.next_after(USUAL_SCAN, timezone.now())
        Schedule.objects.create(
            kind=PII_SCAN, key=str(instance.pk), when=USUAL_SCAN, language=settings.LANGUAGE_CODE, next_at=first
        )


def _forget(instance: Source, **signal: Any) -> None:
    for kind in (SYNC, PII_SCAN):
        pipelines.forget(kind, str(instance.pk))


def register() -> None:
    pipelines.register(pipelines.Kind(SYNC, gettext_lazy("Sync"), lambda actor: _sources(actor, Role.ADMIN)), _sync)
    scan = pipelines.Kind(PII_SCAN, gettext_lazy("Personal data scan"), lambda actor: _sources(actor, Role.STEWARD))
    pipelines.register(scan, _scan)
    post_save.connect(_schedule_scan, Source)
    post_delete.connect(_forget, Source)
