"""How to draw a result."""

from rest_framework import serializers

from governance.charts.drawing import Drawing, draw
from governance.charts.fields import Rows
from governance.charts.spec import Chart, ChartType
from portal.api.routes import Call, Routes
from portal.api.serializers import Body, parsed

api = Routes("charts")


class ChartSerializer(Body):
    chart = serializers.DictField(
        required=False, allow_null=True, help_text="Any of type, x, series, y, limit and zero. Null is automatic."
    )


class DrawSerializer(ChartSerializer):
    result = serializers.DictField(help_text="A result with its columns and rows, as another call gave it.")


class DrawingSerializer(Body):
    type = serializers.ChoiceField([kind.value for kind in ChartType])
    vega = serializers.JSONField(allow_null=True, help_text="A Vega spec that holds its data.")
    pivot = serializers.JSONField(allow_null=True, help_text="The cells of a pivot table.")
    notes = serializers.ListField(child=serializers.CharField())
    unfit = serializers.CharField(help_text="Why the chart that was asked for gave way to another, if it did.")
    columns = serializers.JSONField(help_text="Each one's name and role: time, dimension or measure.")
    chosen = serializers.JSONField(help_text="The positions of the columns that are drawn as x, series and y.")


@api.post("charts", body=DrawSerializer, returns=DrawingSerializer)
def draw_chart(call: Call) -> Drawing:
    """Choose a chart for a result, and say how to draw it. This runs no query and stores nothing."""
    return draw(parsed(Rows, call.body["result"]), Chart.parse(call.body.get("chart")))
