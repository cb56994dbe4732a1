"""The one queue for all that needs a second person. docs/approvals.md describes how to add a kind."""

from governance.approvals.decisions import approve, close, decided, propose, reject, submit, submitted, withdraw
from governance.approvals.kinds import KINDS, Change, Kind, Options, Review, changes, register
from governance.approvals.reviewers import count_waiting, mine, review, reviewable
from governance.approvals.supposing import UNSAVED, as_if_approved

__all__ = [
    "KINDS",
    "UNSAVED",
    "Change",
    "Kind",
    "Options",
    "Review",
    "approve",
    "as_if_approved",
    "changes",
    "close",
    "count_waiting",
    "decided",
    "mine",
    "propose",
    "register",
    "reject",
    "review",
    "reviewable",
    "submit",
    "submitted",
    "withdraw",
]
