"""Removes what the rules no longer keep, a batch at a time."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from django.db import transaction

from governance import audit
from governance.actors import Actor, require_role
from governance.models import RetentionRule, Role
from governance.retention.rules import list_policies
from governance.retention.targets import TRAIL, Target


def apply_rules(
    actor: Actor, committing: Callable[[], AbstractContextManager[object]] = transaction.atomic
) -> Iterator[tuple[Target, int]]:
    """Yield the size of each batch once it has committed, together with its audit record."""
    require_role(actor, Role.ADMIN)
    for policy in list_policies(actor):
        target, moment = policy.target, policy.older_than
        # Read for each batch, so that changing a rule stops a run that is under way.
        while moment and RetentionRule.objects.filter(kind=target.name, days=policy.days or 0).exists():
            began = time.monotonic()
            with committing():
                if not (removed := target.remove(actor, moment)):
                    break
                if target is not TRAIL:  # a cut is its own record
                    details = {"kind": target.name, "days": policy.days, "removed": removed}
                    audit.record(actor, audit.Event.RETENTION_APPLIED, None, source_id=None, **details)
            yield target, removed
            time.sleep(time.monotonic() - began)  # SQLite's lock has no queue: other writers need a gap to take it in
