"""Starts, stops and resumes runs. Each verdict is stored as it is reached, so no finished case is asked again."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from agent.evaluation.case_runner import Setup, try_case
from agent.llm.endpoints import active_model, named_model
from agent.models.evaluation import CASE_FIELDS, EvaluationResult, EvaluationRun
from catalog.cancellation import Cancellation
from catalog.errors import Cancelled, Conflict, Invalid, NotFound, Refused, StewardError
from fewshot.evaluation.cases import runnable_cases
from fewshot.models import EvaluationCase, EvaluationSet
from governance import audit
from governance.actors import Actor, EntryPoint, require_role
from governance.models import Role, User
from governance.workbench import jobs

KIND = "evaluation"
SLICE = 30  # seconds after which a run's job ends, and its next goes to the back of the queue


def visible_runs(actor: Actor) -> QuerySet[EvaluationRun]:
    """A steward sees only their own: a verdict under another's grants tells of data that those grants show."""
    runs = EvaluationRun.objects.select_related("job", "user")
    if actor.has_role(Role.ADMIN):
        return runs
    return runs.filter(started_by=actor.user, user=actor.user) if actor.has_role(Role.STEWARD) else runs.none()


def get_run(actor: Actor, pk: int) -> EvaluationRun:
    if run := visible_runs(actor).filter(pk=pk).first():
        return run
    raise NotFound(_("There is no such evaluation run."))


@transaction.atomic
def start_run(
    actor: Actor, chosen: EvaluationSet, *, user: User | None = None, model: str = "", examples: bool = True
) -> EvaluationRun:
    """Queue the cases of this set that the actor curates. By default they are asked as the actor."""
    run = EvaluationRun(set=chosen, name=chosen.name, user=user or actor.user, examples=examples)
    run.model = model or str(active_model() or "")
    _create(actor, run, runnable_cases(actor).filter(set=chosen))
    _queue(actor, run)
    return run


@transaction.atomic
def resume_run(actor: Actor, pk: int) -> EvaluationRun:
    run = get_run(actor, pk)
    if run.finished_at:
        raise Conflict(_("This run has finished. Start a new one."), code="wrong_state")
    if run.digest:
        raise Conflict(_("A command started this run. Repeat it with --resume."), code="wrong_state")
    _permit(actor, run)
    _queue(actor, run)
    return run


def cancel_run(actor: Actor, pk: int) -> EvaluationRun:
    while (run := get_run(actor, pk)).job and run.job.unfinished:  # its job may hand over to the next meanwhile
        if jobs.stop(actor, run.job):
            return run
    raise Conflict(_("This run is not running."), code="wrong_state")


@transaction.atomic
def delete_run(actor: Actor, pk: int) -> None:
    run = get_run(actor, pk)
    if run.job:
        jobs.stop(actor, run.job)
    EvaluationRun.objects.filter(pk=pk).delete()
    audit.record(actor, audit.Event.OBJECT_DELETED, run)


@transaction.atomic
def prepare_runs(
    actor: Actor, runs: Sequence[EvaluationRun], cases: Sequence[EvaluationCase], *, resume: bool
) -> Sequence[EvaluationRun]:
    """Store runs for `advance`, with no job. With `resume`, return the last such ones instead, if unfinished."""
    asked = [[getattr(each, name) for name in CASE_FIELDS] for each in cases]
    setups = [(run.user_id, run.model, run.examples) for run in runs]
    digest = hashlib.sha256(json.dumps([asked, setups], default=str).encode()).hexdigest()
    earlier = list(visible_runs(actor).filter(digest=digest)[: len(runs)])[::-1] if resume else []
    if len(earlier) == len(runs) and not all(run.finished_at for run in earlier):
        return earlier
    for run in runs:
        run.digest = digest
        _create(actor, run, cases)
    return runs


def advance(
    actor: Actor,
    run: EvaluationRun,
    cancellation: Cancellation,
    committing: Callable[[], AbstractContextManager[object]] = transaction.atomic,
) -> None:
    """Score the next case, and finish the run if none is left."""
    waiting = run.results.filter(verdict="")
    # One that stopped the run before goes last, in case it does so every time.
    if result := waiting.select_related("source").order_by("interruptions", "pk").first():
        asker, setup = _permit(actor, run)
        try:
            outcome = try_case(asker, result.case, cancellation=cancellation, setup=setup)
        except StewardError as error:
            if not isinstance(error, Cancelled):
                waiting.filter(pk=result.pk).update(interruptions=F("interruptions") + 1)
            raise
    with committing():
        if result:
            waiting.filter(pk=result.pk).update(**asdict(outcome))
        if not waiting.exists():
            run.finished_at = timezone.now()
            if EvaluationRun.objects.filter(pk=run.pk, finished_at=None).update(finished_at=run.finished_at):
                audit.record(actor, audit.Event.EVALUATION_ENDED, run)


def progress(run: EvaluationRun) -> tuple[int, int]:
    return run.results.exclude(verdict="").count(), run.results.count()


def work_on(work: jobs.Work) -> None:
    run = EvaluationRun.objects.filter(pk=work.job.key).first()
    until = time.monotonic() + SLICE
    while run and not run.finished_at:
        advance(work.actor, run, work.cancellation, work.committing)
        work.progress(*progress(run))
        if not run.finished_at and time.monotonic() >= until:
            with work.committing():
                work.finish()
                _queue(work.actor, run)
            return


def _permit(actor: Actor, run: EvaluationRun) -> tuple[Actor, Setup]:
    """Checked before every case, as accounts and models change while a run goes on."""
    if actor.user.pk:
        actor.user.refresh_from_db()
    require_role(actor, Role.STEWARD)
    if run.user_id != actor.user.pk and not actor.has_role(Role.ADMIN):
        raise Refused(_("Only an admin can evaluate as someone else."))
    user = User.objects.filter(pk=run.user_id or 0, is_active=True).first()
    if user is None:
        raise Invalid(_("The user whom this run asks as is not active."), code="inactive_user")
    model = named_model(run.model, any_name=bool(run.digest)) if run.model else None
    return Actor(user, EntryPoint.EVALUATION, actor.request_id), Setup(model, run.examples)


def _create(actor: Actor, run: EvaluationRun, cases: Iterable[EvaluationCase]) -> None:
    asker, _setup = _permit(actor, run)
    results = [EvaluationResult(run=run, **{name: getattr(case, name) for name in CASE_FIELDS}) for case in cases]
    if not results:
        raise Invalid(_("This set has no cases yet. Add or import some first."), code="no_cases")
    run.started_by_id = actor.user.pk
    run.save()
    EvaluationResult.objects.bulk_create(results, batch_size=500)
    details = {"user": asker.user.username, "model": run.model, "examples": run.examples, "cases": len(results)}
    audit.record(actor, audit.Event.EVALUATION_STARTED, run, source_id=None, **details)


def _queue(actor: Actor, run: EvaluationRun) -> None:
    run.job = jobs.start(actor, KIND, key=str(run.pk))
    EvaluationRun.objects.filter(pk=run.pk).update(job=run.job)
