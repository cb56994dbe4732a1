"""Metrics in the lineage graph, and their suspension, restoration and retirement."""

from collections.abc import Iterator
from copy import copy

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog import snapshot
from catalog.errors import Conflict, Invalid, NotFound
from catalog.info import SourceInfo
from catalog.models import Metric, Source
from catalog.semantic.definitions import inputs_of
from governance import audit, curation
from governance.access import Access
from governance.actors import Actor
from governance.metrics import checks
from governance.runtime.links import Link
from governance.workbench.lineage import Dependent, Suspension, Trace, register_curated
from governance.workbench.lineage.nodes import trace_metric
from governance.workbench.models.changes import Breakage
from governance.workbench.schema_changes.services import settle

State = Metric.State
KIND = "metric"


def restore(actor: Actor, pk: int) -> None:
    """Put a suspended or retired one back into use, if it fits the source as it is now."""
    tried = _editable(actor, pk)
    _validate(tried)
    checks.require_holds(actor, tried)
    with transaction.atomic():
        metric = _lock(actor, pk)
        _validate(metric)
        _set_state(actor, metric, State.IN_USE, "")
        settle(actor, KIND, pk, Breakage.State.RESTORED)


@transaction.atomic
def retire(actor: Actor, pk: int, reason: str) -> None:
    """It is kept, because applying a workspace file would make a deleted one again."""
    _set_state(actor, _lock(actor, pk), State.RETIRED, reason)
    settle(actor, KIND, pk, Breakage.State.RETIRED)


def _suspend(ids: list[int]) -> None:
    Metric.objects.filter(pk__in=ids, state=State.IN_USE).update(state=State.SUSPENDED)


def _editable(actor: Actor, pk: int) -> Metric:
    if metric := curation.editable(actor, Metric).filter(pk=pk).first():
        return metric
    raise NotFound(_("It no longer exists, or it is not yours to change."))


def _lock(actor: Actor, pk: int) -> Metric:
    """By its source, as a sync and `curation` do."""
    source = _editable(actor, pk).source
    Source.lock(source.pk)
    return _editable(actor, pk)


def _set_state(actor: Actor, metric: Metric, state: Metric.State, reason: str) -> None:
    if metric.state == state:
        raise Conflict(_("It has been reviewed already."), code="wrong_state")
    details = {"before": {"state": metric.state}, "after": {"state": state}, "reason": reason}
    metric.state, metric.problem = state, ""
    metric.save(update_fields=["state", "problem"])
    audit.record(actor, audit.Event.OBJECT_CHANGED, metric, source_id=metric.source.pk, **details)


def _validate(metric: Metric) -> None:
    if metric.formula:
        source = checks.with_suspended(snapshot.describe(metric.source))
        inputs = [each.id for each in inputs_of(snapshot.describe_metric(metric), source)]
        if waiting := Metric.objects.filter(pk__in=inputs, state=State.SUSPENDED):
            message = _("It is built on metrics that are suspended. Restore these first: %(metrics)s.")
            raise Invalid(message % {"metrics": ", ".join(map(str, waiting))})
    with curation.as_invalid():
        metric.clean()
        if validate := curation.rule_for(Metric).validate:
            validate(copy(metric), metric)


def _traces(source: SourceInfo) -> Iterator[tuple[int, Trace]]:
    source = checks.with_suspended(source)
    for metric in source.all_metrics:
        yield metric.id, trace_metric(metric, source)


def _shown(actor: Actor, access: Access) -> Iterator[Dependent]:
    editable = set(curation.editable(actor, Metric).values_list("pk", flat=True))
    for source in access.sources.values():
        for metric in source.all_metrics:
            trace = trace_metric(metric, source)
            yield Dependent(
                metric.id, metric.name, trace, Link.EDIT.to(Metric, metric.id) if metric.id in editable else ""
            )


def register_kinds() -> None:
    suspension = Suspension(_suspend, restore, retire)
    register_curated(KIND, gettext_lazy("Metric"), Metric, _traces, shown=_shown, suspension=suspension)
