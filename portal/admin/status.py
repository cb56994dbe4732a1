"""The status page."""

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import path
from django.utils.translation import gettext as _

from catalog.errors import Refused
from portal.admin.base import actor
from portal.status import State, status


def status_page(request: HttpRequest) -> HttpResponse:
    try:
        parts = status(actor(request))
    except Refused as error:
        raise PermissionDenied from error
    context = {"title": _("Status"), "parts": parts, "down": sum(part.state == State.DOWN for part in parts)}
    return TemplateResponse(request, "admin/steward/status.html", admin.site.each_context(request) | context)


urlpatterns = [path("admin/status/", admin.site.admin_view(status_page), name="status")]
