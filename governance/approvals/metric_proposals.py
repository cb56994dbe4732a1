"""A new or changed metric that its steward sends for review, instead of saving it."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from django.db.models import Model
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from catalog import snapshot
from catalog.errors import Conflict, Invalid, NotFound
from catalog.models import Metric, Source
from catalog.semantic.references import supposing
from catalog.snapshot import Snapshot
from governance import approvals, curation
from governance.actors import Actor, require_steward_of
from governance.approvals import Options, Review
from governance.curation.definitions import validate_metric
from governance.curation.resources import METRIC
from governance.models import ApprovalRequest, Role

KIND = "metric"
FIELDS = METRIC.editable


def propose_metric(actor: Actor, metric: Metric, reason: str = "") -> ApprovalRequest:
    """`metric` has the new values, and is not saved. Raise `ValidationError` as saving it would."""
    metric.infer_owner()
    if not metric.source_id:
        metric.clean()  # says what it lacks
    require_steward_of(actor, metric.source)
    stored = curation.editable(actor, Metric).filter(pk=metric.pk).first()
    if metric.pk and stored is None:
        raise NotFound(_("It no longer exists, or it is not yours to change."))
    if stored and stored.source != metric.source:
        raise Invalid(_("A review cannot move a metric to another source. Propose a new metric instead."))
    _check(metric, stored)
    old, new = _values(stored) if stored else {}, _values(metric)
    if not (changed := [name for name, value in (old or _values(Metric())).items() if value != new[name]]):
        raise Invalid(_("The metric says this already. Give what should change."), code="no_change")
    request = ApprovalRequest(kind=KIND, subject=str(stored or metric), reason=reason, source=metric.source)
    request.payload, request.after = {"was": old, "values": new}, _shown(metric, changed)
    if stored:
        request.before = _shown(stored, changed)
        request.point_at(stored)
    return approvals.submit(actor, request)


def _check(metric: Metric, stored: Metric | None) -> None:
    metric.clean_fields()
    metric.clean()
    validate_metric(metric, stored)


def _values(metric: Metric) -> dict[str, Any]:
    """References are kept by id, as they may be renamed while the request waits."""
    return {name: field.plain(field.model_field.value_from_object(metric)) for name, field in FIELDS.items()}


def _shown(metric: Metric, names: list[str]) -> Mapping[str, Any]:
    values = {name: getattr(metric, name) for name in names}
    return {name: str(v) if isinstance(v, Model) else FIELDS[name].plain(v) for name, v in values.items()}


def proposed_metric(reviewer: Actor, request: ApprovalRequest) -> Metric:
    """Return it as approving would save it, unless that would undo an edit that the requester never saw."""
    metric = curation.editable(reviewer, Metric).filter(pk=request.object_id).first() if request.object_id else Metric()
    # A request that is older than a field says nothing about that field.
    if metric is None or (metric.pk and not request.payload["was"].items() <= _values(metric).items()):
        raise Conflict(_("The metric has been changed or deleted since. Reject the request."), code="stale_request")
    stored = copy(metric) if metric.pk else None
    for name, value in request.payload["values"].items():
        setattr(metric, FIELDS[name].model_field.attname, FIELDS[name].parse(value))
    with curation.as_invalid():
        _check(metric, stored)
    return metric


def _review(reviewer: Actor, request: ApprovalRequest, options: Options) -> Review:
    metric = proposed_metric(reviewer, request)
    if metric.state != Metric.State.IN_USE:
        return Review(warnings=[_("It stays out of use until you restore it.")])
    return Review([_("Certified answers and the model use this definition from the next question on.")])


def _apply(reviewer: Actor, request: ApprovalRequest, options: Options) -> Metric:
    Source.lock(request.source_id)
    return curation.save(reviewer, proposed_metric(reviewer, request))


def _suppose(reviewer: Actor, request: ApprovalRequest, catalog: Snapshot) -> Snapshot:
    metric = proposed_metric(reviewer, request)
    if metric.state != Metric.State.IN_USE:
        return catalog
    source = catalog.sources[metric.source.name]
    described = replace(snapshot.describe_metric(metric, source), id=metric.pk or approvals.UNSAVED)
    return catalog.with_source(supposing(source, described))


def _title(request: ApprovalRequest) -> str:
    sentence = _("Change the metric %(name)s") if request.before else _("Add the metric %(name)s")
    return sentence % {"name": request.subject}


def register_kinds() -> None:
    label = gettext_lazy("Metric")
    kind = approvals.Kind(KIND, label, Role.STEWARD, _title, _review, _apply, METRIC.labels, METRIC.choices)
    approvals.register(replace(kind, suppose=_suppose))
