"""Retention rules."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from governance import retention
from governance.actors import Door
from portal.api.pagination import page_of
from portal.api.serializers import Body
from portal.doors import actor_of


class RetentionSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(source="target.name")
    days = serializers.IntegerField(allow_null=True, help_text="Null: kept for ever.")
    floor = serializers.IntegerField(source="target.floor", help_text="The fewest days that can be set.")
    older_than = serializers.DateTimeField(allow_null=True)
    due = serializers.IntegerField(allow_null=True, help_text="How many a run would remove now. For admins.")


class RetentionDays(Body):
    days = serializers.IntegerField()


class RetentionRules(GenericAPIView[Any]):
    @extend_schema(tags=["retention"], responses=RetentionSerializer(many=True))
    def get(self, request: Request) -> Response:
        policies = retention.list_policies(actor_of(request, Door.REST))
        return page_of(self, policies, RetentionSerializer)


@extend_schema(tags=["retention"])
class OneRule(APIView):
    @extend_schema(request=RetentionDays, responses=RetentionSerializer)
    def put(self, request: Request, kind: str) -> Response:
        """Nothing is removed until the retention pipeline runs. A new rule schedules it daily."""
        policy = retention.set_rule(actor_of(request, Door.REST), kind, **RetentionDays.read(request.data))
        return Response(RetentionSerializer(policy).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, kind: str) -> Response:
        retention.set_rule(actor_of(request, Door.REST), kind, None)
        return Response(status=204)


@extend_schema(tags=["retention"], parameters=[RetentionDays], responses=RetentionSerializer)
@api_view(["GET"])
def preview(request: Request, kind: str) -> Response:
    """What such a rule would remove now."""
    policy = retention.preview(actor_of(request, Door.REST), kind, **RetentionDays.read(request.query_params))
    return Response(RetentionSerializer(policy).data)


urlpatterns = [
    path("retention", RetentionRules.as_view()),
    path("retention/<slug:kind>", OneRule.as_view()),
    path("retention/<slug:kind>/preview", preview),
]
