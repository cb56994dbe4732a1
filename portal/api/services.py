"""The services that report errors."""

from typing import Any

from django.contrib.auth.models import Group
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agent.incidents.intake import services
from agent.incidents.models.incidents import Service
from governance.models import User
from portal.api.curated.base import CuratedSerializer, CuratedViewSet, RelatedIds
from portal.api.curated.serializers import TestedSerializer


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
