"""What a reviewer is shown beside a proposal: the judge's score, and the evaluation cases that it bears on."""

from agent.evidence import comparisons, scores
from agent.evidence.comparisons import Cases, cases_for, compare, find_request, stop_comparing
from agent.evidence.scores import Score, judge_again, score_for, score_of
from agent.memory import Repeated, repeated_repairs
from governance import approvals
from governance.workbench import jobs

__all__ = [
    "Cases",
    "Repeated",
    "Score",
    "cases_for",
    "compare",
    "find_request",
    "judge_again",
    "register",
    "repeated_repairs",
    "score_for",
    "score_of",
    "stop_comparing",
]


def register() -> None:
    jobs.register(scores.JOB, scores.score_job)
    jobs.register(comparisons.JOB, comparisons.compare_job)
    approvals.submitted.connect(scores.judge_proposal)
