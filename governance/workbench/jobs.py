"""Work that is too long for a request or a turn. It has a queue and a pool of its own, so it never holds up chat."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any
from uuid import UUID

from celery import shared_task
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.errors import Cancelled, Conflict, NotFound, QueryFailed, StewardError, Unavailable
from governance import audit
from governance.access import access_of
from governance.actors import Actor, EntryPoint, inactive_account
from governance.gateway import RevealingError, bulkhead
from governance.models import Role
from governance.runtime import request_id
from governance.runtime.db import DATABASE_DOWN, restarted_within
from governance.runtime.leases import Leases, lease_end
from governance.runtime.queue import enqueue
from governance.workbench.models.jobs import UNFINISHED, Job

# The worker's side of a job: claim it, keep its lease, and end it. If the worker dies, another starts it again.

logger = logging.getLogger(__name__)
AWAITED_QUEUE = "queries"
MAX_ATTEMPTS = 3  # a job that kills its worker is not tried for ever
PROGRESS_INTERVAL = 0.5  # seconds
LONGEST_WAIT = timedelta(minutes=5)  # between two sendings of a job that no worker takes


@dataclass
class Work:
    """What a job's function is given."""

    job: Job
    actor: Actor
    cancellation: Cancellation
    _reported_at: float = 0.0

    @property
    def _ours(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, status=Job.Status.RUNNING)

    def progress(self, done: int, total: int | None = None) -> None:
        """Call it often: it writes seldom, and raises `Cancelled` once the job has been stopped."""
        self.cancellation.check()
        self.job.done, self.job.total = done, total
        if time.monotonic() - self._reported_at >= PROGRESS_INTERVAL:
            self._reported_at = time.monotonic()
            if not self._ours.update(done=done, total=total):
                raise Cancelled(_("Stopped."))

    @contextmanager
    def committing(self) -> Iterator[None]:
        """A transaction that runs only if the job is still this worker's and has not been stopped."""
        with transaction.atomic():
            if not self._ours.select_for_update().values("pk"):
                raise Cancelled(_("Stopped."))
            yield

    def finish(self, summary: str = "") -> None:
        """Call it within `committing` to make the last effect and the job's end one commit."""
        self._end(Job.Status.DONE, summary=summary)

    def _end(self, status: Job.Status, **fields: Any) -> bool:
        progress = {"done": self.job.done, "total": self.job.total}
        return bool(self._ours.update(status=status, finished_at=timezone.now(), **progress, **fields))

    def _postpone(self) -> None:
        """It does not count as an attempt. The longer the job has waited, the less often it asks."""
        now = timezone.now()
        again = min(now + (now - self.job.created_at) / 10, lease_end())
        self._ours.update(status=Job.Status.QUEUED, attempt=self.job.attempt - 1, started_at=None, lease_until=again)

    @transaction.atomic
    def _fail(self, error: StewardError) -> None:
        quoted = error.fingerprint if isinstance(error, RevealingError) else {}
        if self._end(Job.Status.FAILED, error_code=error.code, error=error.message, error_fingerprint=quoted):
            audit.record(self.actor, audit.Event.JOB_FAILED, self.job, code=error.code)


Function = Callable[[Work], str | None]
_functions: dict[str, Function] = {}
_awaited: set[str] = set()
_leases = Leases(Job.objects.filter(status=Job.Status.RUNNING))
leaving = threading.Event()  # once set, this process takes no job and hands back those that it has


def register(kind: str, function: Function, *, awaited: bool = False) -> None:
    """`function` returns a summary. It is run again from its start if its worker dies, so it must be safe to repeat.

    A person sits waiting for a job that is `awaited`, so it has a queue apart from the others.
    """
    _functions[kind] = function
    if awaited:
        _awaited.add(kind)


def actor_for(job: Job) -> Actor:
    return Actor(job.user or Actor.operator().user, EntryPoint(job.door), job.request_id, metered=False)


def send(job: Job) -> None:
    route = {"queue": AWAITED_QUEUE} if job.kind in _awaited else {}
    enqueue(run_job.signature(**route), str(job.pk), job.attempt)


@shared_task(name="workbench.job")
def run_job(job_id: str, attempt: int) -> None:
    """Of two deliveries of one task, only one gets past the claim."""
    if leaving.is_set():
        return  # a sweep sends it again
    taken = {"status": Job.Status.RUNNING, "attempt": attempt + 1, "lease_until": lease_end(), "done": 0}
    if not Job.objects.filter(pk=job_id, attempt=attempt, status=Job.Status.QUEUED).update(
        started_at=timezone.now(), **taken
    ):
        return
    if job := Job.objects.select_related("user").filter(pk=job_id, attempt=attempt + 1).first():
        with request_id.serving(job.request_id), translation.override(job.language):
            logger.info("Starting a job of kind %s, attempt %d", job.kind, job.attempt)
            try:
                with _leases.holding(job) as cancellation:
                    work = Work(job, actor_for(job), cancellation)
                    with bulkhead.as_job(AWAITED_QUEUE if job.kind in _awaited else "jobs"):
                        _perform(work)
            except bulkhead.Postponed:
                work._postpone()
            except DATABASE_DOWN as error:
                logger.warning("The database is down; the job is taken up again when its lease ends: %s", error)


def _perform(work: Work) -> None:
    began = timezone.now()
    try:
        if not work.actor.user.is_active:
            raise inactive_account()
        if work.job.attempt > MAX_ATTEMPTS:
            message = _("The job's worker died %(count)d times while running it.") % {"count": MAX_ATTEMPTS}
            raise StewardError(message, code="worker_lost")
        work.finish(_functions[work.job.kind](work) or "")
    except StewardError as error:
        # The mart store, or a source, is often on the server that holds Steward's own database.
        if isinstance(error, Unavailable) and restarted_within(timezone.now() - began):
            work._ours.update(status=Job.Status.QUEUED, lease_until=timezone.now())
        else:
            work._fail(error)
    except (bulkhead.Postponed, *DATABASE_DOWN):
        raise
    except Exception:
        work._fail(StewardError(_("Steward failed unexpectedly. Its log has the cause.")))
        raise


def watch(*, renew: bool) -> None:
    """Interrupt this process's jobs that have been stopped, and renew the leases of the others."""
    if leaving.is_set():
        _leases.update(status=Job.Status.QUEUED, lease_until=timezone.now())
    _leases.watch(renew=renew)


def sweep() -> None:
    """Queue again each job whose worker has died or whose task may have been lost."""
    now = timezone.now()
    expired = Job.objects.filter(status__in=UNFINISHED, lease_until__lt=now)
    for job in list(expired):
        # One that merely stands in a long queue is sent less and less often.
        patience = min((now - job.created_at) / 10, LONGEST_WAIT)
        still = expired.filter(pk=job.pk, attempt=job.attempt)
        if still.update(status=Job.Status.QUEUED, lease_until=lease_end() + patience):
            send(job)


# The asker's side of a job: start it, follow it, stop it.


def new_job(actor: Actor) -> dict[str, Any]:
    """The fields by which a job remembers who asked for it."""
    return {
        "user": actor.user if actor.user.pk else None,
        "door": actor.entry_point.value,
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
