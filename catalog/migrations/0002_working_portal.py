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
        migrations.AddField(
            model_name="source",
            name="select_ai_profile",
            field=models.CharField(
                blank=True,
                default="",
                help_text="Oracle only, and not verified on a live server. With a profile, Select AI writes SQL for this source, and questions go to the profile's model provider.",
                max_length=125,
                verbose_name="Select AI profile",
            ),
        ),
    ]
