from typing import Any

from django.conf import settings
from django.db import migrations, models
from django.utils import timezone

import governance.workbench.models.translated


def queue_checks(apps: Any, schema_editor: Any) -> None:
    """No stored definition has been checked against its source yet. A worker picks these jobs up when it starts."""
    alias = schema_editor.connection.alias
    for source in apps.get_model("catalog", "Source").objects.using(alias).exclude(name="@marts").values("pk"):
        apps.get_model("workbench", "Job").objects.using(alias).get_or_create(
            kind="definition_check",
            key=str(source["pk"]),
            status="queued",
            defaults={"door": "schedule", "language": settings.LANGUAGE_CODE, "lease_until": timezone.now()},
        )


class Migration(migrations.Migration):
    dependencies = [("workbench", "0006_role_metric_breakages")]

    operations = [
        migrations.AddField(
            "schemachange", "reason", governance.workbench.models.translated.TranslatedField(blank=True)
        ),
        migrations.AlterField(
            "schemachange",
            "kind",
            models.CharField(
                choices=[
                    ("table_added", "Table added"),
                    ("table_dropped", "Table dropped"),
                    ("column_added", "Column added"),
                    ("column_dropped", "Column dropped"),
                    ("column_retyped", "Column retyped"),
                    ("check_failed", "Check failed"),
                ],
                max_length=16,
            ),
        ),
        migrations.RunPython(queue_checks, migrations.RunPython.noop),
    ]
