"""Takes a source table by table. Each step is a job that commits together with its request, so none is made twice."""

from collections.abc import Mapping
from typing import NamedTuple

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agent import llm
from agent.llm import budgets
from agent.models import ChatModel, DraftRun
from agent.onboarding.drafting.writing import KIND, Curated, Draft, Subject, batch_size, subjects_of, write_drafts
from catalog.errors import Cancelled, Conflict, StewardError, Unavailable
from catalog.models import Source, Table, Term
from catalog.models.knowledge import TEXT_CHARS
from governance import approvals, audit, curation
from governance.access import Clearance
from governance.actors import Actor, require_steward_of
from governance.approvals import Options, Review
from governance.models import ApprovalRequest, Role
from governance.workbench import jobs
from governance.workbench.models import jobs as models_jobs

# A draft as an approval request. Approving fills what is still empty, and overwrites nothing.


class Filling(NamedTuple):
    subject: Subject
    description: str  # empty if it keeps the one that it has
    synonyms: list[str]


def request_for(actor: Actor, model: ChatModel, table: Table, drafts: Mapping[str, Draft]) -> ApprovalRequest | None:
    """Return an unsaved request for what the drafts would add, if anything."""
    curated = Curated(actor, table.source).with_requests()
    fillings = _fillings(curated, table, {name: draft for name, draft in drafts.items() if name not in curated.drafted})
    if not fillings:
        return None
    descriptions = {each.subject.name: each.description for each in fillings if each.description}
    synonyms = {each.subject.name: each.synonyms for each in fillings if each.synonyms}
    request = ApprovalRequest(
        kind=KIND,
        subject=table.short_name,
        source=table.source,
        level=max(each.level for each in subjects_of(table) if each.name in drafts),
        payload={"answered": list(drafts)},
        before={"descriptions": dict.fromkeys(descriptions, ""), "synonyms": {name: [] for name in synonyms}},
        after={"model": str(model), "descriptions": descriptions, "synonyms": synonyms},
    )
    request.point_at(table)
    return request


def _fillings(curated: Curated, table: Table, drafts: Mapping[str, Draft]) -> list[Filling]:
    fillings = []
    for subject in subjects_of(table):
        if draft := drafts.get(subject.name):
            description = "" if subject.description else draft.description
            # The description is also the term's definition, which it must have.
            synonyms = curated.claim(subject, draft.synonyms) if subject.description or description else []
            if description or synonyms:
                fillings.append(Filling(subject, description, synonyms))
    return fillings


def _drafts(request: ApprovalRequest) -> dict[str, Draft]:
    descriptions, synonyms = request.after["descriptions"], request.after["synonyms"]
    return {name: Draft(descriptions.get(name, ""), synonyms.get(name, [])) for name in descriptions | synonyms}


def _still_open(reviewer: Actor, request: ApprovalRequest) -> list[Filling]:
    table = curation.editable(reviewer, Table).filter(pk=request.object_id).first()
    if table and (fillings := _fillings(Curated(reviewer, table.source), table, _drafts(request))):
        return fillings
    message = _("All of this has been curated since, or has left the source. Reject the request.")
    raise Conflict(message, code="stale_request")


def _review(reviewer: Actor, request: ApprovalRequest, options: Options) -> Review:
    kept = {each.subject.name: (each.description, each.synonyms) for each in _still_open(reviewer, request)}
    warnings = [_("A model wrote this from names and types. It saw no rows, and may have guessed wrong.")]
    if changed := [name for name, draft in _drafts(request).items() if kept.get(name) != draft]:
        message = _("These have changed since, so only what is still missing will be added: %(names)s.")
        warnings.append(message % {"names": ", ".join(changed)})
    effects = [
        _("The glossary term %(term)s, linked to %(name)s") % {"term": words[0], "name": name}
        for name, (_description, words) in kept.items()
        if words
    ]
    return Review(effects, warnings)


def _apply(reviewer: Actor, request: ApprovalRequest, options: Options) -> None:
    # Locked first, as `curation` does, so that no edit gets in between the check and the save.
    Source.lock(request.source_id)
    for subject, description, synonyms in _still_open(reviewer, request):
        if description:
            subject.stored.description = description
            curation.save(reviewer, subject.stored)
        if synonyms:
            term = Term(name=synonyms[0], synonyms=synonyms[1:], source=request.source, level=subject.level)
            term.definition, term.owner = subject.description[:TEXT_CHARS], request.asker.username
            (term.tables if isinstance(subject.stored, Table) else term.columns).append(subject.name)
            curation.save(reviewer, term)


def _title(request: ApprovalRequest) -> str:
    return _("A model's draft for the table %(table)s") % {"table": request.subject}


def register_kind() -> None:
    fields = {
        "model": gettext_lazy("Drafted by the model"),
        "descriptions": gettext_lazy("Description"),
        "synonyms": gettext_lazy("Synonyms"),
    }
    approvals.register(approvals.Kind(KIND, gettext_lazy("Model draft"), Role.STEWARD, _title, _review, _apply, fields))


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
        models_jobs.Job.objects.filter(pk=work.job.pk).delete()  # the run keeps count, and needs only its next step's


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
    return min(model.ceiling, Clearance.to_manage(actor))
