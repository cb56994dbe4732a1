"""Every error leaves the API as `{code, message}`."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core import exceptions as django_errors
from django.http import HttpRequest, JsonResponse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.openapi import AutoSchema
from rest_framework import exceptions, serializers
from rest_framework.response import Response
from rest_framework.views import exception_handler

from catalog.errors import Invalid, Refused, StewardError, TooMany
from governance import audit
from governance.actors import EntryPoint
from portal.http.context import actor_of, record_if_refusal, status_of


class ErrorSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()


class Schema(AutoSchema):
    """Adds the error body, which every call shares."""

    def _get_response_bodies(self, direction: Any = "response") -> Any:
        error = self._get_response_for_code(ErrorSerializer, "default", ["application/json"], direction)
        return {**super()._get_response_bodies(direction), "default": {**error, "description": "An error."}}


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    request = context["request"]
    if isinstance(error, django_errors.RequestDataTooBig):
        message = _("A request can have at most %(limit)d bytes.") % {"limit": settings.DATA_UPLOAD_MAX_MEMORY_SIZE}
        return Response({"code": "request_too_large", "message": message}, 413)
    if isinstance(error, django_errors.ValidationError | exceptions.ValidationError):
        error = invalid(serializers.as_serializer_error(error))
    if isinstance(error, StewardError):
        record_if_refusal(actor_of(request, EntryPoint.REST), error, path=request.path)
        headers = {"Retry-After": str(error.retry_after)} if isinstance(error, TooMany) else None
        return Response({"code": error.code, "message": error.message}, status_of(error), headers=headers)

    response = exception_handler(error, context)
    if response is not None:
        detail = response.data["detail"]
        response.data = {"code": detail.code, "message": str(detail)}
        if response.status_code == 403 and request.user.is_authenticated:
            audit.record_refusal(actor_of(request, EntryPoint.REST), Refused(str(detail)), path=request.path)
    return response


def invalid(faults: Any) -> Invalid:
    """Turn a serializer's errors into one sentence for each field."""
    return Invalid(" ".join(_sentences(faults, "")))


def _sentences(faults: Any, place: str) -> Iterator[str]:
    if isinstance(faults, dict):
        for name, inner in faults.items():
            yield from _sentences(inner, place if name == "non_field_errors" else f"{place}.{name}".lstrip("."))
    elif isinstance(faults, list):
        for inner in faults:
            yield from _sentences(inner, place)
    else:
        yield f"{place}: {faults}" if place else str(faults)


@csrf_exempt
def no_such_call(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"code": "not_found", "message": _("There is nothing at this address.")}, status=404)
