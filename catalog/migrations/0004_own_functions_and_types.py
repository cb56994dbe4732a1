from django.db import migrations, models

import catalog.fields


class Migration(migrations.Migration):
    dependencies = [
        ("catalog", "0003_holds"),
    ]

    operations = [
        migrations.AddField(
            model_name="source",
            name="functions",
            field=catalog.fields.NamesField(
                blank=True,
                default=list,
                help_text="The source's own functions that queries may call, as name or schema.name. Grants do not apply to what a function reads by itself, so allow only those whose results everyone on this source may see.",
                verbose_name="allowed functions",
            ),
        ),
        migrations.AddField(
            model_name="source",
            name="types",
            field=models.JSONField(blank=True, default=list, editable=False, verbose_name="types"),
        ),
    ]
