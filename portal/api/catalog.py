"""The catalog as the caller may see it."""

from typing import Any

from rest_framework import serializers

from governance.workbench.browsing import Browser
from portal.api.curated.base import LevelField
from portal.api.routes import Call, Routes
from portal.api.serializers import Body, FormatSerializer

api = Routes("catalog")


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
    table = serializers.CharField(help_text="Empty for a formula, and for a metric on a role.")
    role = serializers.CharField(source="definition.role")
    aggregate = serializers.CharField(source="definition.aggregate")
    filter = serializers.CharField(source="definition.filter")
    formula = serializers.CharField(source="definition.formula")
    format = FormatSerializer(source="definition.format")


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


@api.get("catalog/sources", lists=CatalogSourceSerializer)
def sources(call: Call) -> list[Any]:
    """The sources that the caller can read."""
    return call.page(Browser(call.actor).sources())


@api.get("catalog/sources/<str:source>/graph", query=GraphChoice, returns=CatalogGraphSerializer)
def graph(call: Call, source: str) -> object:
    """Tables and the joins between them: around one table, or around the source's most joined."""
    return Browser(call.actor, source).graph(**call.query)


@api.get("catalog/sources/<str:source>/tables/<path:name>", returns=CatalogDetailsSerializer)
def table(call: Call, source: str, name: str) -> object:
    """A table with its columns, masks, joins, terms and metrics, as the caller has them."""
    return Browser(call.actor, source).details(name)


@api.get("catalog/tables", query=CatalogSearch, lists=CatalogTableSerializer)
def tables(call: Call) -> list[Any]:
    """The tables that the caller can read: by name, or best match first."""
    browser = Browser(call.actor, **call.query)
    return browser.describe(call.page(browser.find_tables()))


@api.get("catalog/terms", query=CatalogSearch, lists=CatalogTermSerializer)
def terms(call: Call) -> list[Any]:
    """The approved glossary terms that the caller may see."""
    return call.page(Browser(call.actor, **call.query).terms())


@api.get("catalog/metrics", query=CatalogSearch, lists=CatalogMetricSerializer)
def metrics(call: Call) -> list[Any]:
    """The metrics that the caller may see."""
    return call.page(Browser(call.actor, **call.query).metrics())
