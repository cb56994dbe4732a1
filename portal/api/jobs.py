"""Following and stopping one's own long work."""

from uuid import UUID

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from governance.actors import Door
from governance.workbench import jobs
from governance.workbench.jobs import Job
from portal.doors import actor_of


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
        return jobs.error_for(actor_of(self.context["request"], Door.REST), job)


@extend_schema(tags=["jobs"], responses=JobSerializer)
@api_view(["GET"])
def job(request: Request, job_id: UUID) -> Response:
    """How one of the caller's jobs stands."""
    found = jobs.own_job(actor_of(request, Door.REST), job_id)
    return Response(JobSerializer(found, context={"request": request}).data)


@extend_schema(tags=["jobs"], request=None, responses=JobSerializer)
@api_view(["POST"])
def cancel(request: Request, job_id: UUID) -> Response:
    cancelled = jobs.cancel(actor_of(request, Door.REST), job_id)
    return Response(JobSerializer(cancelled, context={"request": request}).data)


urlpatterns = [path("jobs/<uuid:job_id>", job), path("jobs/<uuid:job_id>/cancel", cancel)]
