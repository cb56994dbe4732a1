from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [
        ("workbench", "0004_marts_in_duckdb"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="mart",
            name="fingerprint",
        ),
    ]
