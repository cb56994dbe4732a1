"""The caller's long work, and pipelines with their schedules and runs."""

from typing import Any
from uuid import UUID

from rest_framework import serializers

from governance.actors import EntryPoint
from governance.workbench import jobs, pipelines
from governance.workbench.models.jobs import Job
from governance.workbench.pipelines import Pipeline
from portal.api.routes import Call, Routes
from portal.http.context import actor_of

api = Routes("pipelines")


class JobSerializer(serializers.ModelSerializer[Job]):
    """Needs the request in its context."""

    error = serializers.SerializerMethodField()

    class Meta:
        model = Job
        fields = [
            *("id", "kind", "status", "done", "total", "summary", "error_code", "error"),
            *("door", "created_at", "started_at", "finished_at"),
        ]

    def get_error(self, job: Job) -> str:
        return jobs.error_for(actor_of(self.context["request"], EntryPoint.REST), job)


@api.get("jobs/<uuid:job_id>", returns=JobSerializer, tags=["jobs"])
def get_job(call: Call, job_id: UUID) -> Job:
    """How one of the caller's jobs stands."""
    return jobs.own_job(call.actor, job_id)


@api.post("jobs/<uuid:job_id>/cancel", returns=JobSerializer, tags=["jobs"])
def cancel_job(call: Call, job_id: UUID) -> Job:
    return jobs.cancel(call.actor, job_id)


class PipelineSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(read_only=True)
    kind = serializers.CharField(source="kind.name", read_only=True)
    name = serializers.CharField(source="subject.name", read_only=True)
    may_run = serializers.BooleanField(source="subject.may_run", read_only=True)
    schedule = serializers.CharField(source="when", allow_blank=True, max_length=pipelines.MAX_CHARS)
    next_at = serializers.DateTimeField(source="schedule.next_at", read_only=True, allow_null=True)
    last_run = JobSerializer(read_only=True, allow_null=True)


@api.get("pipelines", lists=PipelineSerializer)
def list_pipelines(call: Call) -> list[Pipeline]:
    return call.page(pipelines.list_pipelines(call.actor))


@api.get("pipelines/<str:pipeline_id>", returns=PipelineSerializer)
def get_pipeline(call: Call, pipeline_id: str) -> Pipeline:
    return pipelines.get_pipeline(call.actor, pipeline_id)


@api.put("pipelines/<str:pipeline_id>", body=PipelineSerializer, returns=PipelineSerializer)
def set_schedule(call: Call, pipeline_id: str) -> Pipeline:
    """Set its schedule, or end it with an empty one. From now on it runs as the caller."""
    return pipelines.set_schedule(call.actor, pipeline_id, call.body["when"])


@api.get("pipelines/<str:pipeline_id>/runs", lists=JobSerializer)
def list_runs(call: Call, pipeline_id: str) -> list[Job]:
    """List its runs, the newest first."""
    return call.page(pipelines.get_pipeline(call.actor, pipeline_id).runs())


@api.post("pipelines/<str:pipeline_id>/runs", returns=JobSerializer, status=202)
def run_now(call: Call, pipeline_id: str) -> Job:
    """Run it now. A run that is under way is returned."""
    return pipelines.run_now(call.actor, pipeline_id)


@api.post("pipelines/<str:pipeline_id>/stop", returns=JobSerializer)
def stop_run(call: Call, pipeline_id: str) -> Job:
    """Stop the run that is under way."""
    return pipelines.stop_run(call.actor, pipeline_id)
