import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('governance', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Pace',
            fields=[
                ('user', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='+', serialize=False, to=settings.AUTH_USER_MODEL)),
                ('times', models.JSONField(default=list)),
            ],
        ),
        migrations.AddField(
            model_name='user',
            name='daily_tokens',
            field=models.PositiveIntegerField(blank=True, help_text="Leave it empty for the installation's default.", null=True, verbose_name='daily token budget'),
        ),
    ]
