from typing import Any

from django.db import migrations


def follow(apps: Any, schema_editor: Any) -> None:
    broken = apps.get_model("workbench", "Breakage").objects.filter(kind="role_metric")
    folded = apps.get_model("catalog", "Metric").objects.exclude(role_metric_id=None)
    for old, new in folded.values_list("role_metric_id", "pk"):
        broken.filter(object_id=old).update(kind="metric", object_id=new)
    broken.delete()  # those of deleted metrics, which no page lists


class Migration(migrations.Migration):
    dependencies = [("workbench", "0005_drop_mart_fingerprint"), ("catalog", "0009_drop_role_metrics")]

    operations = [migrations.RunPython(follow, migrations.RunPython.noop)]
