"""Where Slack sends clicks. Its signature is the only authentication."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.utils import translation
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from agent.incidents.delivery import clicks
from catalog.errors import Invalid
from governance import logins
from governance.actors import Door


@csrf_exempt
@require_POST
def interaction(request: HttpRequest) -> HttpResponse:
    timestamp, signature = (request.headers.get(f"X-Slack-{name}", "") for name in ("Request-Timestamp", "Signature"))
    services = clicks.signers(request.body, timestamp, signature) if len(timestamp) < 20 else []
    if not services:
        logins.record_refused_entry(Door.SLACK, "bad_signature", request.META.get("REMOTE_ADDR", ""))
        message = _("The signature is wrong or too old. Check the service's signing secret and the server's clock.")
        return JsonResponse({"code": "bad_signature", "message": message}, status=401)
    try:
        with translation.override(settings.LANGUAGE_CODE):
            clicks.handle_click(services, request.body)
    except Invalid as error:
        return JsonResponse({"code": error.code, "message": error.message}, status=400)
    return HttpResponse()


urlpatterns = [path("slack/interactions", interaction)]
