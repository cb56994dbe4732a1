import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("catalog", "0008_fold_role_metrics"),
    ]

    operations = [
        migrations.AlterField(
            model_name="dimension",
            name="table",
            field=models.ForeignKey(
                blank=True,
                help_text="Needed only for an expression. Other dimensions take it from their column.",
                on_delete=django.db.models.deletion.CASCADE,
                related_name="dimensions",
                to="catalog.table",
                verbose_name="table",
            ),
        ),
        migrations.AlterField(
            model_name="metric",
            name="source",
            field=models.ForeignKey(
                blank=True,
                help_text="Needed only for a formula. Other metrics take it from their table or entity kind.",
                on_delete=django.db.models.deletion.CASCADE,
                related_name="metrics",
                to="catalog.source",
                verbose_name="source",
            ),
        ),
        migrations.DeleteModel(
            name="RoleMetric",
        ),
    ]
