"""Takes a source table by table. Each step is a job that commits together with its request, so none is made twice."""

from django.db import transaction
from django.utils.translation import gettext as _

from agent import budgets, llm
from agent.drafting.gaps import KIND, Curated
from agent.drafting.review import request_for
from agent.drafting.writing import batch_size, write_drafts
from agent.models import ChatModel, DraftRun
from catalog.errors import Cancelled, Conflict, StewardError, Unavailable
from catalog.models import Source
from governance import approvals, audit
from governance.actors import Actor, require_steward_of
from governance.models import ApprovalRequest, Role
from governance.workbench import jobs

JOB = "drafting"
UNUSABLE_LEAD = 3  # a run stops when its unusable answers outnumber its drafts by this many


def latest_run(actor: Actor, source: Source) -> DraftRun | None:
    require_steward_of(actor, source)
    return source.draft_runs.select_related("job").first()


@transaction.atomic
def start_drafting(actor: Actor, source: Source) -> DraftRun:
    """Return the run that is under way, or else a new one."""
    require_steward_of(actor, source)
    Source.lock(source.pk)
    if (latest := latest_run(actor, source)) and latest.status == DraftRun.Status.RUNNING:
        return latest
    ceiling = _ceiling(actor, _ready_model(actor))
    curated = Curated(actor, source).with_requests()
    tables = [table.pk for table in source.tables.prefetch_related("columns") if curated.gaps(table, ceiling)]
    # Those with a rejected draft go last, or they could keep a large source from ever being finished.
    tried = set(ApprovalRequest.objects.filter(kind=KIND, source=source).values_list("object_id", flat=True))
    tables.sort(key=lambda pk: str(pk) in tried)
    run = DraftRun.objects.create(source=source, tables=len(tables), remaining=tables)
    _go_on(actor, run)
    audit.record(actor, audit.Event.DRAFTING_STARTED, source, source_id=source.pk, tables=len(tables))
    return run


def work_on(work: jobs.Work) -> None:
    if run := DraftRun.objects.filter(job=work.job).first():  # unless its source has been deleted
        try:
            _take_step(work, run)
        except StewardError as error:
            if not isinstance(error, Cancelled):
                audit.record(
                    work.actor, audit.Event.DRAFTING_FAILED, run.source, source_id=run.source_id, code=error.code
                )
            raise


def _take_step(work: jobs.Work, run: DraftRun) -> None:
    actor = work.actor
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
        drafts = write_drafts(actor, model, table, subjects, work.cancellation) if subjects else {}
    with work.committing():
        if not DraftRun.objects.filter(pk=run.pk).select_for_update():
            return
        run.unusable += bool(subjects and not drafts)
        run.asked = [*run.asked, *(each.name for each in subjects)] if later else []
        run.remaining = run.remaining if later else run.remaining[1:]
        if drafts and (table := tables.first()) and (request := request_for(actor, model, table, drafts)):
            approvals.submit(actor, request)
            run.requests += 1
        work.finish()
        _go_on(actor, run)
        jobs.Job.objects.filter(pk=work.job.pk).delete()  # the run keeps count, and needs only its next step's


def _go_on(actor: Actor, run: DraftRun) -> None:
    """The next step goes to the back of the queue, so a large source holds up no other job."""
    run.job = jobs.start(actor, JOB, key=str(run.pk)) if run.remaining else None
    run.save()


def _ready_model(actor: Actor) -> ChatModel:
    """Return the model, if it can be paid for and the queue has room for what it writes."""
    model = llm.active_model()
    if model is None:
        raise Conflict(
            _("No model is connected, so nothing can be drafted. An admin can connect one."), code="no_model"
        )
    budgets.require_budget(actor)
    approvals.require_room(actor)
    return model


def _ceiling(actor: Actor, model: ChatModel) -> int:
    return model.ceiling if actor.has_role(Role.ADMIN) else min(model.ceiling, actor.user.clearance)
