"""Retention rules: previewing and setting them, and deleting what they no longer keep, a batch at a time.

Each app registers what it keeps in `AppConfig.ready`.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from catalog.errors import Invalid, NotFound
from governance import audit, curation
from governance.actors import Actor, require_role
from governance.audit.pruning import cut
from governance.models import AuditRecord, RetentionRule, Role


@dataclass(frozen=True)
class Target:
    name: str
    title: StrOrPromise
    description: StrOrPromise  # what goes, and what stays
    due: Callable[[datetime], QuerySet[Any]]  # those older than the moment
    remove: Callable[[Actor, datetime], int]  # one batch of those, in the caller's transaction; returns how many
    floor: int = 1  # the fewest days that a rule may keep

    def cutoff(self, days: int) -> datetime:
        """The floor holds here too, against a rule that was written straight into the database."""
        return timezone.now() - timedelta(days=max(days, self.floor))


TARGETS: dict[str, Target] = {}


def register(target: Target) -> None:
    TARGETS[target.name] = target


TRAIL = Target(
    "audit",
    gettext_lazy("Audit trail"),
    gettext_lazy(
        "The oldest records are deleted, and the rest still verify. History and the compliance report lose them too."
    ),
    due=lambda moment: AuditRecord.objects.filter(at__lt=moment),
    remove=cut,
    floor=90,
)


MAX_DAYS = 36_500
rule_added = Signal()  # with `actor`, in the transaction that turns a rule on


@dataclass(frozen=True)
class Policy:
    target: Target
    days: int | None = None  # None: kept for ever
    older_than: datetime | None = None
    due: int | None = None  # how many a run would remove now; only admins are told


def list_policies(actor: Actor) -> list[Policy]:
    """Everyone may know how long their own things are kept."""
    rules = dict(RetentionRule.objects.values_list("kind", "days"))
    return [
        _policy(actor, target, rules[target.name]) if target.name in rules else Policy(target)
        for target in sorted(TARGETS.values(), key=lambda target: target is TRAIL)
    ]


def preview(actor: Actor, kind: str, days: int) -> Policy:
    """What such a rule would remove now. It changes nothing."""
    return _policy(actor, _target(actor, kind, days), days)


@transaction.atomic
def set_rule(actor: Actor, kind: str, days: int | None) -> Policy:
    """None turns it off. Nothing is removed until the pipeline runs."""
    target = _target(actor, kind, days)
    stored = RetentionRule.objects.filter(kind=kind).first()
    if days is None:
        if stored:
            curation.delete(actor, stored)
        return Policy(target)
    policy = _policy(actor, target, days)  # counted before the trail's lock is taken
    rule = stored or RetentionRule(kind=kind)
    rule.days = days
    with curation.as_invalid():
        curation.save(actor, rule)
    if not stored:
        rule_added.send(RetentionRule, actor=actor)
    return policy


def _target(actor: Actor, kind: str, days: int | None) -> Target:
    require_role(actor, Role.ADMIN)
    if kind not in TARGETS:
        raise NotFound(_("There is no such retention rule. Choose one of: %(kinds)s.") % {"kinds": ", ".join(TARGETS)})
    target = TARGETS[kind]
    if days is not None and not target.floor <= days <= MAX_DAYS:
        message = _("%(title)s: give a number of days from %(floor)d to %(limit)d.")
        raise Invalid(message % {"title": target.title, "floor": target.floor, "limit": MAX_DAYS}, code="invalid_days")
    return target


def _policy(actor: Actor, target: Target, days: int) -> Policy:
    moment = target.cutoff(days)
    return Policy(target, days, moment, target.due(moment).count() if actor.has_role(Role.ADMIN) else None)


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
