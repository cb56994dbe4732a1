"""The status page and the MCP page."""

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext as _

from agent import mcp
from agent.routes import command
from catalog.errors import Refused
from portal.admin.base import actor, show
from portal.http.context import requested_page
from portal.mcp.snippets import snippets
from portal.ops.status import State, status


def status_page(request: HttpRequest) -> HttpResponse:
    try:
        parts = status(actor(request))
    except Refused as error:
        raise PermissionDenied from error
    return show(request, "status", title=_("Status"), parts=parts, down=sum(part.state == State.DOWN for part in parts))


ROWS = 50


def mcp_clients(request: HttpRequest) -> HttpResponse:
    viewer = actor(request)
    try:
        clients = mcp.list_clients(viewer)
    except Refused as error:
        raise PermissionDenied from error
    return show(
        request,
        "mcp_clients",
        title=_("MCP clients"),
        snippets=snippets(request),
        ceiling=command.ceiling().label,
        page=requested_page(request, clients, ROWS),
        days=mcp.DAYS,
        usage=[
            (_("Busiest users"), _("User"), mcp.count_calls(viewer, "user__username")[:ROWS]),
            (_("Busiest tools"), _("Tool"), mcp.count_calls(viewer, "tool")[:ROWS]),
        ],
    )


urlpatterns = [
    path("admin/status/", admin.site.admin_view(status_page), name="status"),
    path("admin/mcp/", admin.site.admin_view(mcp_clients), name="mcp_clients"),
]
