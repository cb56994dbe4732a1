"""Grants: who reads what."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils.formats import date_format
from django.utils.html import format_html, format_html_join
from django.utils.timezone import localtime
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from governance.grants import Neighbours, State, named, standings, twin_of
from governance.models import Grant
from portal.admin.base import badge
from portal.admin.curated import CuratedAdmin, SourceFilter
from portal.admin.grant_form import ColumnChoices, GrantForm

TONES = {State.IN_FORCE: "success", State.CLOSED: "danger", State.OVERRIDDEN: "danger"}
OVERRIDDEN = (State.OVERRIDDEN, State.PARTLY_OVERRIDDEN)


class StateFilter(admin.SimpleListFilter):
    title = _("state")
    parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return State.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet[Grant]) -> QuerySet[Grant]:
        if not self.value():
            return queryset
        return queryset.filter(pk__in=[pk for pk, each in standings(queryset).items() if each.state == self.value()])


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
        (_("What"), {"fields": ["source", "extent", "table", "columns", "rows", "reveal_all"]}),
    ]
    autocomplete_fields = ["group", "user", "source", "table"]
    list_display = ["holder", "source", "scope", "limits", "expiry", "state"]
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
        found = standings(page.result_list)
        for grant in page.result_list:
            grant.standing = found[grant.pk]
        return page

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        try:
            super().save_model(request, obj, form, change)
        except ValidationError:
            # The second request of a double click has got what it asked for.
            twin = None if change else twin_of(obj)
            if twin is None or twin.expires_at != obj.expires_at:
                raise
            obj.pk = twin.pk
            messages.info(request, gettext("This grant existed already, so no second one was made."))
        self._warn_of_overrides(request, obj)

    def _warn_of_overrides(self, request: HttpRequest, saved: Grant) -> None:
        beside = self.get_queryset(request).filter(source=saved.source)
        others = list(beside.filter(table=saved.table) if saved.table else beside)
        found = standings(others)
        if (own := found[saved.pk]).state in OVERRIDDEN:
            messages.warning(request, f"{own.state.label}. {own.reason}")
        if lifted := [each for each in others if saved in found[each.pk].overridden_by]:
            warning = gettext("Grants add up, so this one lifts limits of: %(grants)s.")
            messages.warning(request, warning % {"grants": named(lifted)})

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self.delete_queryset(request, [obj])

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: Any) -> None:
        deleted = list(queryset)
        for grant in deleted:
            super().delete_model(request, grant)
        neighbours = Neighbours(deleted)
        if left := list(dict.fromkeys(other for grant in deleted for other in neighbours.of(grant))):
            warning = gettext("Other grants still open the same data to some of the same people: %(grants)s.")
            messages.warning(request, warning % {"grants": named(left)})

    @admin.display(description=_("holder"))
    def holder(self, grant: Grant) -> str:
        icon = "group" if grant.group else "person"
        return format_html(
            '<span class="whitespace-nowrap"><span class="material-symbols-outlined steward-icon">{}</span>{}</span>',
            icon,
            grant.group or grant.user,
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
        label = badge(grant.standing.state.label, TONES.get(grant.standing.state, "warning"))
        return format_html("<div>{}<br>{}</div>", label, grant.standing.reason) if grant.standing.reason else label

    @admin.display(description=_("expires"), ordering="expires_at")
    def expiry(self, grant: Grant) -> object:
        return date_format(localtime(grant.expires_at), "Y-m-d H:i") if grant.expires_at else _("Never")
