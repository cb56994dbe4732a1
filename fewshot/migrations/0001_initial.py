import django.core.validators
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalog", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="CachedSql",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(db_index=True, max_length=64)),
                ("revision", models.UUIDField(null=True)),
                ("source", models.CharField(max_length=64)),
                ("sql", models.TextField()),
                ("fingerprint", models.JSONField()),
                ("expires_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="ExampleSettings",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "threshold",
                    models.FloatField(
                        default=0.5,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                        verbose_name="similarity threshold",
                    ),
                ),
            ],
            options={
                "verbose_name": "example settings",
                "verbose_name_plural": "example settings",
            },
        ),
        migrations.CreateModel(
            name="Example",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "question",
                    models.CharField(
                        max_length=500,
                        validators=[django.core.validators.ProhibitNullCharactersValidator()],
                        verbose_name="question",
                    ),
                ),
                (
                    "sql",
                    models.TextField(
                        validators=[
                            django.core.validators.MaxLengthValidator(5000),
                            django.core.validators.ProhibitNullCharactersValidator(),
                        ],
                        verbose_name="SQL",
                    ),
                ),
                (
                    "note",
                    models.TextField(
                        blank=True,
                        validators=[
                            django.core.validators.MaxLengthValidator(1000),
                            django.core.validators.ProhibitNullCharactersValidator(),
                        ],
                        verbose_name="review note",
                    ),
                ),
                ("portable", models.BooleanField(default=True, verbose_name="guides other entities")),
                (
                    "level",
                    models.SmallIntegerField(
                        choices=[(0, "Public"), (1, "Internal"), (2, "Confidential"), (3, "Restricted")],
                        default=0,
                        editable=False,
                        verbose_name="security level",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[("draft", "Draft"), ("approved", "Approved"), ("retired", "Retired")],
                        default="draft",
                        editable=False,
                        max_length=16,
                        verbose_name="state",
                    ),
                ),
                ("state_by", models.CharField(blank=True, editable=False, max_length=150, verbose_name="by")),
                ("state_at", models.DateTimeField(blank=True, editable=False, null=True, verbose_name="since")),
                ("state_reason", models.TextField(blank=True, editable=False, verbose_name="reason")),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="examples",
                        to="catalog.source",
                        verbose_name="source",
                    ),
                ),
            ],
            options={
                "verbose_name": "example",
                "verbose_name_plural": "examples",
                "ordering": ["-pk"],
            },
        ),
    ]
