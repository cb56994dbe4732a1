"""The status page's facts."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from governance.actors import Door
from portal.doors import actor_of
from portal.status import Kind, State, status


class PartSerializer(serializers.Serializer[object]):
    part_of = serializers.ChoiceField(Kind.choices, source="kind")
    name = serializers.CharField()
    health = serializers.ChoiceField(State.choices, source="state")
    detail = serializers.CharField()


class InstallationSerializer(serializers.Serializer[object]):
    parts = PartSerializer(many=True)


@extend_schema(tags=["oversight"], responses=InstallationSerializer)
@api_view(["GET"])
def installation_status(request: Request) -> Response:
    """Whether storage, processes, models and sources work. For admins. It waits four seconds at most for them."""
    return Response(InstallationSerializer({"parts": status(actor_of(request, Door.REST))}).data)


urlpatterns = [path("status", installation_status)]
