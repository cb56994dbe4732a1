from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("catalog", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="metric",
            name="state",
            field=models.CharField(
                choices=[("in_use", "In use"), ("suspended", "Suspended"), ("retired", "Retired")],
                default="in_use",
                editable=False,
                max_length=16,
                verbose_name="state",
            ),
        ),
        migrations.AddField(
            model_name="rolemetric",
            name="state",
            field=models.CharField(
                choices=[("in_use", "In use"), ("suspended", "Suspended"), ("retired", "Retired")],
                default="in_use",
                editable=False,
                max_length=16,
                verbose_name="state",
            ),
        ),
    ]
