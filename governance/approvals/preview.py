"""Lets a reviewer ask questions as if a request had been approved. Nothing is written, and nobody else is affected."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from uuid import uuid4

from catalog.info import derived
from catalog.snapshot import Snapshot
from governance.access import seeing
from governance.actors import Actor
from governance.approvals.kinds import kind_of
from governance.models import ApprovalRequest

UNSAVED = 0  # the id, in a supposed catalog, of what approving would create


@dataclass(frozen=True)
class _Preview:
    reviewer: Actor = field(compare=False)
    request: ApprovalRequest  # what it asks for never changes
    user_id: int
    clearance: int


def as_if_approved(reviewer: Actor, request: ApprovalRequest) -> AbstractContextManager[None]:
    """For a kind that has `suppose`. Within it, and on this thread only, `access_of` gives the changed catalog."""
    preview = _Preview(reviewer, request, reviewer.user.pk, reviewer.user.clearance)
    return seeing(lambda catalog: _supposed(catalog, preview))


@derived(maxsize=8)
def _supposed(catalog: Snapshot, preview: _Preview) -> Snapshot:
    suppose = kind_of(preview.request).suppose
    assert suppose
    # Under a revision that no stored catalog has, no SQL that is cached for it can reach a real question.
    with seeing(None):
        return replace(suppose(preview.reviewer, preview.request, catalog), revision=uuid4())
