import agent.models.chat
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('agent', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='turn',
            name='citations',
            field=agent.models.chat.ExactJSONField(default=list),
        ),
    ]
