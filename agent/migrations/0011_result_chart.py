from django.db import migrations, models

import agent.models.chat


class Migration(migrations.Migration):
    dependencies = [
        ("agent", "0010_route_from_metrics"),
    ]

    operations = [
        migrations.AddField(model_name="result", name="chart", field=agent.models.chat.ExactJSONField(null=True)),
        migrations.AddField(model_name="result", name="title", field=models.TextField(blank=True)),
    ]
