"""The one queue for all that needs a second person. docs/approvals.md describes how to add a kind."""

from governance.approvals.decisions import approve, close, decided, reject, submit, withdraw
from governance.approvals.kinds import KINDS, Change, Kind, Options, Review, changes, register
from governance.approvals.reviewers import count_waiting, mine, review, reviewable

__all__ = [
    "KINDS",
    "Change",
    "Kind",
    "Options",
    "Review",
    "approve",
    "changes",
    "close",
    "count_waiting",
    "decided",
    "mine",
    "register",
    "reject",
    "review",
    "reviewable",
    "submit",
    "withdraw",
]
