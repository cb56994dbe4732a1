"""Running SQL: ordinary and long queries, full exports, and plans."""

from functools import cached_property
from typing import Any
from uuid import UUID

from django.http import StreamingHttpResponse
from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.response import Response

from governance import gateway
from governance.access import Access, access_of
from governance.actors import EntryPoint
from governance.workbench import exports
from governance.workbench.models.jobs import Export
from portal.api.jobs import JobSerializer
from portal.api.routes import DOWNLOAD, Call, Routes
from portal.api.serializers import Body, QueryResultSerializer, QuerySerializer
from portal.http.context import actor_of
from portal.http.downloads import file_stream

api = Routes("exports")


class NewExportSerializer(QuerySerializer):
    format = serializers.ChoiceField(list(map(str, exports.CONTENT_TYPES)), default="csv")
    name = serializers.RegexField(
        r"^[^\x00-\x1f\x7f/\\]*\Z",
        max_length=70,
        allow_blank=True,
        default="",
        help_text="Of the file, with no extension.",
    )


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


@api.post("query", body=QuerySerializer, returns=QueryResultSerializer, tags=["query"])
def query(call: Call) -> Response:
    """Run one read-only query under the caller's grants."""
    return Response(gateway.run_query(call.actor, **call.body).shown())


@api.post("explain", body=QuerySerializer, returns=QueryPlanSerializer, tags=["query"])
def explain(call: Call) -> object:
    """Tell how a query would run, without running it."""
    return gateway.explain_query(call.actor, **call.body)


@api.post("exports", body=NewExportSerializer, returns=ExportSerializer, status=202)
def start_export(call: Call) -> Export:
    """Start writing a query's whole result to a file."""
    return exports.start_export(
        call.actor, call.body["source"], call.body["sql"], call.body["format"], call.body["name"]
    )


@api.post("long-queries", body=QuerySerializer, returns=LongQuerySerializer, status=202)
def start_long_query(call: Call) -> Export:
    """Start a query that may take as long as a job may. It keeps as many rows as any query."""
    return exports.start_long_query(call.actor, **call.body)


def _add_stored(route: str, kind: str, summary: type[KeptSerializer], whole: type[KeptSerializer]) -> None:
    """Exports and long queries are listed, read and deleted alike."""

    @api.get(route, lists=summary)
    def list_own(call: Call) -> list[Export]:
        """List the caller's own, the newest first."""
        return call.page(exports.owned(call.actor, kind))

    @api.get(f"{route}/<uuid:pk>", returns=whole)
    def get(call: Call, pk: UUID) -> Export:
        return exports.get(call.actor, kind, pk)

    @api.delete(f"{route}/<uuid:pk>")
    def delete(call: Call, pk: UUID) -> None:
        """Delete it with its data, and cancel its job if that has not ended."""
        exports.delete(call.actor, kind, pk)


_add_stored("exports", exports.EXPORT, ExportSerializer, ExportSerializer)
_add_stored("long-queries", exports.LONG_QUERY, KeptSerializer, LongQuerySerializer)
FILES = {(200, content_type): OpenApiTypes.BINARY for content_type in exports.CONTENT_TYPES.values()}


@api.get("exports/<uuid:pk>/download", name="export_download", view=DOWNLOAD, responses=FILES)
def download(call: Call, pk: UUID) -> StreamingHttpResponse:
    export, parts = exports.download(call.actor, pk)
    response = file_stream(export.filename, exports.CONTENT_TYPES[export.format], parts)
    response["Content-Length"] = str(export.size)  # so that a client knows a download that broke off
    response["Cache-Control"] = "no-store"
    return response
