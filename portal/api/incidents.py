"""Incidents, for those who may see their service."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers, status
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.viewsets import GenericViewSet

from agent.incidents.intake import handling, sight
from agent.incidents.models.incidents import Incident
from agent.judge import Judgement
from governance.actors import Door
from portal.api.pagination import page_of
from portal.api.services import Services
from portal.api.webhook import Webhook
from portal.doors import actor_of

FILTERS = {"service": "Its name.", "status": "A status, or open.", "search": "Text in the title or the cause."}


class IncidentSummarySerializer(serializers.ModelSerializer[Incident]):
    service = serializers.CharField(source="service.name")
    status = serializers.CharField(help_text=", ".join(Incident.Status.values))
    waiting = serializers.BooleanField(help_text="The service's hourly cap holds its analysis back.")

    class Meta:
        model = Incident
        fields = [
            *("id", "service", "title", "fingerprint", "status", "waiting", "count", "first_seen", "last_seen"),
            *("settled_at", "late_count", "regression_of"),
        ]


class IncidentSerializer(IncidentSummarySerializer):
    suspects = serializers.ListField(child=serializers.CharField())
    similar = serializers.ListField(child=serializers.IntegerField())
    edits = serializers.ListField(child=serializers.DictField(child=serializers.CharField()))
    steps = serializers.ListField(child=serializers.DictField(child=serializers.CharField()))
    judgement = serializers.SerializerMethodField(help_text="A score of null is not judged, and reason says why.")

    class Meta(IncidentSummarySerializer.Meta):
        fields = [
            *IncidentSummarySerializer.Meta.fields,
            *("trace", "commit", "suspects", "similar", "cause", "steps", "edits", "diff", "no_fix", "judgement"),
        ]

    @extend_schema_field(dict)
    def get_judgement(self, incident: Incident) -> dict[str, Any]:
        return Judgement(**incident.judgement).model_dump()


@extend_schema(tags=["incidents"])
class Incidents(GenericViewSet[Incident]):
    queryset = Incident.objects.none()  # for the OpenAPI document
    serializer_class = IncidentSerializer
    lookup_value_regex = "[0-9]{1,18}"

    @extend_schema(
        parameters=[OpenApiParameter(name, description=about) for name, about in FILTERS.items()],
        responses=IncidentSummarySerializer(many=True),
    )
    def list(self, request: Request) -> Response:
        """The most recently reported first."""
        wanted = {name: request.query_params.get(name, "") for name in FILTERS}
        return page_of(self, sight.listed(actor_of(request, Door.REST), **wanted), IncidentSummarySerializer)

    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(IncidentSerializer(sight.get_incident(actor_of(request, Door.REST), int(pk))).data)

    @extend_schema(request=None, responses={status.HTTP_202_ACCEPTED: IncidentSerializer})
    @action(detail=True, methods=["post"])
    def analyse(self, request: Request, pk: str) -> Response:
        """Analyse it again, at the branch's present head. For the service's approvers."""
        incident = handling.analyse_again(actor_of(request, Door.REST), int(pk))
        return Response(IncidentSerializer(incident).data, status.HTTP_202_ACCEPTED)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def close(self, request: Request, pk: str) -> Response:
        """Close it, so that the error's next report opens a new incident. For the service's approvers."""
        return Response(IncidentSerializer(handling.close(actor_of(request, Door.REST), int(pk))).data)


router = SimpleRouter(trailing_slash=False)
router.register("incidents", Incidents, basename="incidents-api")
router.register("services", Services, basename="services")
urlpatterns = [path("webhook/error", Webhook.as_view(), name="error-webhook"), *router.urls]
