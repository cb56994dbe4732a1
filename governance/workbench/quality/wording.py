"""A rule and its result in words."""

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from governance.workbench.models.quality import QualityRule

VALUES_LISTED = 12


def expectation(rule: QualityRule) -> str:
    bounds = {"minimum": rule.minimum, "maximum": rule.maximum}
    if rule.minimum and rule.maximum:
        return _("From %(minimum)s to %(maximum)s") % bounds
    if rule.kind == rule.Kind.RANGE:
        return (_("At least %(minimum)s") if rule.minimum else _("At most %(maximum)s")) % bounds
    if rule.values:
        listed = rule.values[:VALUES_LISTED] + ["…"] * (len(rule.values) > VALUES_LISTED)
        return _("One of %(values)s") % {"values": ", ".join(listed)}
    if target := rule.target_column:
        return _("Found in %(table)s.%(column)s") % {"table": target.table.short_name, "column": target.name}
    if hours := rule.max_age_hours:
        return ngettext("At most %(count)d hour old", "At most %(count)d hours old", hours) % {"count": hours}
    return _("No value twice") if rule.kind == rule.Kind.UNIQUE else _("A value in every row")


def finding(rows: int | None, failing_rows: int | None, newest: str) -> str:
    if rows is None:
        return _("Newest: %(value)s") % {"value": newest} if newest else _("The column holds no date.")
    return _("Failing rows: %(failing)s of %(rows)s") % {"failing": f"{failing_rows:,}", "rows": f"{rows:,}"}
