"""What is held since a sync, and the rulings on it."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from catalog.fields import Level
from catalog.models import Hold
from governance.sources.hold_rulings import listed_holds, rule_on_holds
from portal.api.curated.base import MAX_ID, OwnerFilter
from portal.api.routes import ActorView
from portal.api.serializers import Body


class HoldSerializer(serializers.ModelSerializer[Hold]):
    name = serializers.CharField(source="held")
    origin = serializers.CharField()
    reason = serializers.CharField()
    level = serializers.SerializerMethodField()

    class Meta:
        model = Hold
        fields = [
            *("id", "name", "table", "column", "reason", "origin", "at"),
            *("level", "flagged", "binds_grants", "closes_grants", "ruled"),
        ]

    def get_level(self, hold: Hold) -> str | None:
        """The level that it was raised to, if any."""
        return None if hold.level_before is None else Level(hold.level).name.lower()


class HoldRulingSerializer(Body):
    holds = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=MAX_ID), min_length=1, max_length=1000
    )
    keep = serializers.BooleanField()


class HoldsRuledSerializer(serializers.Serializer[Any]):
    ruled = serializers.IntegerField()


class Holds(ActorView, mixins.ListModelMixin, viewsets.GenericViewSet[Hold]):
    """Tables and columns that have another's protection, in the caller's stewarded sources."""

    serializer_class = HoldSerializer
    queryset = Hold.objects.none()  # for the OpenAPI generator, which has no caller
    filter_backends = [OwnerFilter]
    owners = {"source": "table__source", "table": "table"}

    def get_queryset(self) -> QuerySet[Hold]:
        return listed_holds(self.actor)

    @extend_schema(request=HoldRulingSerializer, responses=HoldsRuledSerializer)
    @action(detail=False, methods=["post"])
    def rulings(self, request: Request) -> Response:
        """Keep the protection of these, or release it."""
        given = HoldRulingSerializer.read(request.data)
        return Response({"ruled": rule_on_holds(self.actor, given["holds"], keep=given["keep"])})
