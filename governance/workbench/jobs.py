"""The worker's side of a job: claim it, keep its lease, and end it. If the worker dies, another starts it again."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from celery import shared_task
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from catalog.cancellation import Cancellation
from catalog.errors import Cancelled, StewardError, Unavailable
from governance import audit, bulkhead, request_ids
from governance.actors import Actor, Door, inactive_account
from governance.connections import DATABASE_DOWN, restarted_within
from governance.gateway import RevealingError
from governance.leases import Leases, lease_end
from governance.queueing import enqueue
from governance.workbench.models.jobs import UNFINISHED, Job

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
    return Actor(job.user or Actor.operator().user, Door(job.door), job.request_id, metered=False)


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
        with request_ids.serving(job.request_id), translation.override(job.language):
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
