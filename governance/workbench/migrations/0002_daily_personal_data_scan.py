from typing import Any

from django.conf import settings
from django.db import migrations
from django.utils import timezone


def schedule_scans(apps: Any, schema_editor: Any) -> None:
    """The first is due at once, so that columns are flagged by their names without waiting for the night."""
    alias = schema_editor.connection.alias
    for source in apps.get_model("catalog", "Source").objects.using(alias).exclude(name="@marts").values("pk"):
        apps.get_model("workbench", "Schedule").objects.using(alias).get_or_create(
            kind="pii_scan",
            key=str(source["pk"]),
            defaults={"when": "daily 03:00", "language": settings.LANGUAGE_CODE, "next_at": timezone.now()},
        )


class Migration(migrations.Migration):
    dependencies = [("workbench", "0001_working_portal")]

    operations = [migrations.RunPython(schedule_scans, migrations.RunPython.noop)]
