"""Quality rules, declared as `governance.curation.resources` declares the catalog's models."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from governance.curation.fields import Field, Reference, Resource
from governance.workbench.models.quality import QualityRule
from governance.workbench.quality.statements import statement


def _export_fault(rule: QualityRule) -> str:
    if rule.source.managed:
        return _("A file holds no marts.")
    try:
        statement(rule)
    except ValidationError as error:
        return " ".join(error.messages)
    return "" if rule.owner else _("It has no owner. Save it in admin to take it over.")


QUALITY_RULE = Resource(
    QualityRule,
    "quality_rules",
    [
        Reference("source", via="column__table"),
        Reference("table", via="column"),
        Reference("column"),
        Field("kind"),
        Field("minimum"),
        Field("maximum"),
        Field("values"),
        Reference("table", alias="target", via="target_column"),
        Reference("target_column", within="target"),
        Field("max_age_hours"),
        Reference("owner", needed=True),
    ],
    key=["source", "table", "column", "kind"],
    export_fault=_export_fault,
)
