from django.conf import settings
from django.contrib import admin
from django.urls import include, path

from portal.admin import inbox, operations, oversight, personal_data, quickstart
from portal.admin.operations import diagnostics

handler500 = "portal.http.errors.server_error"
urlpatterns = [
    path("", include("portal.pages.urls")),  # first: it replaces the admin's login pages
    path("admin/diagnostics/", admin.site.admin_view(diagnostics), name="diagnostics"),
    *oversight.urlpatterns,
    *operations.urlpatterns,
    *inbox.urlpatterns,
    *quickstart.urlpatterns,
    *personal_data.urlpatterns,
    path("admin/", admin.site.urls),
    path("api/v1/", include("portal.api.urls")),
]
if settings.STEWARD_OIDC:
    urlpatterns.append(path("sso/", include("portal.sso.views")))
