"""Grants: who reads what."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _

from governance.grants import closed_grants
from governance.models import Grant
from portal.admin.base import badge
from portal.admin.curated import CuratedAdmin, SourceFilter
from portal.admin.grant_form import ColumnChoices, GrantForm


class StateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("closed", _("Closed by a sync")), ("expired", _("Expired"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Grant]) -> QuerySet[Grant]:
        if self.value() == "closed":
            return queryset.filter(pk__in=closed_grants(queryset))
        return queryset.filter(expires_at__lte=timezone.now()) if self.value() == "expired" else queryset


@admin.register(Grant)
class GrantAdmin(CuratedAdmin):
    intro = _("Without a grant nobody reads a table, not even an admin. A person's grants add up.")
    form = GrantForm
    change_form_before_template = "admin/steward/closed_grant.html"
    names_follow = ("group", "user", "source", "table__source")
    source_lookup = "source"
    narrowed_by = {"table": "source"}
    fieldsets = [
        (_("Who"), {"fields": ["group", "user", "expires_at"]}),
        (_("What"), {"fields": ["source", "table", "columns", "rows", "reveal_all"]}),
    ]
    autocomplete_fields = ["group", "user", "source", "table"]
    list_display = ["holder", "source", "scope", "limits", "state"]
    list_filter = [SourceFilter, StateFilter, "group"]
    search_fields = ["group__name", "user__username", "source__name", "table__name", "table__schema"]
    searched_by_place = True

    def get_urls(self) -> list[URLPattern]:
        columns = path("columns/", self.admin_site.admin_view(self.columns_view), name="governance_grant_columns")
        return [columns, *super().get_urls()]

    def columns_view(self, request: HttpRequest) -> HttpResponse:
        """The form fetches this when another table is picked."""
        if not self.has_change_permission(request):
            raise PermissionDenied
        return HttpResponse(ColumnChoices(request.GET.get("table")).render("columns", {}))

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page = super().get_changelist_instance(request)
        closed = closed_grants(page.result_list)
        for grant in page.result_list:
            grant.closed_because = closed.get(grant.pk)
        return page

    @admin.display(description=_("holder"))
    def holder(self, grant: Grant) -> str:
        icon = "group" if grant.group else "person"
        return format_html(
            '<span class="material-symbols-outlined steward-icon">{}</span>{}', icon, grant.group or grant.user
        )

    @admin.display(description=_("table"), ordering="table__name")
    def scope(self, grant: Grant) -> object:
        return grant.table.short_name if grant.table else _("Whole source")

    @admin.display(description=_("limits"))
    def limits(self, grant: Grant) -> str:
        parts = [
            (_("Hidden"), ", ".join(grant.hide)),
            (_("Masked"), ", ".join(grant.mask)),
            (_("Revealed"), ", ".join(grant.reveal)),
            (_("Rows"), grant.rows),
        ]
        line = '<div><span class="text-subtle">{}</span> <code>{}</code></div>'
        return format_html("<div>{}</div>", format_html_join("", line, (part for part in parts if part[1])))

    @admin.display(description=_("state"))
    def state(self, grant: Any) -> str:
        if grant.closed_because:
            return format_html("<div>{}<br>{}</div>", badge(_("Closed by a sync"), "danger"), grant.closed_because)
        if grant.expires_at and grant.expires_at <= timezone.now():
            return badge(_("Expired"), "warning")
        return badge(_("In force"), "success")
