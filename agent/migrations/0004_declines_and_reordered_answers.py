from typing import Any

from django.db import migrations, models


def count_order_apart(apps: Any, schema_editor: Any) -> None:
    results = apps.get_model("agent", "EvaluationResult").objects.using(schema_editor.connection.alias)
    results.filter(verdict="wrong", reason="order").update(verdict="reordered")


def count_order_as_wrong(apps: Any, schema_editor: Any) -> None:
    results = apps.get_model("agent", "EvaluationResult").objects.using(schema_editor.connection.alias)
    results.filter(verdict="reordered").update(verdict="wrong")


class Migration(migrations.Migration):
    dependencies = [
        ("agent", "0003_working_portal"),
    ]

    operations = [
        migrations.AddField(
            model_name="turn",
            name="declined",
            field=models.CharField(
                blank=True, choices=[("unanswerable", "Unanswerable"), ("ambiguous", "Ambiguous")], max_length=16
            ),
        ),
        migrations.AlterField(
            model_name="evaluationresult",
            name="verdict",
            field=models.CharField(
                blank=True,
                choices=[
                    ("right", "Right"),
                    ("wrong", "Wrong"),
                    ("reordered", "Other order"),
                    ("declined", "Declined"),
                    ("failed", "Failed"),
                    ("bad_key", "Unusable key"),
                ],
                max_length=16,
            ),
        ),
        migrations.RunPython(count_order_apart, count_order_as_wrong),
    ]
