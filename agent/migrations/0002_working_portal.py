import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import agent.models.chat


class Migration(migrations.Migration):
    dependencies = [
        ("agent", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Comparison",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("verdicts", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Concern",
            fields=[
                (
                    "turn",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="concern",
                        serialize=False,
                        to="agent.turn",
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("thumbs_down", "Thumbs-down"), ("failed", "Failed"), ("declined", "Declined")],
                        max_length=16,
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sources", models.CharField(max_length=2000)),
                ("tables", agent.models.chat.ExactJSONField(default=list)),
                ("level", models.SmallIntegerField()),
                ("closed_at", models.DateTimeField(null=True)),
                ("closed_by", models.CharField(blank=True, max_length=150)),
            ],
        ),
        migrations.CreateModel(
            name="EvaluationResult",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("label", models.CharField(blank=True, max_length=100)),
                ("question", models.TextField()),
                ("instructions", models.TextField(blank=True)),
                ("gold_sql", models.JSONField(default=list)),
                ("category", models.CharField(blank=True, max_length=100)),
                ("level", models.SmallIntegerField()),
                ("interruptions", models.PositiveIntegerField(default=0)),
                (
                    "verdict",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("right", "Right"),
                            ("wrong", "Wrong"),
                            ("declined", "Declined"),
                            ("failed", "Failed"),
                            ("bad_key", "Unusable key"),
                        ],
                        max_length=16,
                    ),
                ),
                ("reason", models.CharField(blank=True, max_length=64)),
                ("empty_key", models.BooleanField(default=False)),
                ("route", models.CharField(blank=True, max_length=16)),
                ("sql", models.TextField(blank=True)),
                ("fingerprint", models.JSONField(default=dict)),
                ("calls", models.PositiveIntegerField(default=0)),
                ("tokens", models.PositiveIntegerField(default=0)),
                ("seconds", models.FloatField(default=0)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="EvaluationRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                ("model", models.CharField(blank=True, max_length=220, verbose_name="model")),
                ("examples", models.BooleanField(default=True, verbose_name="with examples")),
                ("digest", models.CharField(blank=True, max_length=64)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="started")),
                ("finished_at", models.DateTimeField(null=True)),
            ],
            options={
                "verbose_name": "evaluation run",
                "verbose_name_plural": "evaluation runs",
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="ExampleScore",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.CharField(max_length=32)),
                ("judgement", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="McpCall",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("tool", models.CharField(max_length=100)),
                ("site", models.TextField()),
                ("failed", models.BooleanField(default=False)),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="McpClient",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=100)),
                ("version", models.CharField(max_length=100)),
                ("protocol", models.CharField(max_length=100)),
                ("first_seen", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_seen", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["-last_seen"],
            },
        ),
        migrations.CreateModel(
            name="ModelPrice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model", models.CharField(max_length=220, verbose_name="model")),
                ("since", models.DateField(verbose_name="from")),
                (
                    "input_price",
                    models.DecimalField(
                        decimal_places=6,
                        max_digits=12,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="input",
                    ),
                ),
                (
                    "output_price",
                    models.DecimalField(
                        decimal_places=6,
                        max_digits=12,
                        validators=[django.core.validators.MinValueValidator(0)],
                        verbose_name="output",
                    ),
                ),
            ],
            options={
                "verbose_name": "price",
                "verbose_name_plural": "prices",
                "ordering": ["model", "-since"],
            },
        ),
        migrations.CreateModel(
            name="Rating",
            fields=[
                (
                    "turn",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="rating",
                        serialize=False,
                        to="agent.turn",
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("wrong_figures", "Wrong figures"),
                            ("misunderstood", "Misread my question"),
                            ("wrong_data", "Wrong table or filter"),
                            ("incomplete", "Incomplete"),
                            ("slow", "Too slow"),
                            ("correct", "Correct"),
                            ("clear", "Easy to follow"),
                        ],
                        max_length=16,
                    ),
                ),
                ("comment", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Repair",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=32)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("table", "Unknown table"),
                            ("column", "Unknown column"),
                            ("function", "Unknown function or wrong arguments"),
                            ("ambiguous", "Ambiguous column"),
                            ("grouping", "Wrong grouping"),
                            ("type", "Wrong type"),
                            ("value", "Failed on a value"),
                            ("syntax", "Syntax error"),
                            ("other", "Other error"),
                        ],
                        max_length=16,
                    ),
                ),
                ("culprits", models.JSONField()),
                ("edits", models.JSONField()),
                ("needs", models.JSONField()),
                ("count", models.PositiveIntegerField(default=1)),
                ("last_seen", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Trace",
            fields=[
                (
                    "turn",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="trace",
                        serialize=False,
                        to="agent.turn",
                    ),
                ),
                ("model", models.CharField(max_length=200)),
                ("plan", agent.models.chat.ExactJSONField(default=dict)),
                ("retrieved", agent.models.chat.ExactJSONField(default=list)),
                ("system", agent.models.chat.ExactJSONField(default=list)),
                ("history", agent.models.chat.ExactJSONField(default=list)),
                ("question", agent.models.chat.ExactJSONField(default=str)),
                ("steps", agent.models.chat.ExactJSONField(default=list)),
                ("fingerprint", agent.models.chat.ExactJSONField(default=dict)),
            ],
        ),
        migrations.AddField(
            model_name="chatmodel",
            name="judges",
            field=models.BooleanField(
                default=False,
                help_text="It answers no questions. It scores proposed examples and fixes for their reviewers.",
                verbose_name="judge",
            ),
        ),
        migrations.AddField(
            model_name="turn",
            name="results_removed",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="modeluse",
            name="at",
            field=models.DateTimeField(db_index=True, default=django.utils.timezone.now),
        ),
        migrations.AlterField(
            model_name="modeluse",
            name="user",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("results_removed", False)), fields=["finished_at"], name="turns_with_results"
            ),
        ),
    ]
