"""The MCP page: how to connect, who has, and what they call."""

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import path
from django.utils.translation import gettext as _

from agent.mcp import telling, usage
from catalog.errors import Refused
from portal.admin.base import actor
from portal.mcp.snippets import snippets

ROWS = 50


def mcp_clients(request: HttpRequest) -> HttpResponse:
    viewer = actor(request)
    try:
        clients = usage.list_clients(viewer)
    except Refused as error:
        raise PermissionDenied from error
    context = {
        "title": _("MCP clients"),
        "snippets": snippets(request),
        "ceiling": telling.ceiling().label,
        "page": Paginator(clients, ROWS).get_page(request.GET.get("page")),
        "days": usage.DAYS,
        "usage": [
            (_("Busiest users"), _("User"), usage.count_calls(viewer, "user__username")[:ROWS]),
            (_("Busiest tools"), _("Tool"), usage.count_calls(viewer, "tool")[:ROWS]),
        ],
    }
    return TemplateResponse(request, "admin/steward/mcp_clients.html", admin.site.each_context(request) | context)


urlpatterns = [path("admin/mcp/", admin.site.admin_view(mcp_clients), name="mcp_clients")]
