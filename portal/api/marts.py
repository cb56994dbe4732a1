"""Data marts: making, refreshing and sharing them. They are queried like any table, in the source `@marts`."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, status
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from governance.actors import Actor, EntryPoint
from governance.workbench import marts, pipelines
from governance.workbench.models.marts import Cause
from portal.api.jobs import JobSerializer
from portal.api.serializers import Body
from portal.http.context import actor_of

TAGS = ["marts"]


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


class MartsView(GenericAPIView[Any]):
    serializer_class = MartSerializer

    @property
    def actor(self) -> Actor:
        return actor_of(self.request, EntryPoint.REST)

    def shown(self, pk: int, code: int = status.HTTP_200_OK) -> Response:
        return Response(MartSerializer(marts.show(self.actor, pk)).data, code)


@extend_schema(tags=TAGS)
class Marts(MartsView):
    @extend_schema(operation_id="marts_list", responses=MartSerializer(many=True))
    def get(self, request: Request) -> Response:
        page = self.paginate_queryset(marts.visible(self.actor)) or []
        return self.get_paginated_response(MartSerializer(marts.describe(self.actor, page), many=True).data)

    @extend_schema(request=NewMartSerializer, responses={status.HTTP_201_CREATED: MartSerializer})
    def post(self, request: Request) -> Response:
        """Make a private mart, and start its first build."""
        mart = marts.create_mart(self.actor, **NewMartSerializer.read(request.data))
        return self.shown(mart.pk, status.HTTP_201_CREATED)


@extend_schema(tags=TAGS)
class OneMart(MartsView):
    def get(self, request: Request, mart_id: int) -> Response:
        return self.shown(mart_id)

    @extend_schema(request=MartChangeSerializer)
    def patch(self, request: Request, mart_id: int) -> Response:
        """New SQL closes the mart until it is rebuilt, and makes it private."""
        marts.change_mart(self.actor, mart_id, **MartChangeSerializer.read(request.data))
        return self.shown(mart_id)

    def delete(self, request: Request, mart_id: int) -> Response:
        marts.delete_mart(self.actor, mart_id)
        return Response(status=status.HTTP_204_NO_CONTENT)


@extend_schema(tags=TAGS)
class Refresh(MartsView):
    @extend_schema(request=MartRefreshSerializer, responses={status.HTTP_202_ACCEPTED: JobSerializer})
    def post(self, request: Request, mart_id: int) -> Response:
        job = marts.refresh_mart(self.actor, mart_id, **MartRefreshSerializer.read(request.data))
        return Response(JobSerializer(job, context={"request": request}).data, status.HTTP_202_ACCEPTED)


@extend_schema(tags=TAGS)
class Sharing(MartsView):
    @extend_schema(responses=MartReadersSerializer)
    def get(self, request: Request, mart_id: int) -> Response:
        """Its approved readers. For its owner and the stewards of its source."""
        return Response(marts.readers(self.actor, mart_id))

    @extend_schema(request=MartSharingSerializer, responses={status.HTTP_202_ACCEPTED: MartSharingAskedSerializer})
    def post(self, request: Request, mart_id: int) -> Response:
        """Ask a steward to make these its readers."""
        asked = marts.request_sharing(self.actor, mart_id, **MartSharingSerializer.read(request.data))
        return Response(MartSharingAskedSerializer(asked).data, status.HTTP_202_ACCEPTED)

    def delete(self, request: Request, mart_id: int) -> Response:
        """Make it private, at once."""
        marts.unshare(self.actor, mart_id)
        return Response(status=status.HTTP_204_NO_CONTENT)


@extend_schema(tags=TAGS)
class Notices(MartsView):
    @extend_schema(operation_id="marts_notices_list", responses=MartNoticeSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The marts that the caller has lost, or that have lost readers, and why. Newest first."""
        page = self.paginate_queryset(marts.notices_for(self.actor)) or []
        return self.get_paginated_response(MartNoticeSerializer(page, many=True).data)


@extend_schema(tags=TAGS)
class OneNotice(MartsView):
    def delete(self, request: Request, notice_id: int) -> Response:
        """Dismiss it."""
        marts.dismiss_notice(self.actor, notice_id)
        return Response(status=status.HTTP_204_NO_CONTENT)


urlpatterns = [
    path("marts/notices", Notices.as_view()),
    path("marts/notices/<int:notice_id>", OneNotice.as_view()),
    path("marts", Marts.as_view()),
    path("marts/<int:mart_id>", OneMart.as_view()),
    path("marts/<int:mart_id>/refresh", Refresh.as_view()),
    path("marts/<int:mart_id>/sharing", Sharing.as_view()),
]
