"""Analytic paths and entities in REST."""

from catalog.models import AnalyticPath, Entity, EntityKind, EntityTable, RoleMetric
from portal.api.curated.base import CuratedSerializer, CuratedViewSet
from portal.api.curated.serializers import FigureSerializer


class AnalyticPathSerializer(CuratedSerializer):
    class Meta:
        model = AnalyticPath
        fields = ["id", "name", "aliases", "description", "table", "is_default"]


class EntityKindSerializer(CuratedSerializer):
    class Meta:
        model = EntityKind
        fields = ["id", "source", "name", "synonyms"]


class EntitySerializer(CuratedSerializer):
    class Meta:
        model = Entity
        fields = ["id", "kind", "key", "name", "aliases", "supported"]


class EntityTableSerializer(CuratedSerializer):
    class Meta:
        model = EntityTable
        fields = ["id", "entity", "role", "table"]


class RoleMetricSerializer(FigureSerializer):
    class Meta:
        model = RoleMetric
        fields = [
            *("id", "name", "synonyms", "description", "kind", "role"),
            *("aggregate", "filter", "date_column", "date_format", "state"),
        ]


class AnalyticPaths(CuratedViewSet):
    """Friendly names for tables. Making one the default takes that from the one that was."""

    serializer_class = AnalyticPathSerializer
    owners = {"source": "table__source", "table": "table"}


class EntityKinds(CuratedViewSet):
    """What a source's entities are called, such as game."""

    serializer_class = EntityKindSerializer
    owners = {"source": "source"}


class Entities(CuratedViewSet):
    """Things that each have their own tables."""

    serializer_class = EntitySerializer
    owners = {"source": "kind__source", "kind": "kind"}
    search_fields = ["name", "key"]


class EntityTables(CuratedViewSet):
    """An entity's table for each logical role."""

    serializer_class = EntityTableSerializer
    owners = {"source": "table__source", "entity": "entity"}
    search_fields = ["role"]


class RoleMetrics(CuratedViewSet):
    """Metrics that are defined once for every entity of a kind."""

    serializer_class = RoleMetricSerializer
    owners = {"source": "kind__source", "kind": "kind"}
