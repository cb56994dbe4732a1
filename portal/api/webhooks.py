"""The URLs that receive services' errors and Slack's clicks. Slack's signature is its only authentication."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.utils import translation
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agent.incidents.delivery import clicks
from agent.incidents.intake import formats, receiving
from agent.incidents.models import Service
from catalog.errors import Invalid, NotFound
from governance.actors import EntryPoint
from governance.identity.login_throttle import record_refused_entry
from portal.http.authentication import bearer_secret

MAX_BYTES = 1_000_000


class ErrorReportSerializer(serializers.Serializer[Any]):
    message = serializers.CharField(required=False)
    trace = serializers.CharField(required=False)
    error_type = serializers.CharField(required=False)
    event_id = serializers.CharField(required=False)


class ErrorReceiptSerializer(serializers.Serializer[Any]):
    counted = serializers.IntegerField()
    ignored = serializers.IntegerField()
    incidents = serializers.ListField(child=serializers.IntegerField())


class Webhook(APIView):
    authentication_classes = ()
    permission_classes = ()

    @extend_schema(
        tags=["incidents"],
        auth=[{"token": []}],  # type: ignore[list-item]
        parameters=[OpenApiParameter("service", description="For Sentry, which signs in place of a Bearer secret.")],
        request=ErrorReportSerializer,
        responses={202: ErrorReceiptSerializer},
    )
    def post(self, request: Request) -> Response:
        """Report errors, with the service's webhook secret. It also takes Spring Boot's logs and Sentry's webhooks."""
        body = request._request.read(MAX_BYTES + 1)
        if len(body) > MAX_BYTES:
            message = _("A request can have at most %(limit)d bytes.") % {"limit": MAX_BYTES}
            return Response({"code": "request_too_large", "message": message}, 413)
        if (service := _sender(request, body)) is None:
            return _refusal(request)
        records = formats.records_in(body)
        if resource := request.headers.get("Sentry-Hook-Resource"):
            reports = formats.sentry_reports_in(resource, records)
        else:
            reports = formats.reports_in(records)
        try:
            counted, incidents = receiving.receive(service, reports)
        except NotFound:  # deleted this very moment
            return _refusal(request)
        return Response({"counted": counted, "ignored": len(records) - counted, "incidents": incidents}, 202)


def _sender(request: Request, body: bytes) -> Service | None:
    if secret := bearer_secret(request.headers.get("Authorization", "")):
        return receiving.service_with_secret(secret)
    signature = request.headers.get("Sentry-Hook-Signature", "")
    return receiving.service_that_signed(request.query_params.get("service", ""), body, signature)


def _refusal(request: Request) -> Response:
    record_refused_entry(EntryPoint.WEBHOOK, "bad_secret", request.META.get("REMOTE_ADDR", ""))
    message = _(
        "Send the service's webhook secret as a Bearer token. For Sentry, add ?service=NAME to the address and "
        "enter its client secret on the service's page."
    )
    return Response({"code": "bad_secret", "message": message}, 401, headers={"WWW-Authenticate": "Bearer"})


@csrf_exempt
@require_POST
def interaction(request: HttpRequest) -> HttpResponse:
    timestamp, signature = (request.headers.get(f"X-Slack-{name}", "") for name in ("Request-Timestamp", "Signature"))
    services = clicks.signers(request.body, timestamp, signature) if len(timestamp) < 20 else []
    if not services:
        record_refused_entry(EntryPoint.SLACK, "bad_signature", request.META.get("REMOTE_ADDR", ""))
        message = _("The signature is wrong or too old. Check the service's signing secret and the server's clock.")
        return JsonResponse({"code": "bad_signature", "message": message}, status=401)
    try:
        with translation.override(settings.LANGUAGE_CODE):
            clicks.handle_click(services, request.body)
    except Invalid as error:
        return JsonResponse({"code": error.code, "message": error.message}, status=400)
    return HttpResponse()


urlpatterns = [path("webhook/error", Webhook.as_view(), name="error-webhook"), path("slack/interactions", interaction)]
