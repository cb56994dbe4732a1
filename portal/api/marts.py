"""Data marts: making, refreshing and sharing them. They are queried like any table, in the source `@marts`."""

from typing import Any

from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.response import Response

from catalog.fields import Level
from governance.workbench import marts, pipelines
from governance.workbench.marts import uploads
from governance.workbench.marts.selectors import MartView
from governance.workbench.models.marts import Cause, ColumnType
from portal.api.jobs import JobSerializer
from portal.api.routes import Call, Routes
from portal.api.serializers import Body
from portal.http.uploads import ENCODINGS
from portal.transfer.sheets.columns import read_upload

api = Routes("marts")


def _names(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(max_length=255), max_length=100, **options)


class MartColumnSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    type = serializers.CharField(source="kind")
    personal = serializers.BooleanField(source="personal_mask")
    note = serializers.CharField(source="description", help_text="How it differs from the source's column.")


class MartDefinitionSerializer(serializers.Serializer[Any]):
    source = serializers.CharField(source="source.name")  # type: ignore[assignment]
    sql = serializers.CharField()
    key_columns = _names()
    change_column = serializers.CharField()


class MartSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    name = serializers.CharField()
    description = serializers.CharField()
    owner = serializers.CharField()
    level = serializers.IntegerField()
    state = serializers.CharField(help_text="unbuilt, open or closed.")
    closed_because = serializers.CharField(help_text="Empty unless it is closed.")
    shared = serializers.BooleanField()
    incremental = serializers.BooleanField()
    uploaded = serializers.BooleanField()
    refreshed_at = serializers.DateTimeField(allow_null=True)
    columns = MartColumnSerializer(many=True, help_text="Empty unless the caller can query it now.")
    masks = serializers.DictField(
        child=serializers.CharField(), help_text="The columns masked for the caller: full, partial or some_rows."
    )
    rows = serializers.IntegerField(allow_null=True)
    watermark = serializers.JSONField(allow_null=True)
    lag_seconds = serializers.IntegerField(allow_null=True)
    definition = MartDefinitionSerializer(allow_null=True, help_text="For its owner and the stewards of its source.")
    pipeline = serializers.CharField(source="pipeline.id", allow_null=True)
    schedule = serializers.CharField(source="pipeline.when", allow_null=True)
    last_run_status = serializers.CharField(source="pipeline.last_run.status", allow_null=True)


class MartChangeSerializer(Body):
    sql = serializers.CharField(required=False)
    description = serializers.CharField(required=False, allow_blank=True)
    schedule = serializers.CharField(required=False, allow_blank=True, max_length=pipelines.MAX_CHARS)
    key_columns = _names(required=False)
    change_column = serializers.CharField(required=False, allow_blank=True)


class NewMartSerializer(MartChangeSerializer):
    name = serializers.CharField()
    source = serializers.CharField(max_length=64)  # type: ignore[assignment]
    sql = serializers.CharField()


class MartRefreshSerializer(Body):
    full = serializers.BooleanField(required=False, help_text="Write every row, even if the mart is incremental.")


class MartReadersSerializer(Body):
    groups = _names(required=False)
    users = _names(required=False)
    reveal = _names(required=False, help_text="Personal columns that readers see unmasked.")


class MartSharingSerializer(MartReadersSerializer):
    reason = serializers.CharField(required=False, allow_blank=True)


class MartSharingAskedSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(help_text="The approval request's.")
    status = serializers.CharField()


class MartNoticeSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    mart_id = serializers.IntegerField()
    mart_name = serializers.CharField()
    cause = serializers.CharField(help_text=", ".join(Cause.values))
    text = serializers.CharField(source="*")
    by = serializers.CharField(help_text="Who deleted it or made it private.")
    at = serializers.DateTimeField()


class UploadSerializer(Body):
    file = serializers.FileField(help_text="CSV or XLSX.")
    name = serializers.CharField(required=False, help_text="The table's. The default is the file's.")
    source = serializers.CharField(required=False, max_length=64, help_text="Needed if the caller has several.")  # type: ignore[assignment]
    level = serializers.ChoiceField(Level.choices, required=False)
    encoding = serializers.ChoiceField(list(ENCODINGS), required=False)
    worksheet = serializers.IntegerField(required=False, min_value=1)
    decimal_mark = serializers.ChoiceField([".", ","], required=False)
    date_order = serializers.ChoiceField(["dmy", "mdy"], required=False)
    types = serializers.JSONField(required=False, help_text=f"By column name: {', '.join(ColumnType.values)}.")

    def validate_types(self, given: object) -> object:
        return serializers.DictField(child=serializers.ChoiceField(ColumnType.values)).run_validation(given)


class UploadColumnSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    type = serializers.CharField()


class UploadPreviewSerializer(serializers.Serializer[Any]):
    columns = UploadColumnSerializer(many=True)
    first_rows = serializers.ListField(child=serializers.ListField(child=serializers.CharField(allow_null=True)))
    rows = serializers.IntegerField(source="count")
    small = serializers.BooleanField(help_text="Whether it can be used together with the source's tables.")
    notes = serializers.ListField(child=serializers.CharField())
    problems = serializers.ListField(child=serializers.CharField(), help_text="It cannot be saved while it has any.")


class UploadedSerializer(serializers.Serializer[Any]):
    mart = MartSerializer()
    contents = UploadPreviewSerializer()


MULTIPART = {"parser_classes": [MultiPartParser]}


@api.post("uploads/preview", body=UploadSerializer, returns=UploadPreviewSerializer, view=MULTIPART)
def preview_upload(call: Call) -> uploads.Contents:
    """How a spreadsheet would be read. Nothing is stored."""
    return read_upload(call.actor, **{key: call.body[key] for key in call.body.keys() - {"source", "level"}})[1]


@api.post("uploads", body=UploadSerializer, returns=UploadedSerializer, status=202, view=MULTIPART)
def upload(call: Call) -> object:
    """Save a spreadsheet as a private mart, and start its build. It replaces the caller's upload of that name."""
    placed = {key: call.body.pop(key) for key in call.body.keys() & {"source", "level"}}
    name, contents = read_upload(call.actor, **call.body)
    mart = uploads.save_upload(call.actor, name, contents, **placed)
    return {"mart": marts.show(call.actor, mart.pk), "contents": contents}


@api.get("marts", lists=MartSerializer)
def list_marts(call: Call) -> list[MartView]:
    return marts.describe(call.actor, call.page(marts.visible(call.actor)))


@api.post("marts", body=NewMartSerializer, returns=MartSerializer, status=201)
def create_mart(call: Call) -> MartView:
    """Make a private mart, and start its first build."""
    return marts.show(call.actor, marts.create_mart(call.actor, **call.body).pk)


@api.get("marts/<int:mart_id>", returns=MartSerializer)
def get_mart(call: Call, mart_id: int) -> MartView:
    return marts.show(call.actor, mart_id)


@api.patch("marts/<int:mart_id>", body=MartChangeSerializer, returns=MartSerializer)
def change_mart(call: Call, mart_id: int) -> MartView:
    """New SQL closes the mart until it is rebuilt, and makes it private."""
    marts.change_mart(call.actor, mart_id, **call.body)
    return marts.show(call.actor, mart_id)


@api.delete("marts/<int:mart_id>")
def delete_mart(call: Call, mart_id: int) -> None:
    marts.delete_mart(call.actor, mart_id)


@api.post("marts/<int:mart_id>/refresh", body=MartRefreshSerializer, returns=JobSerializer, status=202)
def refresh(call: Call, mart_id: int) -> object:
    return marts.refresh_mart(call.actor, mart_id, **call.body)


@api.get("marts/<int:mart_id>/sharing", returns=MartReadersSerializer)
def readers(call: Call, mart_id: int) -> Response:
    """Its approved readers. For its owner and the stewards of its source."""
    return Response(marts.readers(call.actor, mart_id))


@api.post("marts/<int:mart_id>/sharing", body=MartSharingSerializer, returns=MartSharingAskedSerializer, status=202)
def request_sharing(call: Call, mart_id: int) -> object:
    """Ask a steward to make these its readers."""
    return marts.request_sharing(call.actor, mart_id, **call.body)


@api.delete("marts/<int:mart_id>/sharing")
def unshare(call: Call, mart_id: int) -> None:
    """Make it private, at once."""
    marts.unshare(call.actor, mart_id)


@api.get("marts/notices", lists=MartNoticeSerializer)
def list_notices(call: Call) -> list[Any]:
    """The marts that the caller has lost, or that have lost readers, and why. Newest first."""
    return call.page(marts.notices_for(call.actor))


@api.delete("marts/notices/<int:notice_id>")
def dismiss_notice(call: Call, notice_id: int) -> None:
    """Dismiss it."""
    marts.dismiss_notice(call.actor, notice_id)
