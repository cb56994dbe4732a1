from typing import Any

from django.db import migrations

from catalog.engines.mysql.ambiguity import check_unambiguous
from catalog.errors import QueryFailed
from catalog.semantic.expressions import QUOTED_SUM


def suspend(apps: Any, schema_editor: Any) -> None:
    """They would be left out of every answer anyway. Suspended, they show their stewards that they need work."""
    for model, source in (("Metric", "table__source"), ("RoleMetric", "kind__source")):
        for metric in apps.get_model("catalog", model).objects.filter(state="in_use", **{f"{source}__engine": "mysql"}):
            try:
                check_unambiguous("" if QUOTED_SUM.fullmatch(metric.aggregate) else metric.aggregate)
                check_unambiguous(metric.filter)
            except QueryFailed:
                metric.state = "suspended"
                metric.save(update_fields=["state"])


class Migration(migrations.Migration):
    dependencies = [("catalog", "0004_own_functions_and_types")]

    operations = [migrations.RunPython(suspend, migrations.RunPython.noop)]
