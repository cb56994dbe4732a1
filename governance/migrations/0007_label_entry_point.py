from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("governance", "0006_merge_copied_grants"),
    ]

    operations = [
        migrations.AlterField(
            model_name="auditrecord",
            name="door",
            field=models.CharField(max_length=16, verbose_name="entry point"),
        ),
    ]
