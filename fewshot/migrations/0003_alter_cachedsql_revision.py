from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('fewshot', '0002_examplesettings_example'),
    ]

    operations = [
        migrations.AlterField(
            model_name='cachedsql',
            name='revision',
            field=models.UUIDField(null=True),
        ),
    ]
