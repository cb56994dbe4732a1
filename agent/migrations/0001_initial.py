import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import agent.models.chat
import catalog.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("catalog", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ChatModel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "provider",
                    models.CharField(
                        choices=[
                            ("anthropic", "Anthropic"),
                            ("openai", "OpenAI or compatible"),
                            ("google", "Google Gemini"),
                            ("ollama", "Ollama"),
                        ],
                        max_length=16,
                        verbose_name="provider",
                    ),
                ),
                (
                    "name",
                    models.CharField(help_text="As the provider spells it.", max_length=200, verbose_name="model name"),
                ),
                (
                    "base_url",
                    models.CharField(
                        blank=True,
                        help_text="Leave it empty for the provider's own address.",
                        max_length=500,
                        verbose_name="base URL",
                    ),
                ),
                ("api_key", catalog.fields.EncryptedField(blank=True, verbose_name="API key")),
                (
                    "context_tokens",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="In tokens, as the server is set up. Steward trims each prompt to fit.",
                        null=True,
                        verbose_name="context size",
                    ),
                ),
                (
                    "ceiling",
                    models.SmallIntegerField(
                        choices=[(0, "Public"), (1, "Internal"), (2, "Confidential"), (3, "Restricted")],
                        default=1,
                        help_text="Data above this level reaches the user, but not this model.",
                        verbose_name="ceiling",
                    ),
                ),
                ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                (
                    "priority",
                    models.PositiveSmallIntegerField(
                        default=1,
                        help_text="Of the enabled models, the one with the lowest number answers.",
                        verbose_name="priority",
                    ),
                ),
            ],
            options={
                "verbose_name": "model",
                "verbose_name_plural": "models",
                "ordering": ["priority", "pk"],
            },
        ),
        migrations.CreateModel(
            name="DraftRun",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("door", models.CharField(max_length=16)),
                ("request_id", models.CharField(max_length=64)),
                ("language", models.CharField(max_length=16)),
                (
                    "status",
                    models.CharField(
                        choices=[("running", "Running"), ("done", "Done"), ("failed", "Failed")],
                        db_index=True,
                        default="running",
                        max_length=16,
                    ),
                ),
                ("tables", models.PositiveIntegerField()),
                ("remaining", models.JSONField()),
                ("asked", models.JSONField(default=list)),
                ("step", models.PositiveIntegerField(default=0)),
                ("claimed", models.BooleanField(default=False)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("requests", models.PositiveIntegerField(default=0)),
                ("unusable", models.PositiveIntegerField(default=0)),
                ("error_code", models.CharField(blank=True, max_length=64)),
                ("error", models.TextField(blank=True)),
                (
                    "source",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="draft_runs", to="catalog.source"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "ordering": ["-pk"],
            },
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("title", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="threads",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "thread",
                "verbose_name_plural": "threads",
                "ordering": ["-updated_at"],
            },
        ),
        migrations.CreateModel(
            name="Turn",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("message", models.TextField()),
                ("source", models.CharField(blank=True, max_length=64)),
                ("context", agent.models.chat.ExactJSONField(default=dict)),
                ("language", models.CharField(max_length=8)),
                ("door", models.CharField(max_length=16)),
                ("request_id", models.CharField(max_length=64)),
                ("command", agent.models.chat.ExactJSONField(default=dict)),
                ("idempotency_key", models.CharField(blank=True, max_length=200)),
                ("follows", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="running",
                        max_length=16,
                    ),
                ),
                ("attempt", models.PositiveSmallIntegerField(default=0)),
                ("lease_until", models.DateTimeField(null=True)),
                ("starts", models.PositiveSmallIntegerField(default=0)),
                ("sweeps", models.PositiveIntegerField(default=0)),
                ("last_seq", models.PositiveIntegerField(default=1)),
                (
                    "route",
                    models.CharField(
                        choices=[("certified", "Certified"), ("cache", "Cache"), ("model", "Model"), ("none", "None")],
                        default="none",
                        max_length=16,
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("kept_text", models.PositiveIntegerField(default=0)),
                ("recap", models.TextField(blank=True)),
                ("level", models.SmallIntegerField(default=0)),
                (
                    "confidence",
                    models.CharField(
                        choices=[("high", "High"), ("medium", "Medium"), ("low", "Low")], default="low", max_length=16
                    ),
                ),
                ("caveats", agent.models.chat.ExactJSONField(default=list)),
                ("doubtful", models.BooleanField(default=False)),
                ("withheld_sentences", models.PositiveSmallIntegerField(default=0)),
                ("helpful", models.BooleanField(null=True)),
                ("tools", agent.models.chat.ExactJSONField(default=list)),
                ("citations", agent.models.chat.ExactJSONField(default=list)),
                ("suggestions", agent.models.chat.ExactJSONField(default=list)),
                ("error_code", models.CharField(blank=True, max_length=64)),
                ("error", models.TextField(blank=True)),
                ("tokens", models.PositiveIntegerField(default=0)),
                ("reading", agent.models.chat.ExactJSONField(default=dict)),
                ("fingerprint", agent.models.chat.ExactJSONField(default=dict)),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="turns", to="agent.thread"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["created_at"],
            },
        ),
        migrations.CreateModel(
            name="ToolCall",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("call", models.CharField(max_length=16)),
                ("tool", models.CharField(max_length=100)),
                ("output", agent.models.chat.ExactJSONField()),
                ("quotable", agent.models.chat.ExactJSONField(default=str)),
                ("error_code", models.CharField(blank=True, max_length=64)),
                (
                    "turn",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tool_calls",
                        to="agent.turn",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Result",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("source", models.CharField(max_length=64)),
                ("sql", models.TextField(blank=True)),
                ("template", models.TextField(blank=True)),
                ("columns", agent.models.chat.ExactJSONField()),
                ("rows", agent.models.chat.ExactJSONField()),
                ("truncated", models.BooleanField()),
                ("level", models.SmallIntegerField()),
                ("personal", agent.models.chat.ExactJSONField()),
                ("fingerprint", agent.models.chat.ExactJSONField()),
                (
                    "turn",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="results", to="agent.turn"
                    ),
                ),
            ],
            options={
                "ordering": ["created_at"],
            },
        ),
        migrations.CreateModel(
            name="Reply",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("step", models.PositiveSmallIntegerField()),
                ("message", models.TextField()),
                (
                    "turn",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="replies",
                        to="agent.turn",
                    ),
                ),
            ],
            options={
                "ordering": ["step"],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("seq", models.PositiveIntegerField()),
                ("type", models.CharField(max_length=16)),
                ("data", agent.models.chat.ExactJSONField(default=dict)),
                (
                    "turn",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="agent.turn",
                    ),
                ),
            ],
            options={
                "ordering": ["seq"],
            },
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("call", models.CharField(max_length=16)),
                ("tool", models.CharField(max_length=100)),
                ("arguments", agent.models.chat.ExactJSONField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("confirmed", "Confirmed"),
                            ("declined", "Declined"),
                            ("cancelled", "Cancelled"),
                            ("expired", "Expired"),
                        ],
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("expires_at", models.DateTimeField()),
                (
                    "turn",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="actions",
                        to="agent.turn",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ModelUse",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("model", models.CharField(max_length=220)),
                ("input_tokens", models.PositiveIntegerField()),
                ("output_tokens", models.PositiveIntegerField()),
                (
                    "user",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["user", "at"], name="agent_model_user_id_2c51c4_idx")],
            },
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(fields=["user", "-updated_at"], name="agent_threa_user_id_b11daa_idx"),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(condition=models.Q(("status", "running")), fields=["lease_until"], name="running_turns"),
        ),
        migrations.AddConstraint(
            model_name="turn",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "running")), fields=("thread",), name="one_running_turn"
            ),
        ),
        migrations.AddConstraint(
            model_name="turn",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key", ""), _negated=True),
                fields=("user", "idempotency_key"),
                name="one_turn_per_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="toolcall",
            constraint=models.UniqueConstraint(fields=("turn", "call"), name="one_row_per_call"),
        ),
        migrations.AddConstraint(
            model_name="reply",
            constraint=models.UniqueConstraint(fields=("turn", "step"), name="one_reply_per_step"),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(fields=("turn", "seq"), name="one_event_per_seq"),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("status", "pending")), fields=["expires_at"], name="pending_actions"
            ),
        ),
        migrations.AddConstraint(
            model_name="action",
            constraint=models.UniqueConstraint(fields=("turn", "call"), name="one_action_per_call"),
        ),
    ]
