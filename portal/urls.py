from django.contrib import admin
from django.urls import include, path

from portal.admin import evaluation, evidence, inbox, mcp_clients, oversight, quickstart
from portal.admin.diagnostics import diagnostics
from portal.health import healthz

urlpatterns = [
    path("healthz", healthz),
    path("", include("portal.pages.urls")),  # first: it replaces the admin's login pages
    path("admin/diagnostics/", admin.site.admin_view(diagnostics), name="diagnostics"),
    *oversight.urlpatterns,
    *mcp_clients.urlpatterns,
    *evaluation.urlpatterns,
    *evidence.urlpatterns,
    *inbox.urlpatterns,
    *quickstart.urlpatterns,
    path("admin/", admin.site.urls),
    path("api/v1/", include("portal.api.urls")),
]
