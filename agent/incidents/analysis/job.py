"""The `incident` job, which analyses an error with the help of the service's similar past incidents.

What needs no model is stored first. The result and its announcement are stored in one transaction.
"""

from collections.abc import Sequence
from dataclasses import asdict

from django.db import transaction
from django.db.models import CharField, Exists, OuterRef, QuerySet
from django.db.models.functions import Cast
from django.utils.translation import gettext as _

from agent import llm
from agent.incidents import edits
from agent.incidents.analysis import prompt
from agent.incidents.analysis.investigation import LAST_CALL_SECONDS, Deadline, Outcome
from agent.incidents.code import ranking, repository
from agent.incidents.code.traces import Trace, parse_trace
from agent.incidents.delivery import review
from agent.incidents.intake import scrubbing
from agent.incidents.intake.receiving import JOB
from agent.incidents.models import Incident
from agent.llm.judge import judge
from catalog.errors import Cancelled, StewardError
from catalog.search import Index
from governance import audit
from governance.access.clearance import may_send
from governance.actors import Actor, EntryPoint
from governance.models import ApprovalRequest
from governance.workbench.jobs import Work
from governance.workbench.models.jobs import UNFINISHED, Job

RECENT = 300
MOST = 3
FRAMES = 3
ALIKE = 0.7  # cosine


def similar_to(incident: Incident) -> list[Incident]:
    """All errors share words, so a past one must also share its type, the place that raised it, or its meaning."""
    others = Incident.objects.filter(service=incident.service_id).exclude(pk=incident.pk)
    traces = {past: parse_trace(past.trace) for past in others.only("title", "trace", "cause")[:RECENT]}
    own = parse_trace(incident.trace)
    hits = Index({past: _gist(past, trace) for past, trace in traces.items()}).search(_gist(incident, own))
    alike = [hit.item for hit in hits if _marks(own) & _marks(traces[hit.item]) or (hit.similarity or 0) >= ALIKE]
    # The incident that came back says most, and one that was never analysed says least.
    return sorted(alike, key=lambda past: (past.pk != incident.regression_of_id, not past.cause))[:MOST]


def _gist(incident: Incident, trace: Trace) -> str:
    places = (f"{frame.path.rpartition('/')[2]} {frame.function}" for frame in trace.frames[:FRAMES])
    return " ".join([incident.title, *places])


def _marks(trace: Trace) -> set[str]:
    return {trace.error_type, *(f"{frame.path} {frame.function}" for frame in trace.frames[:1])} - {""}


def cases_for(incident: Incident, similar: Sequence[Incident]) -> list[dict[str, str]]:
    """For the prompt, with this incident's own rejected fixes first, as their reviewers saw them."""
    rejected = incident.fixes.filter(request__status=ApprovalRequest.Status.REJECTED).select_related("request")
    cases = [
        _case("This same incident.", fix.request.after["cause"], fix.request.after["diff"], False, fix.reason)
        for fix in rejected[:MOST]
    ]
    decisions = review.decision_of(similar)
    for past in similar:
        came_back = " (It came back as this incident.)" if past.pk == incident.regression_of_id else ""
        cases.append(_case(past.title + came_back, past.cause, past.diff, *decisions.get(past.pk, (None, ""))))
    return cases


def _case(error: str, cause: str, diff: str, accepted: bool | None, reason: str) -> dict[str, str]:
    decision = {True: "accepted", False: "rejected", None: ""}[accepted]
    case = {"error": error, "cause": cause, "fix": diff, "decision": decision, "reviewer_said": scrubbing.scrub(reason)}
    return {name: text for name, text in case.items() if text}


SUSPECTS = 5
JUDGED_ERROR_TOKENS, JUDGED_LINES = 1000, 15
TASK = (
    "A service raised this error, and a model gave the cause and the diff. Does the diff remove the cause, without "
    "hiding the error, breaking other cases or changing anything else? [credential] and the like are filtered values."
)
Status = Incident.Status


