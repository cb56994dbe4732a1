import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import catalog.fields
import governance.workbench.models.translated


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("catalog", "0002_working_portal"),
        ("governance", "0004_working_portal"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("kind", models.CharField(max_length=32)),
                ("key", models.CharField(blank=True, max_length=64)),
                ("arguments", models.JSONField(default=dict)),
                ("door", models.CharField(max_length=16)),
                ("request_id", models.CharField(max_length=64)),
                ("language", models.CharField(max_length=8)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("attempt", models.PositiveSmallIntegerField(default=0)),
                ("lease_until", models.DateTimeField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("done", models.BigIntegerField(default=0)),
                ("total", models.BigIntegerField(null=True)),
                ("summary", governance.workbench.models.translated.TranslatedField(blank=True)),
                ("error_code", models.CharField(blank=True, max_length=64)),
                ("error", models.TextField(blank=True)),
                ("error_fingerprint", models.JSONField(default=dict)),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="Export",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("sql", models.TextField()),
                (
                    "format",
                    models.CharField(choices=[("csv", "Csv"), ("xlsx", "Xlsx"), ("result", "Result")], max_length=8),
                ),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("fingerprint", models.JSONField(default=dict)),
                ("caveats", models.JSONField(default=list)),
                ("size", models.BigIntegerField(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalog.source"
                    ),
                ),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workbench.job"
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="EditorRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sql", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("refused", models.BooleanField(default=False)),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalog.source"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="workbench.job"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Mart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=63, unique=True, verbose_name="name")),
                ("description", models.TextField(blank=True, verbose_name="description")),
                ("sql", models.TextField(verbose_name="SQL")),
                ("key_columns", catalog.fields.NamesField(blank=True, default=list, verbose_name="key columns")),
                ("change_column", models.CharField(blank=True, max_length=255, verbose_name="change column")),
                (
                    "level",
                    models.SmallIntegerField(
                        choices=[(0, "Public"), (1, "Internal"), (2, "Confidential"), (3, "Restricted")],
                        default=1,
                        verbose_name="security level",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("fingerprint", models.JSONField(default=dict)),
                ("exposure", models.JSONField(default=dict)),
                ("rows", models.BigIntegerField(null=True)),
                ("changed_rows", models.BigIntegerField(null=True)),
                ("watermark", models.JSONField(null=True)),
                ("basis", models.CharField(blank=True, max_length=32)),
                ("refreshed_at", models.DateTimeField(null=True)),
                ("rebuilt_at", models.DateTimeField(null=True)),
                ("revealed", catalog.fields.NamesField(blank=True, default=list)),
                ("approved_exposure", models.JSONField(null=True)),
                ("groups", models.ManyToManyField(related_name="+", to="auth.group")),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="marts",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="owner",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="marts",
                        to="catalog.source",
                        verbose_name="source",
                    ),
                ),
                (
                    "table",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="mart", to="catalog.table"
                    ),
                ),
                ("users", models.ManyToManyField(related_name="+", to=settings.AUTH_USER_MODEL)),
            ],
            options={
                "verbose_name": "data mart",
                "verbose_name_plural": "data marts",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="QualityRule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("not_null", "Not null"),
                            ("unique", "Unique"),
                            ("range", "Range"),
                            ("accepted_values", "Accepted values"),
                            ("reference", "Reference"),
                            ("freshness", "Freshness"),
                        ],
                        max_length=16,
                        verbose_name="rule",
                    ),
                ),
                ("minimum", models.CharField(blank=True, max_length=64, verbose_name="lowest value")),
                ("maximum", models.CharField(blank=True, max_length=64, verbose_name="highest value")),
                ("values", catalog.fields.NamesField(blank=True, default=list, verbose_name="accepted values")),
                (
                    "max_age_hours",
                    models.PositiveIntegerField(blank=True, null=True, verbose_name="greatest age, in hours"),
                ),
                (
                    "column",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="quality_rules",
                        to="catalog.column",
                        verbose_name="column",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="owner",
                    ),
                ),
                (
                    "target_column",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="catalog.column",
                        verbose_name="refers to",
                    ),
                ),
            ],
            options={
                "verbose_name": "quality rule",
                "verbose_name_plural": "quality rules",
                "ordering": ["column_id", "kind"],
            },
        ),
        migrations.CreateModel(
            name="QualityCheck",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("current", models.BooleanField(default=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("failed", "Failing"),
                            ("unchecked", "Could not be checked"),
                            ("pending", "Not checked yet"),
                            ("passed", "Passing"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "obstacle",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("no_owner", "The rule's owner no longer has an active account."),
                            ("no_access", "The rule's owner has no access to a column that it reads."),
                            ("filtered", "The rule's owner sees only some of the rows."),
                            ("masked", "A column that the rule reads is masked for its owner."),
                            ("unfit", "A column that the rule reads has left the source or changed its type."),
                            ("no_date", "The column's greatest value is not a date."),
                            ("timeout", "The check took longer than a query may."),
                            ("unavailable", "The source could not be reached."),
                            ("query_failed", "The source could not run the check."),
                        ],
                        max_length=16,
                    ),
                ),
                ("rows", models.BigIntegerField(null=True)),
                ("failing_rows", models.BigIntegerField(null=True)),
                ("newest", models.CharField(blank=True, max_length=64)),
                (
                    "rule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="checks", to="workbench.qualityrule"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SavedQuery",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=120, verbose_name="name")),
                ("sql", models.TextField(verbose_name="SQL")),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalog.source"
                    ),
                ),
            ],
            options={
                "verbose_name": "saved query",
                "verbose_name_plural": "saved queries",
                "ordering": ["name", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=32)),
                ("key", models.CharField(max_length=64)),
                ("when", models.CharField(max_length=100)),
                ("language", models.CharField(max_length=8)),
                ("next_at", models.DateTimeField(db_index=True)),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SchemaChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("table_added", "Table added"),
                            ("table_dropped", "Table dropped"),
                            ("column_added", "Column added"),
                            ("column_dropped", "Column dropped"),
                            ("column_retyped", "Column retyped"),
                        ],
                        max_length=16,
                    ),
                ),
                ("old_type", models.TextField(blank=True)),
                ("new_type", models.TextField(blank=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "column",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalog.column"
                    ),
                ),
                ("grants", models.ManyToManyField(related_name="+", to="governance.grant")),
                (
                    "table",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalog.table"
                    ),
                ),
            ],
            options={
                "verbose_name": "schema change",
                "verbose_name_plural": "schema changes",
                "ordering": ["-at", "pk"],
            },
        ),
        migrations.CreateModel(
            name="Breakage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=32)),
                ("object_id", models.BigIntegerField()),
                ("reads", models.JSONField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Needs review"),
                            ("restored", "Restored"),
                            ("retired", "Retired"),
                            ("reviewed", "Reviewed"),
                        ],
                        default="open",
                        max_length=16,
                    ),
                ),
                ("reviewed_by", models.CharField(blank=True, max_length=150)),
                ("reviewed_at", models.DateTimeField(null=True)),
                (
                    "change",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="breakages",
                        to="workbench.schemachange",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="ExportChunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("attempt", models.PositiveSmallIntegerField()),
                ("start", models.BigIntegerField()),
                ("data", models.BinaryField()),
                (
                    "export",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="chunks",
                        to="workbench.export",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("export", "start"), name="one_chunk_per_place")],
            },
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["kind", "key", "-created_at"], name="workbench_j_kind_877c43_idx"),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("status__in", ("queued", "running"))),
                fields=["lease_until"],
                name="unfinished_jobs",
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status__in", ("queued", "running")), models.Q(("key", ""), _negated=True)),
                fields=("kind", "key"),
                name="one_job_per_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="qualityrule",
            constraint=models.UniqueConstraint(
                fields=("column", "kind"),
                name="one_quality_rule_of_a_kind",
                violation_error_message="This column has a rule of this kind already. Change that one.",
            ),
        ),
        migrations.AddIndex(
            model_name="qualitycheck",
            index=models.Index(
                condition=models.Q(("current", True)), fields=["status", "rule"], name="current_quality_checks"
            ),
        ),
        migrations.AddConstraint(
            model_name="savedquery",
            constraint=models.UniqueConstraint(fields=("owner", "name"), name="one_saved_query_per_name"),
        ),
        migrations.AddConstraint(
            model_name="schedule",
            constraint=models.UniqueConstraint(fields=("kind", "key"), name="one_schedule_per_pipeline"),
        ),
        migrations.AddIndex(
            model_name="breakage",
            index=models.Index(fields=["kind", "object_id"], name="workbench_b_kind_c39f24_idx"),
        ),
    ]
