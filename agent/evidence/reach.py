"""Which questions a pending proposal would bear on, by the readers and the retrieval that answer them."""

from dataclasses import dataclass
from datetime import date

from django.utils import timezone

from agent import certified, llm
from agent.prompts import examples as example_prompt
from agent.prompts import terms as term_prompt
from agent.prompts.evidence import Inquiry
from agent.prompts.grounding import DATA_MOST, SECTION_SHARE
from catalog.derived import derived
from catalog.fields import Level
from catalog.search.names import NameIndex
from fewshot import examples
from fewshot.library import examples_of
from fewshot.models.evaluation import EvaluationCase
from fewshot.retrieval import Withheld
from fewshot.showing import Shown, show
from governance import approvals, metrics
from governance.access import Access, access_of
from governance.actors import Actor
from governance.models import ApprovalRequest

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
    if proposal.kind != examples.KIND:
        return False
    example = examples_of(proposal.after.policies[case.source.name].source)[proposal.id]
    return Withheld(case).covers(proposal.after, example, show(proposal.after, example, []))


@derived(maxsize=8192)  # a page that follows a comparison asks again every second or two
def _reaches(proposal: _Proposal, question: str, source: str) -> bool:
    sides = (proposal.before, proposal.after)
    before, after = (certified.certify(access, question, today=proposal.today, source=source) for access in sides)
    if before and after:  # no model is asked, so nothing is retrieved
        used = [metric.id for metric in (*before.query.metrics, *after.query.metrics) if not metric.role]
        return before.sql != after.sql or (proposal.kind == metrics.KIND and proposal.id in used)
    if before or after:
        return True
    inquiries = (Inquiry(access, question, proposal.today, proposal.ceiling, source) for access in sides)
    return any(_in_prompt(proposal, inquiry) for inquiry in inquiries)


def _in_prompt(proposal: _Proposal, inquiry: Inquiry) -> bool:
    if proposal.kind == examples.KIND:
        candidates = example_prompt.judge(inquiry, BUDGET)
        return any(each.id == proposal.id and isinstance(each.outcome, Shown) for each in candidates)
    if proposal.kind == metrics.KIND:  # the model is given every metric of a table, and needs those that are named
        own = (metric for source in inquiry.sources for metric in source.metrics if metric.id == proposal.id)
        names = NameIndex((name, metric) for metric in own for name in (metric.name, *metric.synonyms))
        return bool(names.mentions(inquiry.question))
    keys = inquiry.access.term_fingerprint(term for term in inquiry.access.terms if term.id == proposal.id)
    return not term_prompt.section(inquiry, BUDGET).fingerprint.keys().isdisjoint(keys)
