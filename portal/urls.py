from django.contrib import admin
from django.urls import include, path

from portal.health import healthz

urlpatterns = [
    path("healthz", healthz),
    path("", include("portal.pages.urls")),  # first: it replaces the admin's login pages
    path("admin/", admin.site.urls),
    path("api/v1/", include("portal.api.urls")),
]
