"""Quality scores for everyone, and rules and runs for stewards."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from governance.actors import EntryPoint
from governance.workbench import quality
from governance.workbench.models.quality import QualityRule, Status
from portal.api.curated.base import CuratedSerializer, CuratedViewSet
from portal.api.jobs import JobSerializer
from portal.api.serializers import Body
from portal.http.context import actor_of

TAGS = ["quality"]


class QualityRuleSerializer(CuratedSerializer):
    owner = serializers.CharField(source="owner.username", read_only=True, allow_null=True)

    class Meta:
        model = QualityRule
        fields = ["id", "column", "kind", *QualityRule.SETTINGS, "owner"]
        validators: list[Any] = []  # the service finds duplicates


@extend_schema(tags=TAGS)
class QualityRules(CuratedViewSet):
    """What a column's data should keep to. A rule runs under the grants of whoever last changed it."""

    serializer_class = QualityRuleSerializer
    owners = {"source": "column__table__source", "table": "column__table", "column": "column"}
    search_fields = ["column__name", "column__table__name"]

    def get_queryset(self) -> Any:
        return super().get_queryset().select_related("owner")


class QualityFindingSerializer(Body):
    id = serializers.IntegerField()
    column = serializers.CharField()
    kind = serializers.ChoiceField(QualityRule.Kind.choices)
    status = serializers.ChoiceField(Status.choices)
    reason = serializers.CharField(help_text="Why it could not be checked, or checked again since it failed.")
    detailed = serializers.BooleanField(help_text="False under a row filter or a mask: the rest is then empty.")
    expects = serializers.CharField()
    checked_at = serializers.DateTimeField(allow_null=True)
    rows = serializers.IntegerField(allow_null=True)
    failing_rows = serializers.IntegerField(allow_null=True)
    newest = serializers.CharField()


class QualityPointSerializer(Body):
    at = serializers.DateTimeField()
    percent = serializers.FloatField()


class QualityScoreSerializer(Body):
    source = serializers.CharField()  # type: ignore[assignment]
    table = serializers.CharField()
    status = serializers.ChoiceField(Status.choices)
    percent = serializers.FloatField(allow_null=True)
    trend = QualityPointSerializer(many=True)
    rules = QualityFindingSerializer(many=True)


class QualityRunSerializer(Body):
    source = serializers.CharField(max_length=64)  # type: ignore[assignment]


class QualityFilterSerializer(Body):
    source = serializers.CharField(max_length=64, required=False)  # type: ignore[assignment]
    table = serializers.CharField(max_length=511, required=False)


class QualityScores(GenericAPIView[Any]):
    @extend_schema(tags=TAGS, parameters=[QualityFilterSerializer], responses=QualityScoreSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the tables with rules that the caller may see, worst first."""
        wanted = QualityFilterSerializer.read(request.query_params)
        page: Any = self.paginate_queryset(quality.reports_for(actor_of(request, EntryPoint.REST), **wanted))  # type: ignore[arg-type]
        quality.add_trends(page)
        return self.get_paginated_response(QualityScoreSerializer(page, many=True).data)


@extend_schema(tags=TAGS, request=QualityRunSerializer, responses={202: JobSerializer})
@api_view(["POST"])
def run(request: Request) -> Response:
    """Check a source's rules now. The answer is the run that is under way, or else a new one."""
    job = quality.run_checks(actor_of(request, EntryPoint.REST), **QualityRunSerializer.read(request.data))
    return Response(JobSerializer(job, context={"request": request}).data, 202)


router = SimpleRouter(trailing_slash=False)
router.register("quality-rules", QualityRules, basename="quality-rules")
urlpatterns = [path("quality", QualityScores.as_view()), path("quality/run", run), *router.urls]
