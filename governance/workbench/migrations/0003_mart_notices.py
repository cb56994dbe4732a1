from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def note_readers(apps: Any, editor: Any) -> None:
    users = apps.get_model(settings.AUTH_USER_MODEL).objects.using(editor.connection.alias)
    marts = apps.get_model("workbench", "Mart").objects.using(editor.connection.alias)
    for mart in marts.filter(approved_exposure__isnull=False):
        named = users.filter(models.Q(groups__in=mart.groups.all()) | models.Q(pk__in=mart.users.all()))
        readers = named.filter(clearance__gte=mart.level).exclude(pk=mart.owner_id)
        mart.reader_ids = sorted(set(readers.values_list("pk", flat=True)))
        mart.named_count = mart.groups.count() + mart.users.count()
        mart.save(update_fields=["reader_ids", "named_count"])


class Migration(migrations.Migration):
    dependencies = [
        ("workbench", "0002_daily_personal_data_scan"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="mart",
            name="closed_for",
            field=models.CharField(blank=True, max_length=16),
        ),
        migrations.AddField(
            model_name="mart",
            name="named_count",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="mart",
            name="reader_ids",
            field=models.JSONField(default=list),
        ),
        migrations.CreateModel(
            name="MartNotice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("mart_id", models.BigIntegerField(db_index=True)),
                ("mart_name", models.CharField(max_length=63)),
                ("cause", models.CharField(max_length=16)),
                ("by", models.CharField(blank=True, max_length=150)),
                ("at", models.DateTimeField(auto_now_add=True)),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.RunPython(note_readers, migrations.RunPython.noop),
    ]
