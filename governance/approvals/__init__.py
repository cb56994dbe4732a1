"""The one queue for all that needs a second person. docs/approvals.md describes how to add a kind."""

from governance.approvals.decisions import (
    approve,
    checked_reason,
    close,
    decided,
    propose,
    reject,
    require_room,
    submit,
    submitted,
    withdraw,
)
from governance.approvals.kinds import KINDS, Change, Kind, Options, Review, changes, register
from governance.approvals.reviewers import as_shown, count_waiting, mine, review, reviewable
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
    "as_shown",
    "changes",
    "checked_reason",
    "close",
    "count_waiting",
    "decided",
    "mine",
    "propose",
    "register",
    "reject",
    "require_room",
    "review",
    "reviewable",
    "submit",
    "submitted",
    "withdraw",
]
