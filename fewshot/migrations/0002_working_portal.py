from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fewshot", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="example",
            name="state",
            field=models.CharField(
                choices=[
                    ("draft", "Draft"),
                    ("approved", "Approved"),
                    ("suspended", "Suspended"),
                    ("retired", "Retired"),
                ],
                default="draft",
                editable=False,
                max_length=16,
                verbose_name="state",
            ),
        ),
    ]
