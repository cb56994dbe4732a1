"""Lineage, schema changes, and the review of what they broke."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from governance.actors import EntryPoint
from governance.workbench.lineage import lineage_of
from governance.workbench.models.changes import SchemaChange
from governance.workbench.schema_changes import Decision, Viewer, review
from portal.api.serializers import Body
from portal.http.context import actor_of

Text = serializers.CharField


class LineageQuery(Body):
    source: Any = Text()
    table = Text(required=False, help_text="Leave it out for the whole source.")
    column = Text(required=False)


class LineageNodeSerializer(serializers.Serializer[Any]):
    id = Text()
    kind = Text(help_text="table, view, column, mart, metric, role_metric, saved_query or example.")
    name = Text()
    source: Any = Text(help_text="Of a table or a column.")
    link = Text()
    owner = Text(help_text="Of a mart.")
    broken = serializers.BooleanField(help_text="A mart that a schema change broke.")


class LineageEdgeSerializer(serializers.Serializer[Any]):
    start = Text(source="start.id")
    end = Text(source="end.id")
    relation = Text(help_text="feeds if values reach the end; uses if they only filter, join, order or count its rows.")
    feeds = serializers.ListField(child=Text(), help_text="The columns of a table that do the first.")
    uses = serializers.ListField(child=Text(), help_text="Those that do only the second.")


class LineageSerializer(serializers.Serializer[Any]):
    focus = Text(source="focus.id", allow_null=True)
    nodes = LineageNodeSerializer(many=True)
    upstream = LineageEdgeSerializer(many=True)
    downstream = LineageEdgeSerializer(many=True)
    truncated = serializers.BooleanField()
    private = serializers.IntegerField(help_text="For its stewards: other people's marts and saved queries on it.")


class BrokenSerializer(serializers.Serializer[Any]):
    kind = Text()
    id = serializers.IntegerField()
    name = Text()
    owner = Text(help_text="Of a mart or a saved query.")
    state = Text(help_text="open, restored, retired or reviewed.")
    suspended = serializers.BooleanField()
    reviewed_by = Text()
    reviewed_at = serializers.DateTimeField(allow_null=True)
    link = Text()
    changes = serializers.SerializerMethodField(help_text="The ids of those that broke it.")

    def get_changes(self, broken: Any) -> list[int]:
        return [change.pk for change in broken.causes]


class SchemaChangeSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="change.pk")
    at = serializers.DateTimeField(source="change.at")
    kind = Text(source="change.kind", help_text=", ".join(SchemaChange.Kind.values))
    source: Any = Text(source="change.table.source.name")
    table = Text(source="change.table.short_name")
    column = Text(source="change.column.name", allow_null=True)
    old_type = Text(source="change.old_type")
    new_type = Text(source="change.new_type")
    breaks = BrokenSerializer(many=True)
    others = serializers.IntegerField(help_text="For its stewards: broken things that they may not know by name.")


class SchemaChangeQuery(serializers.Serializer[Any]):
    source: Any = Text(default="", help_text="Its name.")


class BreakageDecisionSerializer(Body):
    decision = serializers.ChoiceField(Decision.values, help_text="dismiss is for what was not taken out of use.")


@extend_schema(tags=["lineage"], parameters=[LineageQuery], responses=LineageSerializer)
@api_view(["GET"])
def lineage(request: Request) -> Response:
    """What a table or a column is made from and what is made from it, within the caller's grants."""
    found = lineage_of(actor_of(request, EntryPoint.REST), **LineageQuery.read(request.query_params.dict()))
    return Response(LineageSerializer(found).data)


class _Listing(generics.GenericAPIView[SchemaChange]):
    queryset = SchemaChange.objects.none()  # for the OpenAPI generator, which has no caller

    def asked(self) -> tuple[Viewer, str]:
        query = SchemaChangeQuery(data=self.request.query_params.dict())
        query.is_valid(raise_exception=True)
        return Viewer(actor_of(self.request, EntryPoint.REST)), query.validated_data["source"]


class Changes(_Listing):
    @extend_schema(tags=["lineage"], parameters=[SchemaChangeQuery], responses=SchemaChangeSerializer(many=True))
    def get(self, request: Request) -> Response:
        """What syncs found to have changed, newest first, with what each change broke."""
        viewer, source = self.asked()
        impacts = viewer.impacts(self.paginate_queryset(viewer.changes(source)) or [])
        return self.get_paginated_response(SchemaChangeSerializer(impacts, many=True).data)


class Breakages(_Listing):
    @extend_schema(tags=["lineage"], parameters=[SchemaChangeQuery], responses=BrokenSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The broken things that wait for the caller's review."""
        viewer, source = self.asked()
        waiting = viewer.waiting(self.paginate_queryset(viewer.unreviewed(source)) or [])
        return self.get_paginated_response(BrokenSerializer(waiting, many=True).data)


@extend_schema(tags=["lineage"], request=BreakageDecisionSerializer, responses={204: None})
@api_view(["POST"])
def decide(request: Request, kind: str, pk: int) -> Response:
    """Restore a suspended thing, which validates it again, or retire it."""
    review(actor_of(request, EntryPoint.REST), kind, pk, **BreakageDecisionSerializer.read(request.data))
    return Response(status=204)


urlpatterns = [
    path("lineage", lineage),
    path("schema-changes", Changes.as_view()),
    path("breakages", Breakages.as_view()),
    path("breakages/<slug:kind>/<int:pk>/review", decide),
]
