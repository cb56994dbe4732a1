"""The rules for what stewards curate within their sources."""

from dataclasses import replace

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from catalog import snapshot
from catalog.errors import StewardError
from catalog.expressions import check_metric
from catalog.fields import Level
from catalog.info import MetricInfo, SourceInfo
from catalog.models import Column, Dimension, Join, Metric, Table, ValueName
from governance import guard
from governance.actors import Actor
from governance.curation.rules import Rule, register
from governance.holds.passing import follow_change
from governance.models import Role


def _validate_metric(metric: Metric, stored: Metric | None) -> None:
    check_parts(snapshot.describe_metric(metric), snapshot.describe_around(metric))


def check_parts(metric: MetricInfo, source: SourceInfo) -> None:
    """Check one part at a time, so that an error lands on the field that caused it."""
    undated = replace(metric, date_column="")
    for field, part, sql in (
        ("aggregate", replace(undated, filter=""), metric.aggregate),
        ("filter", undated, metric.filter),
        ("date_column", metric, ""),
    ):
        try:
            if sql:
                guard.check_fragment(sql, source)
            check_metric(part, source)
        except StewardError as error:
            raise ValidationError({field: error.message}) from error


def _claim_join(join: Join, stored: Join | None) -> None:
    """A foreign key that a steward has edited is theirs from then on, and sync leaves it alone."""
    if stored and stored.ends != join.ends:
        join.curated = True


def _keep_flag(column: Column, stored: Column) -> None:
    """Only a ruling changes it. A form that was opened before a scan must not take the scan's flag away."""
    if column.personal in (Column.Personal.NO, Column.Personal.FLAGGED):
        column.personal = stored.personal


def _keep_level(actor: Actor, obj: Table | Column, stored: Table | Column) -> None:
    """Or a steward could bring any table within their own clearance."""
    before, after = stored.level or Level.PUBLIC, obj.level or Level.PUBLIC
    if after < before and before > actor.user.clearance and not actor.has_role(Role.ADMIN):
        raise ValidationError({"level": _("Its level is above your clearance, so you cannot lower it. Ask an admin.")})


def register_rules() -> None:
    from_sync = ("name", "identity", "present", "comment")
    of_table = (*from_sync, "source", "schema", "is_view")
    of_column = (*from_sync, "table", "added_at", "position", "type", "kind", "nullable", "primary_key")
    sampled = ("personal_kinds", "sampling")
    synced = Rule(Role.STEWARD, synced=True, validate_for=_keep_level, after_save=follow_change)
    register(Table, replace(synced, source="source", kept=of_table))
    register(Column, replace(synced, source="table__source", kept=(*of_column, *sampled), validate=_keep_flag))
    register(Join, Rule(Role.STEWARD, "table__source", validate=_claim_join))
    register(Metric, Rule(Role.STEWARD, "table__source", kept=("state",), validate=_validate_metric))
    register(Dimension, Rule(Role.STEWARD, "column__table__source"))
    register(ValueName, Rule(Role.STEWARD, "dimension__column__table__source"))
