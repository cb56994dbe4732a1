import json
from typing import Any

from django.conf import settings
from django.db import migrations, models


def find_writers(apps: Any, schema_editor: Any) -> None:
    """The audit trail knows who last changed each key."""
    users = dict(apps.get_model(settings.AUTH_USER_MODEL).objects.values_list("username", "pk"))
    records = apps.get_model("governance", "AuditRecord").objects.filter(object_type="fewshot.evaluationcase")
    writers = {
        case: users.get(actor)
        for case, actor, details in records.order_by("number").values_list("object_id", "actor", "details")
        if "gold_sql" in json.loads(details).get("after", {})
    }
    for case, writer in writers.items():
        apps.get_model("fewshot", "EvaluationCase").objects.filter(pk=case).update(written_by=writer)
    # PostgreSQL builds no index on a table whose deferred checks are still pending.
    schema_editor.connection.check_constraints(["fewshot_evaluationcase"])


class Migration(migrations.Migration):
    dependencies = [("fewshot", "0003_cached_spelling"), ("governance", "0006_merge_copied_grants")]

    operations = [
        migrations.AddField(
            model_name="evaluationcase",
            name="written_by",
            field=models.ForeignKey(
                blank=True,
                editable=False,
                null=True,
                on_delete=models.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.RunPython(find_writers, migrations.RunPython.noop),
    ]
