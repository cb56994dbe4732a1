"""Quality scores for everyone, and rules and runs for stewards."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers

from governance.workbench import quality
from governance.workbench.models.quality import QualityRule, Status
from governance.workbench.quality.resources import QUALITY_RULE
from portal.api.curated.base import CuratedSerializer, CuratedViewSet
from portal.api.jobs import JobSerializer
from portal.api.routes import Call, Routes
from portal.api.serializers import Body

api = Routes("quality")


class QualityRuleSerializer(CuratedSerializer):
    owner = serializers.CharField(source="owner.username", read_only=True, allow_null=True)

    class Meta:
        model = QualityRule
        fields = QUALITY_RULE.rest_fields
        validators: list[Any] = []  # the service finds duplicates


@extend_schema(tags=api.tags)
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


@api.get("quality", query=QualityFilterSerializer, lists=QualityScoreSerializer)
def scores(call: Call) -> list[quality.TableReport]:
    """List the tables with rules that the caller may see, worst first."""
    page = call.page(quality.reports_for(call.actor, **call.query))
    quality.add_trends(page)
    return page


@api.post("quality/run", body=QualityRunSerializer, returns=JobSerializer, status=202)
def run(call: Call) -> object:
    """Check a source's rules now. The answer is the run that is under way, or else a new one."""
    return quality.run_checks(call.actor, **call.body)
