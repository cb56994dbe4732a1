"""The pipeline that applies the retention rules."""

from collections import Counter
from dataclasses import replace
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from governance import retention
from governance.actors import Actor
from governance.models import Role
from governance.workbench import pipelines
from governance.workbench.jobs import Work

KIND, KEY = "retention", "all"
PIPELINE = f"{KIND}:{KEY}"


def _subjects(actor: Actor) -> list[pipelines.Subject]:
    return [pipelines.Subject(KEY, _("All rules"), may_run=True)] if actor.has_role(Role.ADMIN) else []


def _apply(work: Work) -> str:
    removed = Counter[str]()
    for target, count in retention.apply_rules(work.actor, work.committing):
        removed[str(target.title)] += count
        work.progress(removed.total())
    if not removed:
        return _("Nothing was due.")
    return _("Removed. %(counts)s.") % {"counts": ", ".join(f"{title}: {count}" for title, count in removed.items())}


def _schedule(actor: Actor, **signal: Any) -> None:
    if not pipelines.get_pipeline(actor, PIPELINE).when:
        # As the operator, so that the rules go on holding after the admin who set them has left.
        pipelines.set_schedule(replace(actor, user=Actor.operator().user), PIPELINE, "daily")


def register() -> None:
    pipelines.register(pipelines.Kind(KIND, gettext_lazy("Retention"), _subjects), _apply)
    retention.rule_added.connect(_schedule)
