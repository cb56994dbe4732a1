"""The evaluation cases that a pending request bears on, and their results without it and with it."""

from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import QuerySet, TextChoices
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agent.evaluation import try_case, visible_cases
from agent.evidence.reach import reached
from agent.models.evaluation import Verdict
from agent.models.evidence import Comparison
from catalog.errors import Conflict, NotFound, StewardError
from fewshot.models.evaluation import EvaluationCase
from governance import approvals, audit, pace
from governance.access import access_of
from governance.actors import Actor
from governance.models import ApprovalRequest
from governance.policies import digest
from governance.workbench import jobs

JOB = "comparison"
SEARCHED = 1000  # the newest cases
COMPARED = 50  # each takes two turns


class Change(TextChoices):
    BROKEN = "broken", gettext_lazy("Broken")
    FIXED = "fixed", gettext_lazy("Fixed")
    UNCHANGED = "unchanged", gettext_lazy("Unchanged")


@dataclass(frozen=True)
class Row:
    case: EvaluationCase
    own_key: bool  # an evaluation keeps the proposal from this case, so comparing would show nothing
    before: Verdict | None = None
    after: Verdict | None = None

    @property
    def change(self) -> Change | None:
        if self.before is None or Verdict.BAD_KEY in (self.before, self.after):
            return None
        if (self.before == Verdict.RIGHT) == (self.after == Verdict.RIGHT):
            return Change.UNCHANGED
        return Change.FIXED if self.after == Verdict.RIGHT else Change.BROKEN


@dataclass(frozen=True)
class Cases:
    rows: list[Row] = field(default_factory=list)
    searched: int = 0
    obstacle: str = ""
    job: jobs.Job | None = None  # the reviewer's latest comparison
    failure: str = ""  # and its error

    @property
    def comparable(self) -> list[EvaluationCase]:
        return [row.case for row in self.rows if not row.own_key][:COMPARED]

    @property
    def counts(self) -> dict[str, int]:
        return {change.value: sum(row.change == change for row in self.rows) for change in Change}


def cases_for(reviewer: Actor, request: ApprovalRequest) -> Cases | None:
    """For one of `reviewable(reviewer)`. Return None unless it is pending, and of a kind that can change answers."""
    if not (request.pending and request.rules.suppose):
        return None
    visible = visible_cases(reviewer).select_related("source").order_by("-pk")
    # A term can be moved out of its source, to be everyone's.
    within = visible.filter(source=request.source) if request.source and "source" not in request.before else visible
    cases = list(within[:SEARCHED])
    try:
        found = reached(reviewer, request, cases)
    except StewardError as error:
        return Cases(searched=len(cases), obstacle=error.message)
    latest = _comparisons(reviewer, request).select_related("job").first()
    verdicts = latest.verdicts if latest else {}
    rows = [Row(case, own_key, *map(Verdict, verdicts.get(_version(case), ()))) for case, own_key in found]
    rows.sort(key=lambda row: [*Change, None].index(row.change))
    if latest is None:
        return Cases(rows, len(cases))
    return Cases(rows, len(cases), job=latest.job, failure=jobs.error_for(reviewer, latest.job))


def compare(reviewer: Actor, pk: int) -> jobs.Job:
    """Ask each case twice, as the reviewer. If their comparison is running already, return that."""
    request = find_request(reviewer, pk)
    pace.count_call(reviewer)
    cases = cases_for(reviewer, request)
    if cases is None or not cases.comparable:
        message = _("There is nothing to compare: the request is closed, or no evaluation case would retrieve it.")
        raise Conflict((cases and cases.obstacle) or message, code="nothing_to_compare")
    chosen = [case.pk for case in cases.comparable]
    with transaction.atomic():
        job = jobs.start(reviewer, JOB, {"request": pk, "cases": chosen}, key=f"{pk}:{reviewer.user.pk}")
        _comparisons(reviewer, request).exclude(job=job).delete()
        if Comparison.objects.get_or_create(job=job, request=request)[1]:
            audit.record(reviewer, audit.Event.EVALUATION_STARTED, request, cases=len(chosen))
    return job


def stop_comparing(reviewer: Actor, request: ApprovalRequest) -> None:
    for comparison in _comparisons(reviewer, request):
        jobs.stop(reviewer, comparison.job)


def find_request(reviewer: Actor, pk: int) -> ApprovalRequest:
    if request := approvals.reviewable(reviewer).filter(pk=pk).first():
        return request
    raise NotFound(_("There is no such request, or it is not yours to decide."))


def compare_job(work: jobs.Work) -> None:
    reviewer, arguments = work.actor, work.job.arguments
    cases = list(visible_cases(reviewer).filter(pk__in=arguments["cases"]).select_related("source"))
    request, stored = _still_open(work), Comparison.objects.filter(job=work.job)
    verdicts = stored.get().verdicts  # a worker that died has left some
    for done, case in enumerate(cases):
        work.progress(done, len(cases))
        if _version(case) not in verdicts:
            before = try_case(reviewer, case, cancellation=work.cancellation)
            with approvals.as_if_approved(reviewer, request):
                after = try_case(reviewer, case, cancellation=work.cancellation)
            _still_open(work)
            verdicts[_version(case)] = [before.verdict, after.verdict]
            with work.committing():
                stored.update(verdicts=verdicts)
    work.progress(len(cases), len(cases))


def _still_open(work: jobs.Work) -> ApprovalRequest:
    """Raise if it has been decided or has gone stale, as a turn that failed for that says nothing of the proposal."""
    work.actor.user.refresh_from_db()
    request = find_request(work.actor, work.job.arguments["request"])
    if not request.pending:
        raise Conflict(_("The request was closed while this ran."), code="already_decided")
    with approvals.as_if_approved(work.actor, request):
        access_of(work.actor)
    return request


def _comparisons(reviewer: Actor, request: ApprovalRequest) -> QuerySet[Comparison]:
    return Comparison.objects.filter(request=request, job__user=reviewer.user.pk)


def _version(case: EvaluationCase) -> str:
    return digest([case.pk, case.source_id, case.message, case.gold_sql])
