"""One view set for each curated model. Their docstrings appear in the OpenAPI document."""

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import generics
from rest_framework.decorators import action
from rest_framework.fields import CharField
from rest_framework.request import Request
from rest_framework.response import Response

from agent.llm import check_model
from catalog.models import Calendar, Metric
from governance.actors import require_role
from governance.curation import resources
from governance.models import Role
from governance.sources.services import check_source, sync_source
from portal.api.curated import serializers
from portal.api.curated.base import CuratedSerializer, CuratedViewSet, SyncedViewSet, serializer_for
from portal.api.routes import ActorView
from portal.http.context import absolute_url
from portal.http.login_links import invitation_path


class Sources(CuratedViewSet):
    """Databases that Steward reads. Admins edit them; a steward reads their own."""

    serializer_class = serializers.SourceSerializer

    @extend_schema(request=None, responses=serializers.TestedSerializer)
    @action(detail=True, methods=["post"])
    def test(self, request: Request, pk: str) -> Response:
        """Connect to the source."""
        source = self.get_object()
        check_source(self.actor, source)
        return Response({"message": _("Connected to %(source)s.") % {"source": source}})

    @extend_schema(request=None, responses=serializers.SyncReportSerializer)
    @action(detail=True, methods=["post"])
    def sync(self, request: Request, pk: str) -> Response:
        """Read the source's tables, columns and keys. It grants nothing."""
        return Response(serializers.SyncReportSerializer(sync_source(self.actor, self.get_object())).data)


class Tables(SyncedViewSet):
    """Tables and views that sync found. Their stewards set descriptions and levels."""

    serializer_class = serializers.TableSerializer
    owners = {"source": "source"}


class Columns(SyncedViewSet):
    """Columns that sync found. A level of null follows the table's."""

    serializer_class = serializers.ColumnSerializer
    owners = {"source": "table__source", "table": "table"}


class Joins(CuratedViewSet):
    """Many rows of `table` refer to at most one row of `target`."""

    serializer_class = serializers.JoinSerializer
    owners = {"source": "table__source", "table": "table"}
    search_fields = ["table__name", "target__name"]


class Metrics(CuratedViewSet):
    """Figures with one agreed definition, from which certified answers are made."""

    serializer_class = serializer_for(resources.METRIC, serializers.FigureSerializer)
    owners = {"source": "source", "table": "table", "kind": "kind"}


class Dimensions(CuratedViewSet):
    """What metrics are grouped and filtered by."""

    serializer_class = serializer_for(resources.DIMENSION)
    owners = {"source": "table__source", "table": "table"}


class ValueNames(CuratedViewSet):
    """What people call a dimension's values."""

    serializer_class = serializers.ValueNameSerializer
    owners = {"source": "dimension__table__source", "dimension": "dimension"}
    search_fields = ["value"]


class StandingInstructions(CuratedViewSet):
    """What the model is told in every question on a source. A source has at most one text."""

    serializer_class = serializer_for(resources.INSTRUCTIONS)
    owners = {"source": "source"}


class AnalyticPaths(CuratedViewSet):
    """Friendly names for tables. Making one the default takes that from the one that was."""

    serializer_class = serializer_for(resources.PATH)
    owners = {"source": "table__source", "table": "table"}


class EntityKinds(CuratedViewSet):
    """What a source's entities are called, such as game."""

    serializer_class = serializer_for(resources.ENTITY_KIND)
    owners = {"source": "source"}


class Entities(CuratedViewSet):
    """Things that each have their own tables."""

    serializer_class = serializer_for(resources.ENTITY)
    owners = {"source": "kind__source", "kind": "kind"}
    search_fields = ["name", "key"]


class EntityTables(CuratedViewSet):
    """An entity's table for each logical role."""

    serializer_class = serializers.EntityTableSerializer
    owners = {"source": "table__source", "entity": "entity"}
    search_fields = ["role"]


class RoleMetricSerializer(serializers.FigureSerializer):
    date_column = CharField(source="role_date_column", required=False, allow_blank=True, max_length=255)

    class Meta:
        model = Metric
        fields = [name.removeprefix("role_") for name in resources.ROLE_METRIC.rest_fields]
        extra_kwargs = {name: {"required": True, "allow_null": False} for name in ("kind", "role", "aggregate")}


class RoleMetrics(CuratedViewSet):
    """The metrics that are defined once for every entity of a kind. `metrics` has them too, with more fields."""

    serializer_class = RoleMetricSerializer
    owners = {"source": "source", "kind": "kind"}

    def get_queryset(self) -> QuerySet[Metric]:
        return super().get_queryset().exclude(kind=None)

    def get_object(self) -> Metric:
        """An id from before they were folded into the other metrics still finds its metric."""
        folded = self.get_queryset().filter(role_metric_id=int(self.kwargs["pk"])).first()
        return folded or super().get_object()


class CalendarSerializer(CuratedSerializer):
    class Meta:
        model = Calendar
        fields = ["fiscal_year_start", "week_start"]


class WorkspaceCalendar(ActorView, generics.RetrieveUpdateAPIView[Calendar]):
    """The first month of the fiscal year (January is 1) and the first day of the week (Monday is 1). For admins."""

    serializer_class = CalendarSerializer

    def get_object(self) -> Calendar:
        require_role(self.actor, Role.ADMIN)
        return Calendar.current()


class Grants(CuratedViewSet):
    """Each lets a group, or one user, read a table or a whole source. Admins only."""

    serializer_class = serializers.GrantSerializer
    owners = {name: name for name in ("source", "table", "group", "user")}
    search_fields = ["group__name", "user__username", "table__name"]


class Users(CuratedViewSet):
    """Accounts. Admins only."""

    serializer_class = serializers.UserSerializer
    owners = {"group": "groups"}
    search_fields = ["username", "email"]

    @extend_schema(request=None, responses=serializers.InvitationSerializer)
    @action(detail=True, methods=["post"])
    def invitation(self, request: Request, pk: str) -> Response:
        """Make a one-time link at which the user sets a password."""
        return Response({"link": absolute_url(request, invitation_path(self.actor, self.get_object()))})


class Groups(CuratedViewSet):
    """Sets of users that hold grants together. Admins only."""

    serializer_class = serializers.GroupSerializer


class ChatModels(CuratedViewSet):
    """Language models. The enabled one of lowest priority answers. Admins only."""

    serializer_class = serializers.ChatModelSerializer

    @extend_schema(request=None, responses=serializers.TestedSerializer)
    @action(detail=True, methods=["post"])
    def test(self, request: Request, pk: str) -> Response:
        """Send the model a short request."""
        return Response({"message": check_model(self.actor, self.get_object())})
