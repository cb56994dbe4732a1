"""The caller's long work, and pipelines with their schedules and runs."""

from typing import Any
from uuid import UUID

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.decorators import api_view
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from governance.actors import EntryPoint
from governance.workbench import jobs, pipelines
from governance.workbench.models.jobs import Job
from portal.api.pagination import page_of
from portal.http.context import actor_of

# Following and stopping one's own long work.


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


@extend_schema(tags=["jobs"], responses=JobSerializer)
@api_view(["GET"])
def job(request: Request, job_id: UUID) -> Response:
    """How one of the caller's jobs stands."""
    found = jobs.own_job(actor_of(request, EntryPoint.REST), job_id)
    return Response(JobSerializer(found, context={"request": request}).data)


@extend_schema(tags=["jobs"], request=None, responses=JobSerializer)
@api_view(["POST"])
def cancel(request: Request, job_id: UUID) -> Response:
    cancelled = jobs.cancel(actor_of(request, EntryPoint.REST), job_id)
    return Response(JobSerializer(cancelled, context={"request": request}).data)


# Pipelines: their schedules and runs.

TAGS = ["pipelines"]


class PipelineSerializer(serializers.Serializer[Any]):
    id = serializers.CharField(read_only=True)
    kind = serializers.CharField(source="kind.name", read_only=True)
    name = serializers.CharField(source="subject.name", read_only=True)
    may_run = serializers.BooleanField(source="subject.may_run", read_only=True)
    schedule = serializers.CharField(source="when", allow_blank=True, max_length=pipelines.MAX_CHARS)
    next_at = serializers.DateTimeField(source="schedule.next_at", read_only=True, allow_null=True)
    last_run = JobSerializer(read_only=True, allow_null=True)


@extend_schema(tags=TAGS)
class Pipelines(GenericAPIView[Any]):
    serializer_class = PipelineSerializer

    @extend_schema(operation_id="pipelines_list", responses=PipelineSerializer(many=True))
    def get(self, request: Request) -> Response:
        return page_of(self, pipelines.list_pipelines(actor_of(request, EntryPoint.REST)))


@extend_schema(tags=TAGS)
class OnePipeline(GenericAPIView[Any]):
    serializer_class = PipelineSerializer

    def get(self, request: Request, pipeline_id: str) -> Response:
        return Response(
            self.get_serializer(pipelines.get_pipeline(actor_of(request, EntryPoint.REST), pipeline_id)).data
        )

    def put(self, request: Request, pipeline_id: str) -> Response:
        """Set its schedule, or end it with an empty one. From now on it runs as the caller."""
        body = self.get_serializer(data=request.data)
        body.is_valid(raise_exception=True)
        pipeline = pipelines.set_schedule(actor_of(request, EntryPoint.REST), pipeline_id, body.validated_data["when"])
        return Response(self.get_serializer(pipeline).data)


@extend_schema(tags=TAGS)
class Runs(GenericAPIView[Any]):
    serializer_class = JobSerializer

    @extend_schema(responses=JobSerializer(many=True))
    def get(self, request: Request, pipeline_id: str) -> Response:
        """List its runs, the newest first."""
        return page_of(self, pipelines.get_pipeline(actor_of(request, EntryPoint.REST), pipeline_id).runs())

    @extend_schema(request=None, responses={status.HTTP_202_ACCEPTED: JobSerializer})
    def post(self, request: Request, pipeline_id: str) -> Response:
        """Run it now. A run that is under way is returned."""
        job = pipelines.run_now(actor_of(request, EntryPoint.REST), pipeline_id)
        return Response(self.get_serializer(job).data, status.HTTP_202_ACCEPTED)


@extend_schema(tags=TAGS)
class Stop(GenericAPIView[Any]):
    serializer_class = JobSerializer

    @extend_schema(request=None)
    def post(self, request: Request, pipeline_id: str) -> Response:
        """Stop the run that is under way."""
        return Response(self.get_serializer(pipelines.stop_run(actor_of(request, EntryPoint.REST), pipeline_id)).data)


urlpatterns = [
    path("jobs/<uuid:job_id>", job),
    path("jobs/<uuid:job_id>/cancel", cancel),
    path("pipelines", Pipelines.as_view()),
    path("pipelines/<str:pipeline_id>", OnePipeline.as_view()),
    path("pipelines/<str:pipeline_id>/runs", Runs.as_view()),
    path("pipelines/<str:pipeline_id>/stop", Stop.as_view()),
]
