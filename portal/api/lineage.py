"""Lineage, schema changes, and the review of what they broke."""

from typing import Any

from rest_framework import serializers

from governance.workbench.lineage import lineage_of
from governance.workbench.models.changes import SchemaChange
from governance.workbench.schema_changes import Decision, Viewer, review
from portal.api.routes import Call, Routes
from portal.api.serializers import Body, validated

api = Routes("lineage")
Text = serializers.CharField


class LineageQuery(Body):
    source: Any = Text()
    table = Text(required=False, help_text="Leave it out for the whole source.")
    column = Text(required=False)


class LineageNodeSerializer(serializers.Serializer[Any]):
    id = Text()
    kind = Text(help_text="table, view, column, mart, metric, saved_query or example.")
    name = Text()
    source: Any = Text(help_text="Of a table or a column.")
    link = Text()
    owner = Text(help_text="Of a mart.")
    broken = serializers.BooleanField(help_text="A mart that a schema change broke.")


class LineageEdgeSerializer(serializers.Serializer[Any]):
    start = Text(source="start.id")
    end = Text(source="end.id")
    relation = Text(help_text="feeds if values reach the end; uses if they only filter, join, order or count its rows.")
    feeds = serializers.ListField(child=Text(), help_text="The columns of a table that do the first.")
    uses = serializers.ListField(child=Text(), help_text="Those that do only the second.")


class LineageSerializer(serializers.Serializer[Any]):
    focus = Text(source="focus.id", allow_null=True)
    nodes = LineageNodeSerializer(many=True)
    upstream = LineageEdgeSerializer(many=True)
    downstream = LineageEdgeSerializer(many=True)
    truncated = serializers.BooleanField()
    private = serializers.IntegerField(help_text="For its stewards: other people's marts and saved queries on it.")


class BrokenSerializer(serializers.Serializer[Any]):
    kind = Text()
    id = serializers.IntegerField()
    name = Text()
    owner = Text(help_text="Of a mart or a saved query.")
    state = Text(help_text="open, restored, retired or reviewed.")
    suspended = serializers.BooleanField()
    reviewed_by = Text()
    reviewed_at = serializers.DateTimeField(allow_null=True)
    link = Text()
    changes = serializers.SerializerMethodField(help_text="The ids of those that broke it.")

    def get_changes(self, broken: Any) -> list[int]:
        return [change.pk for change in broken.causes]


class SchemaChangeSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="change.pk")
    at = serializers.DateTimeField(source="change.at")
    kind = Text(source="change.kind", help_text=", ".join(SchemaChange.Kind.values))
    source: Any = Text(source="change.table.source.name")
    table = Text(source="change.table.short_name")
    column = Text(source="change.column.name", allow_null=True)
    old_type = Text(source="change.old_type")
    new_type = Text(source="change.new_type")
    reason = Text(source="change.reason", help_text="Why a check failed.")
    breaks = BrokenSerializer(many=True)
    others = serializers.IntegerField(help_text="For its stewards: broken things that they may not know by name.")


class SchemaChangeQuery(serializers.Serializer[Any]):
    source: Any = Text(default="", help_text="Its name.")


class BreakageDecisionSerializer(Body):
    decision = serializers.ChoiceField(Decision.values, help_text="dismiss is for what was not taken out of use.")


@api.get("lineage", query=LineageQuery, returns=LineageSerializer)
def lineage(call: Call) -> object:
    """What a table or a column is made from and what is made from it, within the caller's grants."""
    return lineage_of(call.actor, **_query(call))


@api.get("schema-changes", query=SchemaChangeQuery, lists=SchemaChangeSerializer)
def changes(call: Call) -> object:
    """What syncs found to have changed, newest first, with what each change broke."""
    viewer = Viewer(call.actor)
    return viewer.impacts(call.page(viewer.changes(_query(call)["source"])))


@api.get("breakages", query=SchemaChangeQuery, lists=BrokenSerializer)
def breakages(call: Call) -> object:
    """The broken things that wait for the caller's review."""
    viewer = Viewer(call.actor)
    return viewer.waiting(call.page(viewer.unreviewed(_query(call)["source"])))


@api.post("breakages/<slug:kind>/<int:pk>/review", body=BreakageDecisionSerializer)
def decide(call: Call, kind: str, pk: int) -> None:
    """Restore a suspended thing, which validates it again, or retire it."""
    review(call.actor, kind, pk, **call.body)


def _query(call: Call) -> dict[str, Any]:
    """Unlike `call.query`, this refuses an empty name, which would otherwise read as "all of them"."""
    return validated(call.query_serializer, call.request.query_params.dict())
