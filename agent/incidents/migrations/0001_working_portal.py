import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import catalog.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("governance", "0004_working_portal"),
    ]

    operations = [
        migrations.CreateModel(
            name="Incident",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("fingerprint", models.CharField(max_length=64)),
                ("title", models.CharField(max_length=300, verbose_name="title")),
                ("trace", models.TextField()),
                ("count", models.PositiveBigIntegerField(default=1)),
                ("first_seen", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_seen", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("new", "New"),
                            ("analysing", "Analysing"),
                            ("analysed", "Analysed"),
                            ("review", "In review"),
                            ("accepted", "Fix accepted"),
                            ("rejected", "Fix rejected"),
                            ("closed", "Closed"),
                        ],
                        default="new",
                        max_length=16,
                        verbose_name="status",
                    ),
                ),
                ("queued_at", models.DateTimeField(null=True)),
                ("settled_at", models.DateTimeField(null=True)),
                ("late_count", models.PositiveBigIntegerField(default=0)),
                ("commit", models.CharField(blank=True, max_length=64)),
                ("suspects", models.JSONField(default=list)),
                ("similar", models.JSONField(default=list)),
                ("cause", models.TextField(blank=True)),
                ("edits", models.JSONField(default=list)),
                ("diff", models.TextField(blank=True)),
                ("no_fix", models.TextField(blank=True)),
                ("judgement", models.JSONField(default=dict)),
                ("steps", models.JSONField(default=list)),
                (
                    "regression_of",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="regressions",
                        to="incidents.incident",
                    ),
                ),
            ],
            options={
                "verbose_name": "incident",
                "verbose_name_plural": "incidents",
                "ordering": ["-last_seen", "-pk"],
            },
        ),
        migrations.CreateModel(
            name="Service",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "name",
                    models.SlugField(
                        help_text="Letters, digits, - and _.", max_length=64, unique=True, verbose_name="name"
                    ),
                ),
                ("repository", catalog.fields.EncryptedField(verbose_name="repository")),
                ("branch", models.CharField(default="main", max_length=200, verbose_name="branch")),
                (
                    "level",
                    models.SmallIntegerField(
                        choices=[(0, "Public"), (1, "Internal"), (2, "Confidential"), (3, "Restricted")],
                        default=1,
                        help_text="Of its code and errors. A reader's clearance and a model's ceiling must cover it.",
                        verbose_name="security level",
                    ),
                ),
                (
                    "hourly_analyses",
                    models.PositiveSmallIntegerField(
                        default=10,
                        help_text="Further new errors are stored, and wait for their turn. With 0, only people start an analysis.",
                        verbose_name="analyses an hour",
                    ),
                ),
                ("webhook_secret", catalog.fields.EncryptedField(blank=True, verbose_name="webhook secret")),
                ("sentry_secret", catalog.fields.EncryptedField(blank=True, verbose_name="Sentry client secret")),
                (
                    "slack_channel",
                    models.CharField(
                        blank=True,
                        help_text="Its id, such as C0123456789.",
                        max_length=100,
                        verbose_name="Slack channel",
                    ),
                ),
                ("slack_token", catalog.fields.EncryptedField(blank=True, verbose_name="Slack bot token")),
                (
                    "slack_signing_secret",
                    catalog.fields.EncryptedField(blank=True, verbose_name="Slack signing secret"),
                ),
                (
                    "slack_url",
                    models.CharField(
                        default="https://slack.com/api/", max_length=500, verbose_name="Slack API address"
                    ),
                ),
                (
                    "github_repository",
                    models.CharField(
                        blank=True,
                        help_text="As owner/name. Without it, an accepted fix is offered as a patch.",
                        max_length=200,
                        validators=[
                            django.core.validators.RegexValidator(
                                "\\A[\\w-]+/(?!\\.+\\Z)[\\w.-]+\\Z", "Give it as owner/name."
                            )
                        ],
                        verbose_name="GitHub repository",
                    ),
                ),
                ("github_token", catalog.fields.EncryptedField(blank=True, verbose_name="GitHub token")),
                (
                    "github_url",
                    models.CharField(
                        default="https://api.github.com",
                        help_text="For GitHub Enterprise Server, https://HOST/api/v3.",
                        max_length=500,
                        verbose_name="GitHub API address",
                    ),
                ),
            ],
            options={
                "verbose_name": "service",
                "verbose_name_plural": "services",
                "ordering": ["name"],
                "permissions": [("see_incidents", "Can see its incidents"), ("approve_fixes", "Can approve its fixes")],
            },
        ),
        migrations.CreateModel(
            name="SlackMessage",
            fields=[
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("tries", models.PositiveSmallIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                (
                    "incident",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="slack_message",
                        serialize=False,
                        to="incidents.incident",
                    ),
                ),
                ("channel", models.CharField(blank=True, max_length=100)),
                ("ts", models.CharField(blank=True, max_length=32)),
                ("version", models.PositiveIntegerField(default=0)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="incident",
            name="service",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="incidents",
                to="incidents.service",
                verbose_name="service",
            ),
        ),
        migrations.CreateModel(
            name="Fix",
            fields=[
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("tries", models.PositiveSmallIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="fix",
                        serialize=False,
                        to="governance.approvalrequest",
                    ),
                ),
                ("current", models.BooleanField(default=True)),
                ("edits", models.JSONField()),
                ("unexplained", models.BooleanField(default=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("proposed", "Proposed"),
                            ("patch", "Offered as a patch"),
                            ("opening", "Opening the pull request"),
                            ("opened", "Pull request opened"),
                            ("stale", "No longer fits the code"),
                            ("failed", "Pull request failed"),
                            ("dropped", "Dropped"),
                        ],
                        default="proposed",
                        max_length=16,
                    ),
                ),
                ("commits", models.JSONField(default=list)),
                ("pull_url", models.TextField(blank=True)),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="fixes", to="incidents.incident"
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("current", True)), fields=("incident",), name="one_current_fix"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="SeenEvent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "incident",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="incidents.incident"
                    ),
                ),
                (
                    "service",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="incidents.service",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("service", "digest"), name="one_count_an_event")],
            },
        ),
        migrations.AddIndex(
            model_name="incident",
            index=models.Index(fields=["service", "fingerprint"], name="incidents_i_service_48aefa_idx"),
        ),
        migrations.AddIndex(
            model_name="incident",
            index=models.Index(fields=["service", "queued_at"], name="incidents_i_service_3a659f_idx"),
        ),
        migrations.AddIndex(
            model_name="incident",
            index=models.Index(
                condition=models.Q(("queued_at", None), ("status", "new")), fields=["service"], name="waiting_incidents"
            ),
        ),
    ]
