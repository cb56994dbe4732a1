from typing import Any

from drf_spectacular.openapi import AutoSchema
from rest_framework import serializers


class ErrorSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()


class Schema(AutoSchema):
    """Adds the error body, which every call shares."""

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        error = self._get_response_for_code(ErrorSerializer, "default", ["application/json"], direction)
        return {**super()._get_response_bodies(direction), "default": {**error, "description": "An error."}}
