from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='CachedSql',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(db_index=True, max_length=64)),
                ('revision', models.UUIDField()),
                ('source', models.CharField(max_length=64)),
                ('sql', models.TextField()),
                ('fingerprint', models.JSONField()),
                ('expires_at', models.DateTimeField(null=True)),
            ],
        ),
    ]
