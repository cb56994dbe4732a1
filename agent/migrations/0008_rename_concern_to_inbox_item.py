from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("agent", "0007_readings_as_metric_queries")]

    # The table's name is fixed first, so that the rename changes only the content type.
    operations = [
        migrations.AlterModelTable("concern", "agent_concern"),
        migrations.RenameModel("Concern", "InboxItem"),
        migrations.AlterField(
            "inboxitem",
            "turn",
            models.OneToOneField(
                "agent.turn", models.CASCADE, primary_key=True, related_name="inbox_item", serialize=False
            ),
        ),
    ]
