from django.conf import settings
from django.contrib import admin
from django.urls import include, path

from portal.admin import holds, inbox, mcp_clients, oversight, quickstart, status
from portal.admin.diagnostics import diagnostics

handler500 = "portal.failures.server_error"
urlpatterns = [
    path("", include("portal.pages.urls")),  # first: it replaces the admin's login pages
    path("admin/diagnostics/", admin.site.admin_view(diagnostics), name="diagnostics"),
    *oversight.urlpatterns,
    *mcp_clients.urlpatterns,
    *inbox.urlpatterns,
    *quickstart.urlpatterns,
    *holds.urlpatterns,
    *status.urlpatterns,
    path("admin/", admin.site.urls),
    path("api/v1/", include("portal.api.urls")),
]
if settings.STEWARD_OIDC:
    urlpatterns.append(path("sso/", include("portal.sso.urls")))
