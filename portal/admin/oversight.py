"""The addresses of the cost, retention and compliance pages."""

from django.urls import path

from portal.admin import compliance, cost, retention

urlpatterns = [
    path("admin/cost/", cost.cost_page, name="cost"),
    path("admin/retention/", retention.retention_page, name="retention"),
    path("admin/compliance/", compliance.compliance_page, name="compliance"),
]
