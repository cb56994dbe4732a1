"""Data quality: stewards' rules, the pipeline that checks them, and scores."""

from typing import Any

from django.db.models.signals import post_delete
from django.utils.translation import gettext_lazy

from catalog.models import Source
from governance import curation
from governance.models import Role
from governance.workbench import pipelines
from governance.workbench.models.quality import QualityRule
from governance.workbench.quality import checks
from governance.workbench.quality.checks import run_checks
from governance.workbench.quality.selectors import (
    Score,
    TableReport,
    add_trends,
    all_caveats,
    caveats_for,
    reports_for,
    scores_for,
)

__all__ = [
    "Score",
    "TableReport",
    "add_trends",
    "all_caveats",
    "caveats_for",
    "register",
    "reports_for",
    "run_checks",
    "scores_for",
]


def _forget(instance: Source, **signal: Any) -> None:
    pipelines.forget(checks.PIPELINE, str(instance.pk))


def register() -> None:
    rule = curation.Rule(
        Role.STEWARD, "column__table__source", validate_for=checks.validate, after_save=checks.after_save
    )
    curation.register(QualityRule, rule)
    kind = pipelines.Kind(checks.PIPELINE, gettext_lazy("Quality checks"), checks.checked_sources)
    pipelines.register(kind, checks.check_source)
    post_delete.connect(_forget, Source)
