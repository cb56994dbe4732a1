"""The review of personal columns, and of the data that is held since a sync."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import filters, mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from catalog.fields import Level
from catalog.models import Column, Hold
from governance.actors import require_role
from governance.models import Role
from governance.sources import personal_columns
from governance.sources.hold_rulings import listed_holds, rule_on_holds
from portal.api.curated.base import MAX_ID, OwnerFilter
from portal.api.routes import ActorView
from portal.api.serializers import Body


class PersonalColumnSerializer(serializers.ModelSerializer[Column]):
    full_name = serializers.CharField(source="__str__")
    personal_kinds = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Column
        fields = ["id", "table", "name", "full_name", "personal", "personal_mask", "personal_kinds", "sampling"]


class StateFilter(Body):
    personal = serializers.ChoiceField(Column.Personal.choices, required=False, help_text="By default, all but `no`.")


class RulingSerializer(Body):
    columns = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=MAX_ID), min_length=1, max_length=1000
    )
    personal = serializers.BooleanField()
    mask = serializers.ChoiceField(Column.Mask.choices, required=False)


class ScanSerializer(Body):
    source = serializers.IntegerField()  # type: ignore[assignment]
    table = serializers.IntegerField(required=False)


class ScanReportSerializer(serializers.Serializer[Any]):
    sampled = serializers.IntegerField()
    flagged = serializers.ListField(child=serializers.CharField())
    failed = serializers.ListField(child=serializers.CharField())


@extend_schema_view(list=extend_schema(parameters=[StateFilter]))
class PersonalData(ActorView, mixins.ListModelMixin, viewsets.GenericViewSet[Column]):
    """Columns that are flagged or ruled on, in the caller's stewarded sources."""

    serializer_class = PersonalColumnSerializer
    queryset = Column.objects.none()  # for the OpenAPI generator, which has no caller
    filter_backends = [OwnerFilter, filters.SearchFilter]
    owners = {"source": "table__source", "table": "table"}
    search_fields = ["name", "table__name"]

    def get_queryset(self) -> QuerySet[Column]:
        listed = personal_columns.listed_columns(self.actor)
        given = StateFilter.read(self.request.query_params.dict())
        return listed.filter(**given) if given else listed.exclude(personal=Column.Personal.NO)

    @extend_schema(request=RulingSerializer, responses=PersonalColumnSerializer(many=True), filters=False)
    @action(detail=False, methods=["post"], pagination_class=None)
    def rulings(self, request: Request) -> Response:
        """Rule that these columns are personal, or are not. Any column can be marked, flagged or not."""
        given = RulingSerializer.read(request.data)
        ruled = personal_columns.rule_on(self.actor, given.pop("columns"), **given)
        return Response(PersonalColumnSerializer(ruled, many=True).data)

    @extend_schema(request=ScanSerializer, responses=ScanReportSerializer)
    @action(detail=False, methods=["post"])
    def scan(self, request: Request) -> Response:
        """Sample a source, or one of its tables, again. Rulings stay."""
        require_role(self.actor, Role.STEWARD)
        given = ScanSerializer.read(request.data)
        source = get_object_or_404(self.actor.stewarded_sources(), pk=given["source"])
        table = get_object_or_404(source.tables.all(), pk=given["table"]) if "table" in given else None
        return Response(ScanReportSerializer(personal_columns.rescan(self.actor, source, table)).data)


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
