"""Explaining why a metric changed."""

from django.utils import timezone, translation
from rest_framework import serializers
from rest_framework.response import Response

from agent.nlq.changes.answers import Explanation
from agent.nlq.changes.attribution import ChangeRequest, explain_request
from agent.nlq.language import language_named
from agent.tool_registry import ToolContext
from governance.access import access_of
from portal.api.curated.base import KnownFields
from portal.api.metrics import all_caveats
from portal.api.routes import Call, Routes
from portal.api.serializers import Body

api = Routes()


class ChangeQuestionSerializer(KnownFields, Body):
    metric = serializers.CharField(max_length=200)
    dimension = serializers.CharField(
        max_length=200, required=False, help_text="By default, the one that explains most."
    )
    period = serializers.CharField(max_length=200, required=False, help_text="In place of the after dates: last month.")
    before_start = serializers.DateField(required=False, help_text="By default, the period before the other.")
    before_end = serializers.DateField(required=False, help_text="The last day included.")
    after_start = serializers.DateField(required=False, help_text="By default, the last whole month with data.")
    after_end = serializers.DateField(required=False, help_text="The last day included.")
    filters = serializers.ListField(
        child=serializers.CharField(max_length=500), max_length=100, required=False, help_text="dimension=value"
    )
    source = serializers.CharField(max_length=64, required=False, allow_blank=True)  # type: ignore[assignment]


class ChangeFiguresSerializer(Body):
    before = serializers.CharField(allow_null=True, help_text="An exact decimal, as are the others.")
    after = serializers.CharField(allow_null=True)
    change = serializers.CharField(allow_null=True)


class ChangePartSerializer(ChangeFiguresSerializer):
    member = serializers.CharField(allow_null=True)
    share_percent = serializers.CharField(allow_null=True, help_text="Of the whole change.")
    rate = serializers.CharField(required=False, help_text="Of a ratio: what comes from the member's own ratio.")
    mix = serializers.CharField(required=False, help_text="Of a ratio: what comes from the shift in its weight.")


class RankedDimensionSerializer(Body):
    dimension = serializers.CharField()
    members = serializers.ListField(child=serializers.CharField(allow_null=True), help_text="Those that stand out.")
    concentration = serializers.IntegerField()


class ExplainedChangeSerializer(ChangeFiguresSerializer):
    change_percent = serializers.CharField(allow_null=True)
    parts = ChangePartSerializer(many=True, help_text="By the first of the dimensions.")
    dimensions = RankedDimensionSerializer(many=True, help_text="Those that were tried, the best first.")
    text = serializers.CharField(help_text="The answer in Markdown, with the periods that were compared.")
    sql = serializers.CharField()
    caveats = serializers.ListField(child=serializers.CharField())


@api.post("explain-change", body=ChangeQuestionSerializer, returns=ExplainedChangeSerializer)
def explain_change(call: Call) -> Response:
    """Split a metric's change between two periods by a dimension. The parts add up exactly."""
    access = access_of(call.actor)
    change = explain_request(ToolContext(call.actor, access), ChangeRequest(**call.body))
    explanation = Explanation(change, language_named(translation.get_language()), timezone.localdate())
    first, *others = explanation.results()
    figures = ("before", "after", "change")
    names = ("member", *figures, "share_percent", "rate", "mix")
    return Response(
        dict(zip((*figures, "change_percent"), explanation.totals(), strict=True))
        | {
            "parts": [dict(zip(names, row, strict=False)) for row in others[0].rows] if change.breakdowns else [],
            "dimensions": [
                {"dimension": each.name, "members": [p.label for p in split.movers], "concentration": split.score}
                for each, split, _found in change.breakdowns
            ],
            "text": explanation.text(),
            "sql": first.sql,
            "caveats": [*explanation.caveats(), *all_caveats(first, access)],
        }
    )
