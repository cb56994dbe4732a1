"""The asker's side of a job: start it, follow it, stop it."""

from collections.abc import Iterable
from functools import cache
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from catalog.errors import Conflict, NotFound, QueryFailed
from governance import audit
from governance.access import access_of
from governance.actors import Actor
from governance.leases import lease_end
from governance.models import Role
from governance.workbench.jobs.running import send
from governance.workbench.models.jobs import UNFINISHED, Job


def new_job(actor: Actor) -> dict[str, Any]:
    """The fields by which a job remembers who asked for it."""
    return {
        "user": actor.user if actor.user.pk else None,
        "door": actor.door.value,
        "request_id": actor.request_id,
        "language": translation.get_language(),
        "lease_until": lease_end(),
    }


def start(actor: Actor, kind: str, arguments: dict[str, Any] | None = None, *, key: str = "") -> Job:
    """Queue a job to run as `actor`, or return the unfinished one with this `key`. The caller checks permissions."""
    fields = new_job(actor) | {"arguments": arguments or {}}
    if key:
        job, created = Job.objects.filter(status__in=UNFINISHED).get_or_create(kind=kind, key=key, defaults=fields)
    else:
        job, created = Job.objects.create(kind=kind, **fields), True
    if created:
        transaction.on_commit(lambda: send(job))
    return job


def own_job(actor: Actor, job_id: UUID) -> Job:
    if job := Job.objects.filter(pk=job_id, user_id=actor.user.pk).first():
        return job
    raise NotFound(_("There is no such job."))


def cancel(actor: Actor, job_id: UUID) -> Job:
    job = own_job(actor, job_id)
    if not stop(actor, job):
        raise Conflict(_("This job has ended already."))
    return job


@transaction.atomic
def stop(actor: Actor, job: Job) -> bool:
    """Cancel anyone's job, if it has not ended. The caller checks permissions."""
    unfinished = Job.objects.filter(pk=job.pk, status__in=UNFINISHED)
    if not unfinished.update(status=Job.Status.CANCELLED, finished_at=timezone.now()):
        return False
    job.refresh_from_db()
    audit.record(actor, audit.Event.JOB_CANCELLED, job)
    return True


def error_for(actor: Actor, job: Job) -> str:
    return errors_for(actor, [job])[0]


def errors_for(actor: Actor, some: Iterable[Job]) -> list[str]:
    """An error can name tables and hosts, and quote data. Only the person whom it was written for reads all of it."""
    access = cache(lambda: access_of(actor))

    def told(job: Job) -> str:
        if job.error_fingerprint:
            readable = job.user_id == actor.user.pk and access().matches(job.error_fingerprint)
        else:
            quotes_sql = job.error_code == QueryFailed.code
            readable = job.user_id == actor.user.pk or (actor.has_role(Role.ADMIN) and not quotes_sql)
        if readable or not job.error:
            return job.error
        return _("It failed (%(code)s). The details are not available to you.") % {"code": job.error_code}

    return list(map(told, some))
