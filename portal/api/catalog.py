"""The catalog as the caller may see it."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from governance.actors import EntryPoint
from governance.workbench.browsing import Browser
from portal.api.curated.base import LevelField
from portal.api.pagination import page_of
from portal.api.serializers import Body
from portal.http.context import actor_of

TAGS = ["catalog"]


class CatalogSearch(Body):
    source = serializers.CharField(required=False, allow_blank=True, max_length=64)  # type: ignore[assignment]
    q = serializers.CharField(required=False, allow_blank=True, source="query", help_text="In Korean or English.")


class GraphChoice(Body):
    table = serializers.CharField(required=False, allow_blank=True, source="around", help_text="Its neighbourhood.")


class CatalogSourceSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    engine = serializers.CharField()
    description = serializers.CharField()
    table_count = serializers.IntegerField()


class CatalogScoreSerializer(serializers.Serializer[Any]):
    passing = serializers.BooleanField()
    percent = serializers.FloatField(allow_null=True)


class CatalogTableSerializer(serializers.Serializer[Any]):
    source = serializers.CharField()  # type: ignore[assignment]
    name = serializers.CharField()
    kind = serializers.CharField(help_text="table or view.")
    description = serializers.CharField()
    level = LevelField()
    column_count = serializers.IntegerField()
    filtered = serializers.BooleanField(help_text="The caller sees only some of its rows.")
    quality = CatalogScoreSerializer(allow_null=True)


class CatalogColumnSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    type = serializers.CharField()
    description = serializers.CharField()
    primary_key = serializers.BooleanField()
    nullable = serializers.BooleanField()
    level = LevelField()
    personal = serializers.BooleanField()
    mask = serializers.CharField(help_text="For the caller: full, partial, some_rows or empty.")


class CatalogJoinSerializer(serializers.Serializer[Any]):
    from_table = serializers.CharField()
    from_columns = serializers.ListField(child=serializers.CharField())
    to_table = serializers.CharField()
    to_columns = serializers.ListField(child=serializers.CharField())


class CatalogTermSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    definition = serializers.CharField()
    synonyms = serializers.ListField(child=serializers.CharField())
    source = serializers.CharField()  # type: ignore[assignment]
    tables = serializers.ListField(child=serializers.CharField())
    columns = serializers.ListField(child=serializers.CharField())
    condition = serializers.CharField()


class CatalogMetricSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(source="definition.name")
    synonyms = serializers.ListField(child=serializers.CharField(), source="definition.synonyms")
    description = serializers.CharField(source="definition.description")
    source = serializers.CharField()  # type: ignore[assignment]
    table = serializers.CharField(help_text="Empty for a metric on a role.")
    role = serializers.CharField(source="definition.role")
    aggregate = serializers.CharField(source="definition.aggregate")
    filter = serializers.CharField(source="definition.filter")


class CatalogDetailsSerializer(serializers.Serializer[Any]):
    table = CatalogTableSerializer()
    columns = CatalogColumnSerializer(many=True)
    joins = CatalogJoinSerializer(many=True)
    terms = CatalogTermSerializer(many=True)
    metrics = CatalogMetricSerializer(many=True)
    sample_sql = serializers.CharField()


class CatalogGraphSerializer(serializers.Serializer[Any]):
    tables = serializers.ListField(child=serializers.CharField())
    joins = CatalogJoinSerializer(many=True)
    omitted = serializers.IntegerField(help_text="Joined tables that there was no room for.")


class Listing(GenericAPIView[Any]):
    def browser(self) -> Browser:
        return Browser(actor_of(self.request, EntryPoint.REST), **CatalogSearch.read(self.request.query_params.dict()))


class Sources(Listing):
    serializer_class = CatalogSourceSerializer

    @extend_schema(tags=TAGS, responses=serializer_class(many=True))
    def get(self, request: Request) -> Response:
        """The sources that the caller can read."""
        return page_of(self, Browser(actor_of(request, EntryPoint.REST)).sources())


class Tables(Listing):
    serializer_class = CatalogTableSerializer

    @extend_schema(tags=TAGS, parameters=[CatalogSearch], responses=serializer_class(many=True))
    def get(self, request: Request) -> Response:
        """The tables that the caller can read: by name, or best match first."""
        browser = self.browser()
        page: Any = self.paginate_queryset(browser.find_tables())  # type: ignore[arg-type]
        return self.get_paginated_response(self.get_serializer(browser.describe(page), many=True).data)


class Terms(Listing):
    serializer_class = CatalogTermSerializer

    @extend_schema(tags=TAGS, parameters=[CatalogSearch], responses=serializer_class(many=True))
    def get(self, request: Request) -> Response:
        """The approved glossary terms that the caller may see."""
        return page_of(self, self.browser().terms())


class Metrics(Listing):
    serializer_class = CatalogMetricSerializer

    @extend_schema(tags=TAGS, parameters=[CatalogSearch], responses=serializer_class(many=True))
    def get(self, request: Request) -> Response:
        """The metrics that the caller may see."""
        return page_of(self, self.browser().metrics())


@extend_schema(tags=TAGS, responses=CatalogDetailsSerializer)
@api_view(["GET"])
def table(request: Request, source: str, name: str) -> Response:
    """A table with its columns, masks, joins, terms and metrics, as the caller has them."""
    return Response(CatalogDetailsSerializer(Browser(actor_of(request, EntryPoint.REST), source).details(name)).data)


@extend_schema(tags=TAGS, parameters=[GraphChoice], responses=CatalogGraphSerializer)
@api_view(["GET"])
def graph(request: Request, source: str) -> Response:
    """Tables and the joins between them: around one table, or around the source's most joined."""
    found = Browser(actor_of(request, EntryPoint.REST), source).graph(**GraphChoice.read(request.query_params.dict()))
    return Response(CatalogGraphSerializer(found).data)


urlpatterns = [
    path("catalog/sources", Sources.as_view()),
    path("catalog/sources/<str:source>/graph", graph),
    path("catalog/sources/<str:source>/tables/<path:name>", table),
    path("catalog/tables", Tables.as_view()),
    path("catalog/terms", Terms.as_view()),
    path("catalog/metrics", Metrics.as_view()),
]
