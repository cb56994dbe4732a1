"""Queries beyond the ordinary: full exports, long queries, and plans."""

from functools import cached_property
from typing import Any
from uuid import UUID

from django.http import StreamingHttpResponse
from django.urls import path, reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_view
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance import gateway
from governance.access import Access, access_of
from governance.actors import EntryPoint
from governance.workbench import exports
from governance.workbench.models.exports import Export
from portal.api.chat import ErrorsAsJson
from portal.api.jobs import JobSerializer
from portal.api.pagination import page_of
from portal.api.serializers import Body, QueryResultSerializer, QuerySerializer
from portal.http.context import actor_of
from portal.http.downloads import file_stream

TAGS = ["exports"]


class NewExportSerializer(QuerySerializer):
    format = serializers.ChoiceField(list(map(str, exports.CONTENT_TYPES)), default="csv")


class KeptSerializer(serializers.ModelSerializer[Export]):
    """Needs the request in its context."""

    source = serializers.CharField(source="source.name")  # type: ignore[assignment]
    job = JobSerializer(help_text="`done` counts rows.")
    withheld = serializers.SerializerMethodField(help_text="The caller's access has changed since; run it again.")

    class Meta:
        model = Export
        fields = ["id", "source", "sql", "created_at", "job", "withheld"]

    @cached_property
    def _access(self) -> Access:
        return access_of(actor_of(self.context["request"], EntryPoint.REST))

    def get_withheld(self, export: Export) -> bool:
        return not self._access.matches(export.fingerprint)


class ExportSerializer(KeptSerializer):
    format = serializers.CharField()
    caveats = serializers.SerializerMethodField()
    download = serializers.SerializerMethodField(help_text="The file's address, once it is ready.")

    class Meta(KeptSerializer.Meta):
        fields = [*KeptSerializer.Meta.fields, "format", "size", "caveats", "download"]

    def get_caveats(self, export: Export) -> list[str]:
        return [] if self.get_withheld(export) else export.caveats

    def get_download(self, export: Export) -> str | None:
        return reverse("export_download", args=[export.pk]) if export.ready and not self.get_withheld(export) else None


class LongQuerySerializer(KeptSerializer):
    result = serializers.SerializerMethodField()

    class Meta(KeptSerializer.Meta):
        fields = [*KeptSerializer.Meta.fields, "result"]

    @extend_schema_field(QueryResultSerializer(allow_null=True))
    def get_result(self, long_query: Export) -> dict[str, Any] | None:
        return exports.result_of(actor_of(self.context["request"], EntryPoint.REST), long_query)


class PlanStepSerializer(Body):
    depth = serializers.IntegerField(help_text="A step feeds the nearest one before it that is less deep.")
    operation = serializers.CharField()
    table = serializers.CharField()
    index = serializers.CharField()
    rows = serializers.IntegerField(allow_null=True, help_text="The engine's estimate.")


class QueryPlanSerializer(Body):
    sql = serializers.CharField()
    steps = PlanStepSerializer(many=True)
    outline = serializers.BooleanField(help_text="The steps are the query's own clauses, not the engine's plan.")
    caveats = serializers.ListField(child=serializers.CharField())


class KeptList(GenericAPIView[Export]):
    kind: str

    def get(self, request: Request) -> Response:
        """List the caller's own, the newest first."""
        return page_of(self, exports.owned(actor_of(request, EntryPoint.REST), self.kind))


@extend_schema_view(get=extend_schema(responses=ExportSerializer(many=True)))
@extend_schema(tags=TAGS)
class Exports(KeptList):
    kind, serializer_class = exports.EXPORT, ExportSerializer

    @extend_schema(request=NewExportSerializer, responses={202: ExportSerializer})
    def post(self, request: Request) -> Response:
        """Start writing a query's whole result to a file."""
        body = NewExportSerializer.read(request.data)
        export = exports.start_export(actor_of(request, EntryPoint.REST), body["source"], body["sql"], body["format"])
        return Response(self.get_serializer(export).data, 202)


@extend_schema_view(get=extend_schema(responses=KeptSerializer(many=True)))
@extend_schema(tags=TAGS)
class LongQueries(KeptList):
    kind, serializer_class = exports.LONG_QUERY, KeptSerializer

    @extend_schema(request=QuerySerializer, responses={202: LongQuerySerializer})
    def post(self, request: Request) -> Response:
        """Start a query that may take as long as a job may. It keeps as many rows as any query."""
        started = exports.start_long_query(actor_of(request, EntryPoint.REST), **QuerySerializer.read(request.data))
        return Response(LongQuerySerializer(started, context={"request": request}).data, 202)


@extend_schema(tags=TAGS)
class OneExport(GenericAPIView[Export]):
    kind = exports.EXPORT
    serializer_class: type[KeptSerializer] = ExportSerializer

    def get(self, request: Request, pk: UUID) -> Response:
        return Response(self.get_serializer(exports.get(actor_of(request, EntryPoint.REST), self.kind, pk)).data)

    def delete(self, request: Request, pk: UUID) -> Response:
        """Delete it with its data, and cancel its job if that has not ended."""
        exports.delete(actor_of(request, EntryPoint.REST), self.kind, pk)
        return Response(status=204)


class OneLongQuery(OneExport):
    kind, serializer_class = exports.LONG_QUERY, LongQuerySerializer


class Download(APIView):
    content_negotiation_class = ErrorsAsJson

    @extend_schema(tags=TAGS, responses={(200, each): OpenApiTypes.BINARY for each in exports.CONTENT_TYPES.values()})
    def get(self, request: Request, pk: UUID) -> StreamingHttpResponse:
        export, parts = exports.download(actor_of(request, EntryPoint.REST), pk)
        response = file_stream(str(export), exports.CONTENT_TYPES[export.format], parts)
        response["Content-Length"] = str(export.size)  # so that a client knows a download that broke off
        response["Cache-Control"] = "no-store"
        return response


@extend_schema(tags=["query"], request=QuerySerializer, responses=QueryPlanSerializer)
@api_view(["POST"])
def explain(request: Request) -> Response:
    """Tell how a query would run, without running it."""
    plan = gateway.explain_query(actor_of(request, EntryPoint.REST), **QuerySerializer.read(request.data))
    return Response(QueryPlanSerializer(plan).data)


urlpatterns = [
    path("explain", explain),
    path("exports", Exports.as_view()),
    path("exports/<uuid:pk>", OneExport.as_view()),
    path("exports/<uuid:pk>/download", Download.as_view(), name="export_download"),
    path("long-queries", LongQueries.as_view()),
    path("long-queries/<uuid:pk>", OneLongQuery.as_view()),
]
