"""Takes a source table by table. A step commits together with its request, so none is made twice."""

from datetime import timedelta

from celery import shared_task
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from agent import budgets, llm
from agent.drafting.gaps import KIND, Curated
from agent.drafting.review import request_for
from agent.drafting.writing import batch_size, write_drafts
from agent.models import ChatModel, DraftRun
from catalog.errors import Conflict, StewardError, Unavailable
from catalog.models import Source
from governance import approvals, audit, request_ids
from governance.actors import Actor, Door, require_steward_of
from governance.approvals.decisions import MAX_PENDING
from governance.connections import DATABASE_DOWN
from governance.models import ApprovalRequest, Role
from governance.queueing import enqueue

Status = DraftRun.Status
STALLED_AFTER = timedelta(minutes=10)
UNUSABLE_LEAD = 3  # a run stops when its unusable answers outnumber its drafts by this many


def latest_run(actor: Actor, source: Source) -> DraftRun | None:
    require_steward_of(actor, source)
    return source.draft_runs.first()


@transaction.atomic
def start_drafting(actor: Actor, source: Source) -> DraftRun:
    """Return the run that is under way, or else a new one."""
    require_steward_of(actor, source)
    Source.lock(source.pk)
    if running := source.draft_runs.filter(status=Status.RUNNING).first():
        return running
    ceiling = _ceiling(actor, _ready_model(actor))
    curated = Curated(actor, source).with_requests()
    tables = [table.pk for table in source.tables.prefetch_related("columns") if curated.gaps(table, ceiling)]
    # Those with a rejected draft go last, or they could keep a large source from ever being finished.
    tried = set(ApprovalRequest.objects.filter(kind=KIND, source=source).values_list("object_id", flat=True))
    tables.sort(key=lambda pk: str(pk) in tried)
    run = DraftRun(source=source, user=actor.user, door=actor.door.value, request_id=actor.request_id)
    run.language, run.tables, run.remaining = translation.get_language(), len(tables), tables
    _go_on(run)
    audit.record(actor, audit.Event.DRAFTING_STARTED, source, source_id=source.pk, tables=len(tables))
    return run


def resume_stalled() -> None:
    """Queue again the steps that were lost with a worker or a broker."""
    stalled = DraftRun.objects.filter(status=Status.RUNNING, updated_at__lt=timezone.now() - STALLED_AFTER)
    for run in stalled:
        if stalled.filter(pk=run.pk).update(claimed=False, updated_at=timezone.now()):
            enqueue(draft, run.pk, run.step)


@shared_task(name="agent.draft")
def draft(run_id: int, step: int) -> None:
    current = DraftRun.objects.filter(pk=run_id, step=step, status=Status.RUNNING)
    if not current.filter(claimed=False).update(claimed=True, updated_at=timezone.now()):
        return
    run = DraftRun.objects.get(pk=run_id)
    actor = Actor(run.user, Door(run.door), run.request_id, metered=False)
    with request_ids.serving(run.request_id), translation.override(run.language):
        try:
            _take_step(actor, run, current)
        except StewardError as error:
            _fail(actor, run, current, error)
        except DATABASE_DOWN:
            raise  # the step is taken up again once it counts as stalled
        except Exception:
            _fail(actor, run, current, StewardError(_("Steward failed unexpectedly. Its log has the cause.")))
            raise


def _take_step(actor: Actor, run: DraftRun, current: QuerySet[DraftRun]) -> None:
    require_steward_of(actor, run.source)
    model = _ready_model(actor)
    if run.unusable >= run.requests + UNUSABLE_LEAD:
        raise Unavailable(_("The model keeps answering with no draft. Try another model."), code="model_unusable")
    tables = run.source.tables.filter(pk=run.remaining[0])
    table, subjects, later, drafts = tables.first(), [], [], {}
    if table:
        gaps = Curated(actor, run.source).with_requests().gaps(table, _ceiling(actor, model))
        gaps = [each for each in gaps if each.name not in run.asked]
        subjects, later = gaps[: batch_size(model)], gaps[batch_size(model) :]
        drafts = write_drafts(actor, model, table, subjects) if subjects else {}
    with transaction.atomic():
        if not current.select_for_update():  # it was taken for stalled, and another worker has finished the step
            return
        run.unusable += bool(subjects and not drafts)
        run.asked = [*run.asked, *(each.name for each in subjects)] if later else []
        run.remaining = run.remaining if later else run.remaining[1:]
        run.step += 1
        if drafts and (table := tables.first()) and (request := request_for(actor, model, table, drafts)):
            approvals.submit(actor, request)
            run.requests += 1
        _go_on(run)


def _go_on(run: DraftRun) -> None:
    run.status = Status.RUNNING if run.remaining else Status.DONE
    run.claimed, run.updated_at = False, timezone.now()
    run.save()
    if run.remaining:
        transaction.on_commit(lambda: enqueue(draft, run.pk, run.step))


@transaction.atomic
def _fail(actor: Actor, run: DraftRun, current: QuerySet[DraftRun], error: StewardError) -> None:
    if current.update(status=Status.FAILED, error_code=error.code, error=error.message, updated_at=timezone.now()):
        audit.record(actor, audit.Event.DRAFTING_FAILED, run.source, source_id=run.source_id, code=error.code)


def _ready_model(actor: Actor) -> ChatModel:
    """Return the model, if it can be paid for and the queue has room for what it writes."""
    model = llm.active_model()
    if model is None:
        raise Conflict(
            _("No model is connected, so nothing can be drafted. An admin can connect one."), code="no_model"
        )
    budgets.require_budget(actor)
    if approvals.mine(actor).filter(status=ApprovalRequest.Status.PENDING).count() >= MAX_PENDING:
        message = _("You have %(limit)d requests waiting for review. Withdraw one, or wait for a decision.")
        raise Conflict(message % {"limit": MAX_PENDING}, code="too_many_requests")
    return model


def _ceiling(actor: Actor, model: ChatModel) -> int:
    return model.ceiling if actor.has_role(Role.ADMIN) else min(model.ceiling, actor.user.clearance)
