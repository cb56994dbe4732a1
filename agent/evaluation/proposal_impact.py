"""The evaluation cases that a pending request affects, and their results before and after it.

The parser and the retrieval that answer questions also decide which cases are affected.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from django.db import transaction
from django.db.models import QuerySet, TextChoices
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from agent import llm, nlq
from agent.evaluation.case_runner import try_case
from agent.models.evaluation import Comparison, Verdict
from agent.prompts import sections
from agent.prompts.evidence import Inquiry
from agent.prompts.grounding import DATA_MOST, SECTION_SHARE
from catalog.errors import Conflict, NotFound, StewardError
from catalog.fields import Level
from catalog.info import derived
from catalog.search.names import NameIndex
from catalog.semantic.definitions import inputs_of
from catalog.semantic.query import MetricQuery, RecordQuery
from fewshot.evaluation.cases import visible_cases
from fewshot.examples import services
from fewshot.examples.retrieval import Withheld
from fewshot.examples.selectors import VisibleExample, examples_of, show
from fewshot.models import EvaluationCase
from governance import approvals, audit
from governance.access import Access, access_of
from governance.access.policies import digest
from governance.actors import Actor
from governance.approvals import metric_proposals
from governance.approvals.kinds import kind_of
from governance.gateway import rate_limit
from governance.metrics.queries import check_runnable
from governance.models import ApprovalRequest
from governance.workbench import jobs
from governance.workbench.models.jobs import Job

BUDGET = int(DATA_MOST * SECTION_SHARE)


@dataclass(frozen=True)
class _Proposal:
    kind: str
    id: int
    before: Access
    after: Access
    ceiling: int
    today: date


def reached(
    reviewer: Actor, request: ApprovalRequest, cases: list[EvaluationCase]
) -> list[tuple[EvaluationCase, bool]]:
    """Give each with whether the proposal is its own key. Raise a `StewardError` if the request has gone stale."""
    before, model = access_of(reviewer), llm.active_model()
    with approvals.as_if_approved(reviewer, request):
        after = access_of(reviewer)
    pk, ceiling = int(request.object_id or approvals.UNSAVED), model.ceiling if model else Level.RESTRICTED
    proposal = _Proposal(request.kind, pk, before, after, ceiling, timezone.localdate())
    readable = (case for case in cases if case.source.name in before.sources)
    found = (case for case in readable if _reaches(proposal, case.message, case.source.name))
    return [(case, _is_key_of(proposal, case)) for case in found]


def _is_key_of(proposal: _Proposal, case: EvaluationCase) -> bool:
    if proposal.kind != services.KIND:
        return False
    example = examples_of(proposal.after.policies[case.source.name].source)[proposal.id]
    return Withheld(case).covers(proposal.after, example, show(proposal.after, example, []))


def _metric_ids(answer: nlq.Certified) -> Iterator[int]:
    query = answer.query.activity if isinstance(answer.query, RecordQuery) else answer.query
    for metric in query.metrics if query else ():
        yield from (each.id for each in (metric, *inputs_of(metric, answer.query.source)))


def _sql(access: Access, answer: nlq.Certified, today: date) -> str:
    """An answer about entities has SQL for each of them, which only a change to its metric alters."""
    if isinstance(answer.query, MetricQuery) and answer.query.scope:
        return ""
    return check_runnable(access, answer.query, today).sql


@derived(maxsize=8192)  # a page that follows a comparison asks again every second or two
def _reaches(proposal: _Proposal, question: str, source: str) -> bool:
    sides = (proposal.before, proposal.after)
    before, after = (nlq.certify(access, question, today=proposal.today, source=source) for access in sides)
    if before and after:  # no model is asked, so nothing is retrieved
        if proposal.kind == metric_proposals.KIND and proposal.id in {*_metric_ids(before), *_metric_ids(after)}:
            return True
        return _sql(proposal.before, before, proposal.today) != _sql(proposal.after, after, proposal.today)
    if before or after:
        return True
    inquiries = (Inquiry(access, question, proposal.today, proposal.ceiling, source) for access in sides)
    return any(_in_prompt(proposal, inquiry) for inquiry in inquiries)


def _in_prompt(proposal: _Proposal, inquiry: Inquiry) -> bool:
    if proposal.kind == services.KIND:
        candidates = sections.judge(inquiry, BUDGET)
        return any(each.id == proposal.id and isinstance(each.outcome, VisibleExample) for each in candidates)
    if (
        proposal.kind == metric_proposals.KIND
    ):  # the model is given every metric of a table, and needs those that are named
        own = (metric for source in inquiry.sources for metric in source.metrics if metric.id == proposal.id)
        names = NameIndex((name, metric) for metric in own for name in (metric.name, *metric.synonyms))
        return bool(names.mentions(inquiry.question))
    keys = inquiry.access.term_fingerprint(term for term in inquiry.access.terms if term.id == proposal.id)
    return not sections.terms_section(inquiry, BUDGET).fingerprint.keys().isdisjoint(keys)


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
    job: Job | None = None  # the reviewer's latest comparison
    failure: str = ""  # and its error

    @property
    def comparable(self) -> list[EvaluationCase]:
        return [row.case for row in self.rows if not row.own_key][:COMPARED]

    @property
    def counts(self) -> dict[str, int]:
        return {change.value: sum(row.change == change for row in self.rows) for change in Change}


def cases_for(reviewer: Actor, request: ApprovalRequest) -> Cases | None:
    """For one of `reviewable(reviewer)`. Return None unless it is pending, and of a kind that can change answers."""
    if not (request.pending and kind_of(request).suppose):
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


def compare(reviewer: Actor, pk: int) -> Job:
    """Ask each case twice, as the reviewer. If their comparison is running already, return that."""
    request = find_request(reviewer, pk)
    rate_limit.count_call(reviewer)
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
