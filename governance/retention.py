"""Reading, previewing and setting the rules."""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.dispatch import Signal
from django.utils.translation import gettext as _

from catalog.errors import Invalid, NotFound
from governance import curation
from governance.actors import Actor, require_role
from governance.models import RetentionRule, Role
from governance.retention.targets import TARGETS, TRAIL, Target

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
