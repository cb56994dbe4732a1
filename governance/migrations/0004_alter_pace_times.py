from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('governance', '0003_approvalrequest'),
    ]

    operations = [
        migrations.AlterField(
            model_name='pace',
            name='times',
            field=models.TextField(),
        ),
    ]