def analyse(work: Work) -> None:
    due = Incident.objects.filter(pk=work.job.key, status__in=[Status.NEW, Status.ANALYSING])
    if not (incident := due.select_related("service").first()):
        return
    similar = similar_to(incident)
    with work.committing():
        due.update(status=Status.ANALYSING, similar=[past.pk for past in similar])
    outcome = Outcome()
    try:
        service = incident.service
        tree = repository.open_repository(service.repository, service.branch, service.git_token)
        incident.suspects = ranking.locate(tree, incident.trace, SUSPECTS)
        with work.committing():
            if not due.update(commit=tree.commit, suspects=incident.suspects):
                return
        _investigate(work, incident, tree, similar, outcome)
    except Cancelled:
        raise
    except StewardError as error:
        outcome.no_fix = f"{outcome.no_fix} {_told(error)}".strip()
    with work.committing():
        _end(work.actor, due, outcome)
        work.finish()


def _investigate(
    work: Work, incident: Incident, tree: repository.Tree, similar: list[Incident], outcome: Outcome
) -> None:
    model, level = llm.active_model(), incident.service.level
    if model is None:
        outcome.no_fix = _("No model is set, so there is no analysis. An admin can set one.")
        return
    if not may_send(model.ceiling, level):
        outcome.no_fix = _("This service is above the model's security ceiling, so nothing was sent to it.")
        return

    from agent.incidents.analysis.investigation import Investigation  # imports pydantic-ai, which takes a second

    Investigation(work, model, tree, incident, cases_for(incident, similar), outcome).run()
    if not outcome.edits:
        return
    outcome.diff = edits.shown_diff(tree, outcome.edits)
    if paths := edits.unchecked(tree, outcome.edits):
        outcome.cause += "\n\n" + _("The syntax of %(files)s could not be checked.") % {"files": ", ".join(paths)}
    material = {
        "error": prompt.shortened(incident.trace, JUDGED_ERROR_TOKENS),
        "cause": outcome.cause,
        "diff": edits.shown_diff(tree, outcome.edits, context=JUDGED_LINES),
    }
    deadline = Deadline(work.cancellation, LAST_CALL_SECONDS)
    outcome.judgement = judge(work.actor, TASK, material, level=level, cancellation=deadline).model_dump()


def _told(error: StewardError) -> str:
    """Git's own words can hold the repository's address, which only admins see."""
    if error.code == "repository_unavailable":
        return _(
            "The repository could not be read, so there is no analysis. An admin can test it on the service's page."
        )
    return _("The analysis did not finish. %(reason)s") % {"reason": scrubbing.scrub(error.message)}


def _end(actor: Actor, due: QuerySet[Incident], outcome: Outcome) -> None:
    """An incident that was closed or ended meanwhile is no longer in `due`, and is left alone."""
    if not (incident := due.select_for_update(no_key=True).first()):
        return
    fields = asdict(outcome) | {"status": Status.ANALYSED}
    for name, value in fields.items():
        setattr(incident, name, value)
    incident.save(update_fields=fields)
    review.announce(actor, incident)
    audit.record(actor, audit.Event.INCIDENT_ANALYSED, incident, commit=incident.commit, fix=bool(outcome.edits))


def settle_abandoned() -> None:
    """End each incident whose job was cancelled, failed or was given up, so that none is analysing for ever."""
    working = Job.objects.filter(kind=JOB, key=Cast(OuterRef("pk"), CharField()), status__in=UNFINISHED)
    begun = Incident.objects.filter(status__in=[Status.NEW, Status.ANALYSING]).exclude(
        status=Status.NEW, queued_at=None
    )
    abandoned = begun.exclude(Exists(working))
    for pk in list(abandoned.values_list("pk", flat=True)):
        outcome = Outcome(no_fix=_("The analysis was stopped before it ended. It can be started again."))
        with transaction.atomic():
            _end(Actor.operator(EntryPoint.WEBHOOK), abandoned.filter(pk=pk), outcome)
