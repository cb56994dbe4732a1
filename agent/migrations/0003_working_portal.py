import django.db.models.deletion
from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.utils import timezone


def give_draft_runs_jobs(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """One that was under way goes on at the next sweep, and one that failed keeps its error."""
    for run in apps.get_model("agent.DraftRun").objects.exclude(status="done"):
        failed = run.status == "failed"
        run.job = apps.get_model("workbench.Job").objects.create(
            kind="drafting",
            key=str(run.pk),
            status="failed" if failed else "queued",
            finished_at=run.updated_at if failed else None,
            lease_until=timezone.now(),
            **{
                name: getattr(run, name)
                for name in ("user_id", "door", "request_id", "language", "error_code", "error")
            },
        )
        run.save(update_fields=["job"])
    schema_editor.connection.check_constraints()  # PostgreSQL alters no table that has checks pending


class Migration(migrations.Migration):
    dependencies = [
        ("agent", "0002_working_portal"),
        ("catalog", "0002_working_portal"),
        ("fewshot", "0002_working_portal"),
        ("governance", "0004_working_portal"),
        ("workbench", "0001_working_portal"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="comparison",
            name="job",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workbench.job"
            ),
        ),
        migrations.AddField(
            model_name="comparison",
            name="request",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="governance.approvalrequest"
            ),
        ),
        migrations.AddIndex(
            model_name="concern",
            index=models.Index(condition=models.Q(("closed_at", None)), fields=["-at"], name="open_concerns"),
        ),
        migrations.AddIndex(
            model_name="concern",
            index=models.Index(
                condition=models.Q(("closed_at__isnull", False)), fields=["-at"], name="closed_concerns"
            ),
        ),
        migrations.AddField(
            model_name="evaluationresult",
            name="source",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalog.source"),
        ),
        migrations.AddField(
            model_name="evaluationrun",
            name="job",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="workbench.job"
            ),
        ),
        migrations.AddField(
            model_name="evaluationrun",
            name="set",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="runs", to="fewshot.evaluationset"
            ),
        ),
        migrations.AddField(
            model_name="evaluationrun",
            name="started_by",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="evaluationrun",
            name="user",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="asked as",
            ),
        ),
        migrations.AddField(
            model_name="evaluationresult",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="results", to="agent.evaluationrun"
            ),
        ),
        migrations.AddField(
            model_name="examplescore",
            name="example",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="fewshot.example"
            ),
        ),
        migrations.AddField(
            model_name="mcpcall",
            name="token",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="governance.apitoken"
            ),
        ),
        migrations.AddField(
            model_name="mcpcall",
            name="turn",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="mcp_call", to="agent.turn"
            ),
        ),
        migrations.AddField(
            model_name="mcpcall",
            name="user",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="mcpclient",
            name="token",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="governance.apitoken"
            ),
        ),
        migrations.AddConstraint(
            model_name="modelprice",
            constraint=models.UniqueConstraint(fields=("model", "since"), name="one_price_a_day"),
        ),
        migrations.AddField(
            model_name="repair",
            name="source",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="catalog.source"),
        ),
        migrations.AddConstraint(
            model_name="mcpclient",
            constraint=models.UniqueConstraint(fields=("token", "name", "version"), name="one_row_per_mcp_client"),
        ),
        migrations.AddConstraint(
            model_name="repair",
            constraint=models.UniqueConstraint(fields=("source", "key"), name="one_row_per_repair"),
        ),
        migrations.AddField(
            model_name="draftrun",
            name="job",
            field=models.OneToOneField(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="workbench.job"
            ),
        ),
        migrations.RunPython(give_draft_runs_jobs),
        *(
            migrations.RemoveField(model_name="draftrun", name=name)
            for name in (
                "user",
                "door",
                "request_id",
                "language",
                "status",
                "step",
                "claimed",
                "updated_at",
                "error_code",
                "error",
            )
        ),
    ]
