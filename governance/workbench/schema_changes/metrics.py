"""Metrics in the lineage graph, and their suspension, restoration and retirement."""

from collections.abc import Iterable, Iterator
from copy import copy
from functools import reduce
from operator import or_

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from sqlglot import exp

from catalog import snapshot
from catalog.engines import spelling_of
from catalog.errors import Conflict, Invalid, NotFound
from catalog.info import MetricInfo, SourceInfo
from catalog.models import Metric, Source
from catalog.semantic.entities import bind
from catalog.semantic.expressions import metric_columns, parse_fragment
from catalog.sql.types import Kind
from governance import audit, curation, gateway
from governance.access import Access, access_of
from governance.actors import Actor
from governance.guard.policy import Restriction
from governance.runtime.links import Link
from governance.workbench.lineage import Dependent, Suspension, Trace, register_curated
from governance.workbench.lineage.nodes import metric_sql, trace_metric
from governance.workbench.models.changes import Breakage
from governance.workbench.schema_changes.services import settle

State = Metric.State
KIND = "metric"
_ARITHMETIC = (exp.Sum, exp.Avg, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg)


def restore(actor: Actor, pk: int) -> None:
    """Put a suspended or retired one back into use, if it fits the source as it is now."""
    tried = _editable(actor, pk)
    _try(actor, tried, _check(tried))
    with transaction.atomic():
        metric = _lock(actor, pk)
        _check(metric)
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
    metric.state = state
    metric.save(update_fields=["state"])
    audit.record(actor, audit.Event.OBJECT_CHANGED, metric, source_id=metric.source.pk, **details)


def _check(metric: Metric) -> SourceInfo:
    with curation.as_invalid():
        metric.clean()
        if validate := curation.rule_for(type(metric)).validate:
            validate(copy(metric), metric)
    source = snapshot.describe(metric.source)
    for each in _on_tables(metric, source):
        # SQLite would add text up without complaint, taking what is no number for 0.
        for call in parse_fragment(each.aggregate, source, source.tables[each.table_id]).find_all(exp.Sum, exp.Avg):
            for column in call.find_all(exp.Column):
                if column.meta["kind"] in (Kind.TEXT, Kind.BYTES, Kind.JSON) and isinstance(column.parent, _ARITHMETIC):
                    message = _("%(column)s does not hold numbers. Cast it to a number, or use another column.")
                    raise Invalid(message % {"column": column.name})
    return source


def _try(actor: Actor, metric: Metric, source: SourceInfo) -> None:
    """Have the engine check its types, where the actor's grants allow. Defining a metric needs no grant."""
    access = access_of(actor)
    for each in _on_tables(metric, source):
        found = access.restriction(each.table_id, metric_columns(each, source))
        if not found & (Restriction.HIDDEN | Restriction.MASKED):
            gateway.run_query(actor, source.name, f"{metric_sql(each, source)} {spelling_of(source).limit(0)}")


def _on_tables(metric: Metric, source: SourceInfo) -> list[MetricInfo]:
    described = snapshot.describe_metric(metric, source)
    return _bound(described, source) if metric.kind_id else [described]


def _bound(metric: MetricInfo, source: SourceInfo) -> list[MetricInfo]:
    return [each for entity in source.entities if entity.supported and (each := bind(metric, entity, source))]


def _trace(metrics: Iterable[MetricInfo], source: SourceInfo) -> Trace:
    return reduce(or_, (trace_metric(metric, source) for metric in metrics), Trace())


def _traces(source: SourceInfo) -> Iterator[tuple[int, Trace]]:
    for metric in Metric.objects.filter(source=source.id).select_related("date_column"):
        if metric.state != State.RETIRED:
            yield metric.pk, _trace(_on_tables(metric, source), source)


def _shown(actor: Actor, access: Access) -> Iterator[Dependent]:
    editable = set(curation.editable(actor, Metric).values_list("pk", flat=True))
    for source in access.sources.values():
        for metric in source.all_metrics:
            trace = _trace(_bound(metric, source) if metric.role else [metric], source)
            yield Dependent(
                metric.id, metric.name, trace, Link.EDIT.to(Metric, metric.id) if metric.id in editable else ""
            )


def register_kinds() -> None:
    suspension = Suspension(_suspend, restore, retire)
    register_curated(KIND, gettext_lazy("Metric"), Metric, _traces, shown=_shown, suspension=suspension)
