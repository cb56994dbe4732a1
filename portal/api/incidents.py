"""Services, their incidents, and what became of the fixes.

Fixes are accepted and rejected under /approvals, by the same id.
"""

from typing import Any

from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import (
    OpenApiParameter,
    extend_schema,
    extend_schema_field,
    extend_schema_view,
    inline_serializer,
)
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet

from agent.incidents.delivery import decisions
from agent.incidents.intake import selectors, services
from agent.incidents.models import Fix, Incident, Service
from agent.llm.judge import Judgement
from governance.actors import Actor
from governance.models import User
from portal.api.curated.base import MAX_ID, CuratedSerializer, CuratedViewSet, KnownFields, RelatedIds
from portal.api.curated.serializers import TestedSerializer
from portal.api.pagination import page_of
from portal.api.routes import ActorView, ErrorsAsJson
from portal.api.serializers import validated


class ServiceSerializer(CuratedSerializer):
    location = serializers.SerializerMethodField(help_text="The repository, without its credentials.")
    viewers = RelatedIds(User)
    viewer_groups = RelatedIds(Group)
    approvers = RelatedIds(User)
    approver_groups = RelatedIds(Group)

    class Meta:
        model = Service
        fields = [
            *("id", "name", "location", "branch", "level", "hourly_analyses", *services.SECRETS),
            *("slack_channel", "slack_url", "github_repository", "github_url"),
            *("viewers", "viewer_groups", "approvers", "approver_groups"),
        ]
        extra_kwargs = {name: {"write_only": True} for name in services.SECRETS}

    def get_location(self, service: Service) -> str:
        return services.shown_repository(service)

    def update(self, instance: Any, validated_data: dict[str, Any]) -> Any:
        dropped = dict.fromkeys(services.dropped_tokens(instance, validated_data), "")
        return super().update(instance, validated_data | dropped)


class Services(CuratedViewSet):
    """Programs that report their errors. Admins only. A token is dropped when its API address changes."""

    serializer_class = ServiceSerializer

    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """The answer also holds `webhook_secret`, which is never returned again."""
        response = super().create(request, *args, **kwargs)
        response.data["webhook_secret"] = Service.objects.get(pk=response.data["id"]).webhook_secret
        return response

    @extend_schema(request=None, responses=TestedSerializer)
    @action(detail=True, methods=["post"])
    def test(self, request: Request, pk: str) -> Response:
        """Fetch the repository's branch."""
        return Response({"message": services.check_repository(self.actor, self.get_object())})

    @extend_schema(
        request=None, responses=inline_serializer("WebhookSecret", {"webhook_secret": serializers.CharField()})
    )
    @action(detail=True, methods=["post"])
    def secret(self, request: Request, pk: str) -> Response:
        """Make a new webhook secret. The old one stops working."""
        return Response({"webhook_secret": services.renew_secret(self.actor, self.get_object())})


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
class Incidents(ActorView, GenericViewSet[Incident]):
    queryset = Incident.objects.none()  # for the OpenAPI document
    serializer_class = IncidentSerializer

    @extend_schema(
        parameters=[OpenApiParameter(name, description=about) for name, about in FILTERS.items()],
        responses=IncidentSummarySerializer(many=True),
    )
    def list(self, request: Request) -> Response:
        """The most recently reported first."""
        wanted = {name: request.query_params.get(name, "") for name in FILTERS}
        return page_of(self, selectors.listed(self.actor, **wanted), IncidentSummarySerializer)

    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(IncidentSerializer(selectors.get_incident(self.actor, int(pk))).data)

    @extend_schema(request=None, responses={202: IncidentSerializer})
    @action(detail=True, methods=["post"])
    def analyse(self, request: Request, pk: str) -> Response:
        """Analyse it again, at the branch's present head. For the service's approvers."""
        incident = decisions.analyse_again(self.actor, int(pk))
        return Response(IncidentSerializer(incident).data, 202)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def close(self, request: Request, pk: str) -> Response:
        """Close it, so that the error's next report opens a new incident. For the service's approvers."""
        return Response(IncidentSerializer(decisions.close(self.actor, int(pk))).data)


class FixSerializer(serializers.ModelSerializer[Fix]):
    id = serializers.IntegerField(source="pk", help_text="Also that of its approval request.")
    decision = serializers.CharField(source="request.status", help_text="pending, approved, rejected or withdrawn.")
    reviewer = serializers.CharField(source="request.reviewer")
    reason = serializers.CharField()
    state = serializers.CharField(help_text=f"One of {', '.join(Fix.State.values)}.")
    next_try_at = serializers.DateTimeField(source="due_at", allow_null=True)

    class Meta:
        model = Fix
        fields = [
            *("id", "incident", "current", "decision", "reviewer", "reason"),
            *("state", "pull_url", "error", "next_try_at"),
        ]


class FixQuerySerializer(serializers.Serializer[Any]):
    incident = serializers.IntegerField(required=False, min_value=0, max_value=MAX_ID)


class FixReasonSerializer(KnownFields):
    reason = serializers.CharField()


def patch_response(actor: Actor, fix_id: int) -> HttpResponse:
    name, text = decisions.patch_of(actor, fix_id)
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(text, content_type="text/x-diff; charset=utf-8", headers=headers)


@extend_schema(tags=["incidents"])
@extend_schema_view(list=extend_schema(parameters=[FixQuerySerializer]))
class Fixes(ActorView, viewsets.ReadOnlyModelViewSet[Fix]):
    """The fixes of the incidents that the caller sees, the newest first."""

    queryset = Fix.objects.none()  # for the OpenAPI document
    serializer_class = FixSerializer
    lookup_url_kwarg = "id"

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        wanted = validated(FixQuerySerializer, self.request.query_params.dict())
        return decisions.visible_fixes(self.actor).filter(**wanted)

    @extend_schema(request=FixReasonSerializer)
    @action(detail=True, methods=["post"])
    def reason(self, request: Request, id: str) -> Response:
        """Add the reason for a fix that you rejected in Slack without one."""
        decisions.explain(self.actor, int(id), **validated(FixReasonSerializer, request.data))
        return self.retrieve(request)

    @extend_schema(request=None, responses={202: FixSerializer})
    @action(detail=True, methods=["post"])
    def retry(self, request: Request, id: str) -> Response:
        """Try a pull request again that failed."""
        decisions.try_again(self.actor, int(id))
        return Response(FixSerializer(self.get_object()).data, 202)

    @extend_schema(responses={(200, "text/x-diff"): OpenApiTypes.STR})
    @action(detail=True, url_path="patch", content_negotiation_class=ErrorsAsJson)
    def download(self, request: Request, id: str) -> HttpResponse:
        """An accepted fix, for `git apply` at the branch's present head. For the service's approvers."""
        return patch_response(self.actor, int(id))
