"""The one queue for all that needs a second person. docs/architecture.md describes how to add a kind."""

from governance.approvals.kinds import KINDS, Change, Kind, Options, Review, changes, register
from governance.approvals.preview import UNSAVED, as_if_approved
from governance.approvals.services import (
    approve,
    as_shown,
    checked_reason,
    close,
    count_waiting,
    decided,
    mine,
    propose,
    reject,
    require_room,
    review,
    reviewable,
    submit,
    submitted,
    withdraw,
)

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
