"""The rules for analytic paths and entities."""

from dataclasses import replace

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.entities import bound_metrics, describe_role_metric
from catalog.models import AnalyticPath, Entity, EntityKind, EntityTable, RoleMetric, Source
from governance.actors import Actor
from governance.curation.catalog import check_parts
from governance.curation.changes import save
from governance.curation.rules import Rule, editable, register
from governance.models import Role


def _take_over_default(actor: Actor, path: AnalyticPath, stored: AnalyticPath | None) -> None:
    for other in AnalyticPath.objects.filter(is_default=True).exclude(pk=path.pk) if path.is_default else ():
        if not editable(actor, AnalyticPath).filter(pk=other.pk).exists():
            message = _("The default path is in a source that you do not steward. Ask an admin to change it.")
            raise ValidationError({"is_default": message})
        other.is_default = False
        save(actor, other)


def _validate_role_metric(metric: RoleMetric, stored: RoleMetric | None) -> None:
    """It must fit every supported entity's table. One that is added later and does not fit is reported when asked."""
    source = snapshot.describe(metric.source)
    source = replace(source, entities=tuple(entity for entity in source.entities if entity.supported))
    kind = next((each.kind for each in source.entities if each.kind and each.kind.id == metric.kind_id), None)
    bound = list(bound_metrics(describe_role_metric(metric, kind), source)) if kind else []
    if not bound:
        raise ValidationError({"role": _("No supported entity of this kind has a table in this role.")})
    for each in bound:
        check_parts(each, source)


def register_rules() -> None:
    # There is one default among all sources, so all are locked.
    every_source = Source.objects.order_by("pk").all
    register(AnalyticPath, Rule(Role.STEWARD, "table__source", lock=every_source, validate_for=_take_over_default))
    register(EntityKind, Rule(Role.STEWARD, "source"))
    register(Entity, Rule(Role.STEWARD, "kind__source"))
    register(EntityTable, Rule(Role.STEWARD, "entity__kind__source"))
    register(RoleMetric, Rule(Role.STEWARD, "kind__source", kept=("state",), validate=_validate_role_metric))
