"""Explaining why a metric changed."""

from rest_framework import serializers
from rest_framework.response import Response

from agent.nlq import attribution
from governance.access import access_of
from portal.api.curated.base import KnownFields
from portal.api.metrics import all_caveats
from portal.api.routes import Call, Routes
from portal.api.serializers import Body

api = Routes()


class ChangeQuestionSerializer(KnownFields, Body):
    metric = serializers.CharField(max_length=200)
    dimension = serializers.CharField(max_length=200)
    before_start = serializers.DateField()
    before_end = serializers.DateField(help_text="The last day included.")
    after_start = serializers.DateField()
    after_end = serializers.DateField(help_text="The last day included.")
    filters = serializers.ListField(
        child=serializers.CharField(max_length=500), max_length=100, required=False, help_text="dimension=value"
    )
    source = serializers.CharField(max_length=64, required=False, allow_blank=True)  # type: ignore[assignment]


class ChangeFiguresSerializer(Body):
    before = serializers.CharField(help_text="An exact decimal, as are the others.")
    after = serializers.CharField()
    change = serializers.CharField()


class ChangePartSerializer(ChangeFiguresSerializer):
    member = serializers.CharField(allow_null=True)
    share_percent = serializers.CharField(allow_null=True, help_text="Of the whole change.")


class ExplainedChangeSerializer(ChangeFiguresSerializer):
    change_percent = serializers.CharField(allow_null=True)
    parts = ChangePartSerializer(many=True)
    sql = serializers.CharField()
    caveats = serializers.ListField(child=serializers.CharField())


@api.post("explain-change", body=ChangeQuestionSerializer, returns=ExplainedChangeSerializer)
def explain_change(call: Call) -> Response:
    """Split a metric's change between two periods by a dimension. The parts add up exactly."""
    actor, body = call.actor, call.body
    for side in ("before", "after"):
        body[side] = attribution.Days(body.pop(f"{side}_start"), body.pop(f"{side}_end"))
    change = attribution.explain_change(actor, **body)
    caveats = [*change.caveats, *all_caveats(change.parts, access_of(actor))]
    figures = ("before", "after", "change")
    parts = [dict(zip(("member", *figures, "share_percent"), row, strict=True)) for row in change.parts.rows]
    totals = dict(zip((*figures, "change_percent"), change.totals.rows[0], strict=True))
    return Response(totals | {"parts": parts, "sql": change.parts.sql, "caveats": caveats})
