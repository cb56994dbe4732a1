"""What a reviewer is shown beside a proposal: the judge's score, and the evaluation cases that it affects.

Both are advice to the reviewer. Nothing here approves a proposal.
"""

from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from agent import llm
from agent.evaluation import proposal_impact
from agent.llm.judge import Judgement, judge, no_judge
from agent.models.evaluation import ExampleScore
from catalog import snapshot
from catalog.errors import Conflict, NotFound
from fewshot.examples import services
from fewshot.examples.selectors import ExampleInfo, describe, without_personal_values
from fewshot.models import Example
from governance import approvals, curation
from governance.access.policies import digest
from governance.actors import Actor, require_role
from governance.gateway import rate_limit
from governance.models import ApprovalRequest, Role
from governance.workbench import jobs
from governance.workbench.models.jobs import Job

JOB = "example_score"
TASK = "Does this SQL answer the question correctly and completely on these tables? It will teach a model to write SQL."


@dataclass(frozen=True)
class Score:
    example: int
    judgement: Judgement
    running: bool = False
    can_judge: bool = True


def score_of(actor: Actor, pk: int) -> Score:
    """Of the example as it is now."""
    example = _own(actor, pk)
    has_judge = llm.judge_model() is not None
    job = Job.objects.filter(kind=JOB, key=_key(example)).first()
    if job and job.unfinished:
        return Score(pk, Judgement(reason=_("The judge is reading it.")), running=True)
    if stored := ExampleScore.objects.filter(example=example, version=_version(example)).first():
        return Score(pk, Judgement(**stored.judgement), can_judge=has_judge)
    if not has_judge:
        return Score(pk, Judgement(reason=no_judge()), can_judge=False)
    failure = jobs.error_for(actor, job) if job else ""
    return Score(pk, Judgement(reason=failure or _("The judge has not read this version.")))


def score_for(reviewer: Actor, request: ApprovalRequest) -> Score | None:
    """Of the example that the request proposes, unless that has changed since."""
    if request.kind != services.KIND:
        return None
    example = curation.editable(reviewer, Example).filter(pk=request.object_id).first()
    return score_of(reviewer, example.pk) if example and example.contents == request.payload else None


def judge_again(actor: Actor, pk: int) -> Job:
    example = _own(actor, pk)
    if llm.judge_model() is None:
        raise Conflict(no_judge(), code="no_judge")
    rate_limit.count_call(actor)
    return _start(actor, example)


def judge_proposal(actor: Actor, request: ApprovalRequest, **signal: Any) -> None:
    if request.kind == services.KIND and llm.judge_model():
        _start(actor, Example.objects.get(pk=request.object_id))


def score_job(work: jobs.Work) -> None:
    example = Example.objects.select_related("source").filter(pk=work.job.arguments["example"]).first()
    if example is None or _key(example) != work.job.key:
        return
    described = describe(example, snapshot.current().sources[example.source.name])
    if described.analysis.has_values and not settings.STEWARD_SEND_VALUES:
        judgement = Judgement(reason=_("Its SQL holds values, which are not sent to models."))
    else:
        level = described.analysis.level
        judgement = judge(work.actor, TASK, _material(described), level=level, cancellation=work.cancellation)
    with work.committing():
        now = Example.objects.select_for_update(no_key=True).filter(pk=example.pk).first()
        if now and now.contents == example.contents:
            fields = {"version": _version(example), "judgement": judgement.model_dump()}
            ExampleScore.objects.update_or_create(example=example, defaults=fields)


def _material(example: ExampleInfo) -> dict[str, str]:
    source, lines = example.source, []
    for table in (source.tables[pk] for pk in example.analysis.columns):
        lines.append(f"{source.short_name(table)} {table.description}")
        within = (column for column in table.columns if column.level <= example.analysis.level)
        lines += (f"- {column.name} {column.type} {column.description}" for column in within)
    return {
        "question": without_personal_values(example.question, example),
        "note": without_personal_values(example.note, example),
        "dialect": source.engine,
        "sql": example.analysis.sql([]),
        "tables": "\n".join(map(str.strip, lines)),
    }


def _own(actor: Actor, pk: int) -> Example:
    require_role(actor, Role.STEWARD)
    if example := curation.editable(actor, Example).filter(pk=pk).first():
        return example
    raise NotFound(_("There is no such example, or it is not yours to change."), code="unknown_example")


def _start(actor: Actor, example: Example) -> Job:
    return jobs.start(actor, JOB, {"example": example.pk}, key=_key(example))


def _version(example: Example) -> str:
    return digest(example.contents)


def _key(example: Example) -> str:
    return f"{example.pk}:{_version(example)}"


def register() -> None:
    jobs.register(JOB, score_job)
    jobs.register(proposal_impact.JOB, proposal_impact.compare_job)
    approvals.submitted.connect(judge_proposal)
