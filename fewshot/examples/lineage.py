"""Examples in the lineage graph, and in the review of schema changes."""

from collections.abc import Iterator

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog.errors import Conflict
from catalog.info import SourceInfo
from fewshot.examples import approvals, services
from fewshot.examples.selectors import VisibleExample, examples_of, show
from fewshot.models import Example
from governance import gateway
from governance.access import Access
from governance.actors import Actor
from governance.runtime.links import Link
from governance.workbench import lineage
from governance.workbench.lineage import Dependent, Trace, trace_sql

State = Example.State


def restore_example(actor: Actor, pk: int) -> None:
    """Put a suspended one back as it was approved, if its SQL runs. An edited one needs approval again instead."""
    with transaction.atomic():
        tried = _suspended(actor, pk)
    gateway.run_query(actor, approvals.runnable(actor, tried).source.name, tried.sql)
    with transaction.atomic():
        services.set_state(actor, _suspended(actor, pk), State.APPROVED, _("Restored after a schema change."))


def _suspended(actor: Actor, pk: int) -> Example:
    example = services.lock(actor, pk)
    if example.state != State.SUSPENDED:
        message = _("Only a suspended example can be restored. An edited one is back in use once it is approved.")
        raise Conflict(message, code="wrong_state")
    services.require_sound(example)
    return example


def _retire(actor: Actor, pk: int, reason: str) -> None:
    services.retire_example(actor, pk, reason)


def _suspend(ids: list[int]) -> None:
    approved = Example.objects.filter(pk__in=ids, state=State.APPROVED)
    approved.update(state=State.SUSPENDED, state_by="", state_at=timezone.now(), state_reason="")


def _traces(source: SourceInfo) -> Iterator[tuple[int, Trace]]:
    found = Example.objects.filter(source=source.id, state__in=[State.APPROVED, State.SUSPENDED])
    for pk, sql in found.values_list("pk", "sql"):
        yield pk, trace_sql(sql, source)


def _shown(actor: Actor, access: Access) -> Iterator[Dependent]:
    for policy in access.policies.values():
        for example in examples_of(policy.source).values():
            shown = show(access, example, list(example.entities)) if example.state == State.APPROVED else None
            if isinstance(shown, VisibleExample):
                trace, link = trace_sql(example.analysis.text, policy.source), Link.EXAMPLE.to(shown.id)
                yield Dependent(shown.id, shown.question, trace, link, level=shown.level, has_values=shown.has_values)


def register_kind() -> None:
    lineage.register_curated(
        services.KIND,
        gettext_lazy("Example"),
        Example,
        _traces,
        shown=_shown,
        quotes_values=True,
        suspension=lineage.Suspension(_suspend, restore_example, _retire),
    )
