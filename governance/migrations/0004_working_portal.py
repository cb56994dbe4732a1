import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("governance", "0003_cuttable_audit"),
    ]

    operations = [
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=300)),
                ("roles", models.JSONField(default=list)),
                ("embeddings", models.CharField(blank=True, max_length=16)),
                ("lacks", models.JSONField(default=list)),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("issuer", models.CharField(max_length=255, verbose_name="issuer")),
                ("subject", models.CharField(max_length=255, verbose_name="subject")),
                ("memberships", models.JSONField(blank=True, default=list, editable=False)),
            ],
            options={
                "verbose_name": "single sign-on identity",
                "verbose_name_plural": "single sign-on identities",
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="KeyMark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="QueryTime",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("queries", models.PositiveBigIntegerField()),
                ("microseconds", models.PositiveBigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="RetentionRule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(max_length=32, unique=True, verbose_name="kind")),
                ("days", models.PositiveIntegerField(verbose_name="days")),
            ],
            options={
                "verbose_name": "retention rule",
                "verbose_name_plural": "retention rules",
            },
        ),
        migrations.AddField(
            model_name="apitoken",
            name="mcp_only",
            field=models.BooleanField(
                default=False,
                help_text="It opens only /mcp, where results are filtered as for a model.",
                verbose_name="MCP only",
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="slack_id",
            field=models.CharField(
                blank=True,
                default="",
                help_text="Whoever has this id in Slack accepts and rejects fixes as this user.",
                max_length=32,
                validators=[
                    django.core.validators.RegexValidator(
                        "\\A[UW][A-Z0-9]+\\Z", "Give the id from their Slack profile, such as U0123ABCD."
                    )
                ],
                verbose_name="Slack member id",
            ),
        ),
        migrations.AlterField(
            model_name="approvalrequest",
            name="requester",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="requests",
                to=settings.AUTH_USER_MODEL,
                verbose_name="requester",
            ),
        ),
        migrations.AddIndex(
            model_name="auditrecord",
            index=models.Index(fields=["door", "-number"], name="governance__door_b74ff6_idx"),
        ),
        migrations.AddIndex(
            model_name="auditrecord",
            index=models.Index(fields=["source_id", "-number"], name="governance__source__80ef10_idx"),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                condition=models.Q(("slack_id", ""), _negated=True),
                fields=("slack_id",),
                name="one_user_a_slack_id",
                violation_error_message="Another user has this Slack member id.",
            ),
        ),
        migrations.AddField(
            model_name="identity",
            name="user",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="identity",
                to=settings.AUTH_USER_MODEL,
                verbose_name="user",
            ),
        ),
        migrations.AddField(
            model_name="querytime",
            name="user",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddConstraint(
            model_name="identity",
            constraint=models.UniqueConstraint(
                fields=("issuer", "subject"),
                name="one_user_an_identity",
                violation_error_message="Another user has this identity.",
            ),
        ),
        migrations.AddConstraint(
            model_name="querytime",
            constraint=models.UniqueConstraint(fields=("day", "user"), name="one_query_time_a_day"),
        ),
    ]
