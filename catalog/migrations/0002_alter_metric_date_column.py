import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('catalog', '0001_initial'),
    ]

    operations = [
        migrations.AlterField(
            model_name='metric',
            name='date_column',
            field=models.ForeignKey(blank=True, help_text='Date phrases and grouping by day, week or month use it. It may be in a joined table.', null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='catalog.column', verbose_name='date column'),
        ),
    ]
