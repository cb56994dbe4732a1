from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('agent', '0003_toolcall_quotable_turn_doubtful_turn_helpful_and_more'),
    ]

    operations = [
        migrations.AddField(
            model_name='turn',
            name='sweeps',
            field=models.PositiveIntegerField(default=0),
        ),
    ]
