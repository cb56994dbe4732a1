import agent.models.chat
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('agent', '0002_turn_citations'),
    ]

    operations = [
        migrations.AddField(
            model_name='toolcall',
            name='quotable',
            field=agent.models.chat.ExactJSONField(default=str),
        ),
        migrations.AddField(
            model_name='turn',
            name='doubtful',
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name='turn',
            name='helpful',
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name='turn',
            name='tools',
            field=agent.models.chat.ExactJSONField(default=list),
        ),
        migrations.AddField(
            model_name='turn',
            name='withheld_sentences',
            field=models.PositiveSmallIntegerField(default=0),
        ),
    ]
